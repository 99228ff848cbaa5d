//! The settings for reading an input.

use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How an input is read. What is left unset follows from the input itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReadSettings {
    /// The format, in place of the one that the path names.
    pub format: Option<InputFormat>,
    /// What separates the cells of CSV.
    pub delimiter: Option<Delimiter>,
    /// The encoding of text that has no byte order mark.
    pub encoding: Option<Encoding>,
    /// The line or row that holds the header, from 1. With 0 there is none.
    pub header_row: Option<u64>,
    /// Whether quotes in CSV are ordinary characters.
    pub no_quoting: bool,
    /// The sheet of a workbook, by name or by its number from 1.
    pub sheet: Option<String>,
    /// Whether a folder's hidden files are read too.
    pub hidden: bool,
    /// Whether links that lead out of a folder are followed.
    pub follow_links: bool,
    /// How many times its size a compressed file may swell to.
    pub max_expansion: Option<NonZero<u64>>,
    /// The folder that holds the files that a rejects file names.
    pub reattach: Option<PathBuf>,
}

/// The format of an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// One object a line.
    Jsonl,
    /// An array of objects, one object or a series of them.
    Json,
    /// Rows of cells, with any of the usual delimiters.
    Csv,
    /// Rows of cells that tabs separate.
    Tsv,
    /// A sheet of an Excel workbook.
    Xlsx,
    /// One document for each file, with the file attached.
    Files,
}

impl FromStr for InputFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Ok(match name {
            "jsonl" => Self::Jsonl,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "xlsx" => Self::Xlsx,
            "files" => Self::Files,
            _ => return Err("expected jsonl, json, csv, tsv, xlsx or files".into()),
        })
    }
}

/// What separates cells: one ASCII character, or `tab`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Delimiter(pub(in crate::run) u8);

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Self(byte)),
            _ => Err("a delimiter is `tab`, or one ASCII character that is no quote or line end"),
        }
    }
}

impl TryFrom<String> for Delimiter {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Delimiter> for String {
    fn from(Delimiter(byte): Delimiter) -> Self {
        if byte == b'\t' { "tab".into() } else { char::from(byte).into() }
    }
}

/// An encoding of text, by its name on the web, such as `windows-1252` or `utf-16le`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Encoding(#[schemars(with = "String")] pub(in crate::run) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        encoding_rs::Encoding::for_label_no_replacement(name.as_bytes())
            .map(Self)
            .ok_or("unknown encoding; try a name such as windows-1252, utf-16le or shift_jis")
    }
}

impl TryFrom<String> for Encoding {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}
