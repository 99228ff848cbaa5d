//! An input, by its path or as a pipeline file lists it.

use std::borrow::Cow;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};

use super::{
    Delimiter, Encoding, InputFormat, Item, ReadSettings, STANDARD_STREAM, extensions, file,
    item_schema, unsupported,
};
use crate::run::RunError;

/// Where documents come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputSpec {
    pub(in crate::run) path: PathBuf,
    pub(in crate::run) settings: ReadSettings,
    /// If there is one, the fields above mean nothing.
    #[cfg(feature = "nats")]
    stream: Option<Box<crate::jetstream::Address>>,
}

impl InputSpec {
    /// The input for a file, folder or glob, in the format that its name gives. `-` is standard input.
    pub fn for_path(path: PathBuf) -> Self {
        Self {
            path,
            settings: ReadSettings::default(),
            #[cfg(feature = "nats")]
            stream: None,
        }
    }

    /// The stream that it names, if it is no file.
    #[cfg(feature = "nats")]
    pub fn stream(&self) -> Option<&crate::jetstream::Address> {
        self.stream.as_deref()
    }

    /// The same input, with all that `settings` sets in place of its own.
    #[must_use]
    pub fn with_settings(self, settings: &ReadSettings) -> Self {
        let (new, old) = (settings.clone(), self.settings);
        let settings = ReadSettings {
            format: new.format.or(old.format),
            delimiter: new.delimiter.or(old.delimiter),
            encoding: new.encoding.or(old.encoding),
            header_row: new.header_row.or(old.header_row),
            no_quoting: new.no_quoting || old.no_quoting,
            sheet: new.sheet.or(old.sheet),
            hidden: new.hidden || old.hidden,
            follow_links: new.follow_links || old.follow_links,
            max_expansion: new.max_expansion.or(old.max_expansion),
            reattach: new.reattach.or(old.reattach),
        };
        Self { settings, ..self }
    }

    /// Whether this is standard input.
    pub fn is_standard(&self) -> bool {
        self.file().is_none()
    }

    pub(in crate::run) fn standard() -> Self {
        Self::for_path(STANDARD_STREAM.into())
    }

    pub(in crate::run) fn file(&self) -> Option<&Path> {
        file(&self.path)
    }

    pub(crate) fn name(&self) -> String {
        self.file().map_or_else(|| "standard input".into(), |path| path.display().to_string())
    }

    /// Whether the path is a pattern. A file that really has such a name is that file.
    pub(in crate::run) fn is_glob(&self) -> bool {
        self.path.to_string_lossy().contains(['*', '?', '[', '{']) && !self.path.exists()
    }

    /// Spreadsheets save tables as `.txt` too, so it is taken for a file only if a stage may read it.
    pub(in crate::run) fn refuse_unread_text(&self) -> Result<(), RunError> {
        // The name comes first, so that other inputs cost no system call.
        let is_bare_text = self.settings.format.is_none() && extensions(&self.path).0 == "txt";
        if !(is_bare_text && self.format()? == InputFormat::Files && self.path.is_file()) {
            return Ok(());
        }
        Err(RunError::Refused(format!(
            "{} would be one document with the file attached, which no stage reads; for the rows of \
             a table add --format csv, for its text an `extract` stage, or else --format files",
            self.name()
        )))
    }

    pub(crate) fn format(&self) -> Result<InputFormat, RunError> {
        #[cfg(feature = "nats")]
        if let Some(stream) = &self.stream {
            let advice = "only `weirline run` reads a stream, and as its only input; name a file";
            return Err(RunError::Refused(format!("cannot read {stream}: {advice}")));
        }
        if let Some(format) = self.settings.format {
            return Ok(format);
        }
        if self.file().is_some_and(Path::is_dir) || self.is_glob() {
            return Ok(InputFormat::Files);
        }
        let (extension, compression) = extensions(&self.path);
        Ok(match extension.as_str() {
            "jsonl" | "ndjson" => InputFormat::Jsonl,
            "json" => InputFormat::Json,
            "csv" => InputFormat::Csv,
            "tsv" | "tab" => InputFormat::Tsv,
            "xlsx" | "xlsm" if compression.is_none() => InputFormat::Xlsx,
            "parquet" | "xls" | "xlsb" | "ods" => {
                return Err(unsupported(&self.path, &extension, "export it as CSV or XLSX"));
            }
            _ if self.settings.delimiter.is_some() => InputFormat::Csv,
            "pdf" | "html" | "htm" | "xhtml" | "docx" | "doc" | "pptx" | "ppt" | "odt" | "odp"
            | "rtf" | "md" | "txt" | "xlsx" | "xlsm" => match compression {
                None => InputFormat::Files,
                Some(_) => {
                    let advice = "unpack it, or name its format with --format";
                    let extension = format!("{extension} in a compressed file");
                    return Err(unsupported(&self.path, &extension, advice));
                }
            },
            _ => InputFormat::Jsonl,
        })
    }
}

