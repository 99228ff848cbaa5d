//! The `hash` stage.

use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Digest;

use crate::stage::convert_text;
use crate::{Editor, FieldPath, Outcome, Stage, StageError, Value};

/// Gives the digest of a field's text, as UTF-8, in lower-case hex.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Hash {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// The hash function; by default, `sha256`.
    #[serde(default)]
    algorithm: Algorithm,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    Md5,
    Sha1,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl Stage for Hash {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let digest = match self.algorithm {
            Algorithm::Md5 => digest::<md5::Md5>,
            Algorithm::Sha1 => digest::<sha1::Sha1>,
            Algorithm::Sha256 => digest::<sha2::Sha256>,
            Algorithm::Sha384 => digest::<sha2::Sha384>,
            Algorithm::Sha512 => digest::<sha2::Sha512>,
        };
        convert_text(document, &self.from, self.to.as_ref(), |text| digest(text).map(Some))
    }
}

fn digest<D: Digest>(text: &str) -> Result<Value<'static>, StageError> {
    let digest = D::digest(text);
    let mut buffer = [b'"'; 130];
    let json = &mut buffer[..2 * digest.len() + 2];
    base16ct::lower::encode(&digest, &mut json[1..])?;
    Ok(Value::owned(str::from_utf8(json)?))
}
