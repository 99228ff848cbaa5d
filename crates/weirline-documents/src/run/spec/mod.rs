//! The `inputs` and `outputs` of a pipeline file.

mod input;
mod output;
mod settings;

use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

pub use input::InputSpec;
pub use output::{OutputFormat, OutputSpec};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess};
pub use settings::{Delimiter, Encoding, InputFormat, ReadSettings};

use super::RunError;

const STANDARD_STREAM: &str = "-";

/// The file that `path` names, unless it names a standard stream.
pub(super) fn file(path: &Path) -> Option<&Path> {
    (path != Path::new(STANDARD_STREAM)).then_some(path)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

/// What the name of a file promises: the extension of its format in lower case, and its compression.
pub(super) fn extensions(path: &Path) -> (String, Option<Compression>) {
    let of = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let compression = match of(path).as_str() {
        "gz" | "gzip" => Compression::Gzip,
        "zst" | "zstd" => Compression::Zstd,
        other => return (other.into(), None),
    };
    (of(&path.with_extension("")), Some(compression))
}

fn unsupported(path: &Path, extension: &str, advice: &str) -> RunError {
    RunError::Refused(format!(
        "{}: the format follows the extension, and .{extension} is not supported; {advice}",
        path.display()
    ))
}

/// An item of `inputs` or `outputs`.
enum Item<Listed> {
    Path(PathBuf),
    Listed(Listed),
}

impl<'de, Listed: Deserialize<'de>> Deserialize<'de> for Item<Listed> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<Listed>(PhantomData<Listed>);

        impl<'de, Listed: Deserialize<'de>> de::Visitor<'de> for Visitor<Listed> {
            type Value = Item<Listed>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path, or a format with its settings, as in `csv: { path: a.csv }`")
            }

            fn visit_str<E: de::Error>(self, path: &str) -> Result<Self::Value, E> {
                match path.parse::<InputFormat>() {
                    Ok(_) => Err(E::custom(format!(
                        "`{path}` needs its parameters; write `{path}: {{ ... }}`, or `./{path}` \
                         for a path"
                    ))),
                    Err(_) => Ok(Item::Path(path.into())),
                }
            }

            fn visit_u64<E: de::Error>(self, name: u64) -> Result<Self::Value, E> {
                self.visit_str(&name.to_string())
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let listed = Listed::deserialize(MapAccessDeserializer::new(&mut map))?;
                match map.next_key::<IgnoredAny>()? {
                    Some(_) => Err(de::Error::custom(
                        "expected just one format; its settings go inside it, beside `path`",
                    )),
                    None => Ok(Item::Listed(listed)),
                }
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

fn item_schema<Listed: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [
        { "type": "string", "description": "A path, which means what it does on the command line." },
        generator.subschema_for::<Listed>(),
    ]})
}
