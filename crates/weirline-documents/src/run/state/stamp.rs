//! Tells whether a file and the pipeline are as they were.

use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The coarsest clock of a file system in use. Within it, a second change may leave no trace.
const TICK: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// A digest of the pipeline, and of what the file system says of the file.
    outside: String,
    /// A digest of the content, for a file that had only just been changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inside: Option<String>,
}

impl Stamp {
    /// To be taken before the file is read, so that a change in between counts as one after it.
    pub fn take(path: &Path, pipeline: &str) -> io::Result<Self> {
        let now = SystemTime::now();
        let metadata = fs::metadata(path)?;
        let modified = metadata.modified()?;
        let (changed, inode) = identity(&metadata).unwrap_or((modified, 0));
        let since = |time: SystemTime| match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => after.as_nanos().to_string(),
            Err(before) => format!("-{}", before.duration().as_nanos()),
        };
        let facts = format!("{} {} {} {inode}", metadata.len(), since(modified), since(changed));
        let is_fresh = metadata.is_file() && changed + TICK > now;
        let inside = is_fresh.then(|| digest_of_file(path)).transpose()?;
        Ok(Self { outside: digest(&[pipeline.as_bytes(), facts.as_bytes()]), inside })
    }

    /// Whether the file at `path`, which this stamp is of, has not changed since the `earlier` one.
    pub fn repeats(&self, earlier: &Self, path: &Path) -> bool {
        let inside = || self.inside.clone().or_else(|| digest_of_file(path).ok());
        self.outside == earlier.outside && (earlier.inside.is_none() || earlier.inside == inside())
    }
}

/// The time of the last change, which no program can set back, and the inode.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> Option<(SystemTime, u64)> {
    use std::os::unix::fs::MetadataExt;

    let seconds = u32::try_from(metadata.ctime()).ok()?;
    let since = Duration::new(seconds.into(), metadata.ctime_nsec().try_into().ok()?);
    Some((SystemTime::UNIX_EPOCH + since, metadata.ino()))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<(SystemTime, u64)> {
    None
}

pub(super) fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    hex(hash)
}

pub(super) fn digest_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(64 << 10, File::open(path)?), Sha256::new());
    while let read @ [_, ..] = file.fill_buf()? {
        hash.update(read);
        let length = read.len();
        file.consume(length);
    }
    Ok(hex(hash))
}

fn hex(hash: Sha256) -> String {
    base16ct::lower::encode_str(&hash.finalize()[..12], &mut [0; 24]).unwrap_or_default().into()
}