/// An input with its format and settings.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "InputWithSettings")]
enum Listed {
    /// JSON Lines: one document a line.
    Jsonl(JsonInput),
    /// A JSON array of documents, one document or a series of them.
    Json(JsonInput),
    /// CSV: one document a row.
    Csv(CsvInput),
    /// CSV with tabs between the cells.
    Tsv(CsvInput),
    /// A sheet of an Excel workbook: one document a row.
    Xlsx {
        /// The file, from the working directory.
        path: PathBuf,
        /// The sheet's name, or its number from 1. Default: the only visible one that holds data.
        sheet: Option<String>,
        /// The row of the header, from 1, or 0 for none. Default: the first below any title.
        header_row: Option<u64>,
        /// How many times its size the file may swell to. Default: 500.
        max_expansion: Option<NonZero<u64>>,
    },
    /// One document for each file, with the file attached.
    Files {
        /// A folder, a glob such as `docs/**/*.pdf`, or one file.
        path: PathBuf,
        /// Also read files and folders whose names start with a dot. Default: false.
        #[serde(default)]
        hidden: bool,
        /// Also follow links that lead out of the folder. Default: false.
        #[serde(default)]
        follow_links: bool,
    },
    /// A stream of NATS JetStream: one document a message. It must be the only input.
    #[cfg(feature = "nats")]
    Jetstream(Box<crate::jetstream::Settings>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JsonInput {
    /// The file, from the working directory, or `-` for standard input.
    path: PathBuf,
    /// The encoding, if there is no byte order mark. Default: UTF-8.
    encoding: Option<Encoding>,
    /// How many times its size a compressed file may swell to. Default: 500.
    max_expansion: Option<NonZero<u64>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CsvInput {
    /// The file, from the working directory, or `-` for standard input.
    path: PathBuf,
    /// What separates cells. Default: the comma, semicolon, tab or `|` that the header shows.
    delimiter: Option<Delimiter>,
    /// The encoding, if there is no byte order mark. Default: UTF-8.
    encoding: Option<Encoding>,
    /// The line of the header, from 1, or 0 for none. Default: the first below any title.
    header_row: Option<u64>,
    /// Take quotes for ordinary characters. Default: false.
    #[serde(default)]
    no_quoting: bool,
    /// How many times its size a compressed file may swell to. Default: 500.
    max_expansion: Option<NonZero<u64>>,
}

impl InputSpec {
    fn of_listed(listed: Listed) -> Result<Self, String> {
        let format = Some(match listed {
            Listed::Jsonl(_) => InputFormat::Jsonl,
            Listed::Json(_) => InputFormat::Json,
            Listed::Csv(_) => InputFormat::Csv,
            Listed::Tsv(_) => InputFormat::Tsv,
            Listed::Xlsx { .. } => InputFormat::Xlsx,
            Listed::Files { .. } => InputFormat::Files,
            #[cfg(feature = "nats")]
            Listed::Jetstream(_) => InputFormat::Jsonl,
        });
        let base = ReadSettings { format, ..ReadSettings::default() };
        let (path, settings) = match listed {
            Listed::Jsonl(input) | Listed::Json(input) => {
                let JsonInput { path, encoding, max_expansion } = input;
                (path, ReadSettings { encoding, max_expansion, ..base })
            }
            Listed::Csv(input) | Listed::Tsv(input) => {
                let CsvInput { path, delimiter, encoding, header_row, no_quoting, max_expansion } =
                    input;
                let base = ReadSettings { encoding, max_expansion, ..base };
                (path, ReadSettings { delimiter, header_row, no_quoting, ..base })
            }
            Listed::Xlsx { path, sheet, header_row, max_expansion } => {
                (path, ReadSettings { sheet, header_row, max_expansion, ..base })
            }
            Listed::Files { path, hidden, follow_links } => {
                (path, ReadSettings { hidden, follow_links, ..base })
            }
            #[cfg(feature = "nats")]
            Listed::Jetstream(settings) => {
                let stream = Box::new(settings.input()?);
                return Ok(Self {
                    path: stream.stream().into(),
                    settings: base,
                    stream: Some(stream),
                });
            }
        };
        Ok(Self { settings, ..Self::for_path(path) })
    }
}

impl<'de> de::Deserialize<'de> for InputSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Item::<Listed>::deserialize(deserializer)? {
            Item::Path(path) => Self::for_path(path),
            Item::Listed(listed) => Self::of_listed(listed).map_err(de::Error::custom)?,
        })
    }
}

impl JsonSchema for InputSpec {
    fn schema_name() -> Cow<'static, str> {
        "Input".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        item_schema::<Listed>(generator)
    }
}
