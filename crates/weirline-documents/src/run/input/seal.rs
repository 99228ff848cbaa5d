//! Proof that a reject which names a file was written by a run of this user.
//!
//! Any input may hold a line in the shape of a reject. Without the proof, whoever wrote it could
//! have any local file attached, and its text delivered.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

type Key = [u8; 32];

/// None if there is no place to keep the key. The reject then needs its folder named.
pub(super) fn make(folder: &Path, path: &Path) -> Option<String> {
    static KEY: LazyLock<Option<Key>> = LazyLock::new(|| {
        read_key().or_else(|| {
            // If this fails because another run was quicker, its key serves.
            let _ = create_key(&key_file()?);
            read_key()
        })
    });
    let seal = mac(KEY.as_ref()?, folder, path).finalize().into_bytes();
    Some(base16ct::lower::encode_str(&seal, &mut [0; 64]).ok()?.into())
}

pub(super) fn is_valid(seal: &str, folder: &Path, path: &Path) -> bool {
    static KEY: LazyLock<Option<Key>> = LazyLock::new(read_key);
    let mut bytes = [0; 32];
    let both = KEY.as_ref().zip(base16ct::lower::decode(seal, &mut bytes).ok());
    both.is_some_and(|(key, seal)| mac(key, folder, path).verify_slice(seal).is_ok())
}

fn mac(key: &Key, folder: &Path, path: &Path) -> Hmac<Sha256> {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("a key may have any length");
    for part in [folder, path].map(|part| part.as_os_str().as_encoded_bytes()) {
        mac.update(&(part.len() as u64).to_le_bytes());
        mac.update(part);
    }
    mac
}

fn key_file() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Some(
        named.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("weirline/rejects.key"),
    )
}

fn read_key() -> Option<Key> {
    fs::read(key_file()?).ok()?.try_into().ok()
}

/// The key appears whole, readable by its owner alone, and never over that of another run.
fn create_key(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut key = Key::default();
    getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&key)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path).map(drop).map_err(|failure| failure.error)
}
