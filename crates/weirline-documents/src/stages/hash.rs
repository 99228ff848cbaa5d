//! The `hash` stage.

use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Digest;

use super::each::{each_text, present};
use crate::json::push_canonical;
use crate::{Editor, FieldPath, OneOrMany, Outcome, ParameterError, Stage, StageError, Value};

/// Gives the digest of a text, as UTF-8, in lower-case hex.
///
/// Several fields, of any type, are hashed as one JSON list: without white space, with keys sorted,
/// numbers as they are spelled and `null` for a missing field. So `ab` and `c` never give the digest
/// of `a` and `bc`. If all are missing, nothing changes.
///
/// ```yaml
/// stages:
///   - hash: { from: url, to: fingerprint, algorithm: md5 }
///   - hash: { from: [url, page], to: id, algorithm: md5 }
/// ```
/// ```jsonl
/// {"url":"abc","page":2}
/// ```
/// ```jsonl
/// {"url":"abc","page":2,"fingerprint":"900150983cd24fb0d6963f7d28e17f72","id":"25bba30db0a53c1ba4902072f94f02d5"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Hash {
    /// The field to read, or a list of several.
    from: OneOrMany<FieldPath>,
    /// The field to set; by default `from`, if that is one field.
    to: Option<FieldPath>,
    /// `md5`, `sha1`, `sha256` (the default), `sha384` or `sha512`.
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
    fn prepare(&mut self) -> Result<(), ParameterError> {
        match self.from.len() > 1 && self.to.is_none() {
            true => Err(ParameterError::new("from", "several fields give one digest; add `to`")),
            false => Ok(()),
        }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let digest = match self.algorithm {
            Algorithm::Md5 => digest::<md5::Md5>,
            Algorithm::Sha1 => digest::<sha1::Sha1>,
            Algorithm::Sha256 => digest::<sha2::Sha256>,
            Algorithm::Sha384 => digest::<sha2::Sha384>,
            Algorithm::Sha512 => digest::<sha2::Sha512>,
        };
        let ([_, _, ..], Some(to)) = (&*self.from, &self.to) else {
            return each_text(document, &self.from[0], self.to.as_ref(), |it| digest(it).map(Some));
        };
        let (mut json, mut any) = (String::with_capacity(256), false);
        for from in self.from.iter() {
            let value = present(document, from)?;
            any |= value.is_some();
            json.push(if json.is_empty() { '[' } else { ',' });
            push_canonical(&mut json, value.as_ref().map_or("null", Value::json));
        }
        if !any {
            return Ok(Outcome::Missing);
        }
        document.set(to, digest(&(json + "]"))?)?;
        Ok(Outcome::Done)
    }
}

fn digest<D: Digest>(text: &str) -> Result<Value<'static>, StageError> {
    let digest = D::digest(text);
    let mut buffer = [b'"'; 130];
    let json = &mut buffer[..2 * digest.len() + 2];
    base16ct::lower::encode(&digest, &mut json[1..])?;
    Ok(Value::owned(str::from_utf8(json)?))
}
