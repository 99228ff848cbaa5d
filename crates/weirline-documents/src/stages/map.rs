//! The `map` stage.

use std::path::PathBuf;

use hashbrown::HashMap;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{each_text, excerpt};
use crate::file::unknown;
use crate::json::unquote;
use crate::run::{Delimiter, Encoding, InputSpec, ReadSettings, read_table};
use crate::{Document, Editor, FieldPath, Outcome, ParameterError, Stage, StageError, Value};

/// Looks a text up, exactly, and gives the value that belongs to it. A text that is not found
/// stays as it is, unless `default` or `required` says otherwise.
///
/// A `file` is read into memory when the pipeline file is loaded, as an input would be, so it may
/// also be TSV, XLSX or JSON Lines. A key that it gives two different values is a mistake. The
/// example's has the columns `code`, `name` and `capital`.
///
/// ```yaml
/// stages:
///   - map: { from: langs, values: { sv: Swedish, en: English } }
///   - map: { from: status, to: ok, values: { 200: true }, default: false }
///   - map: { from: country, file: countries.csv, key: code, value: name }
///   - map: { from: origin, file: countries.csv, key: code }
/// ```
/// ```jsonl
/// {"langs":["sv","fi"],"status":404,"country":"SE","origin":"FI"}
/// ```
/// ```jsonl
/// {"langs":["Swedish","fi"],"status":404,"country":"Sweden","origin":{"code":"FI","name":"Finland","capital":"Helsinki"},"ok":false}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Map {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// Each text with its value, of any type. Give this or `file`.
    values: Option<IndexMap<String, Value<'static>>>,
    /// A CSV file to look in, from the working directory.
    file: Option<PathBuf>,
    /// The file's column to look the text up in; needed with `file`.
    key: Option<String>,
    /// The file's column with the value; by default, the whole row as an object.
    value: Option<String>,
    /// What separates the file's cells; by default, that is found from the file.
    delimiter: Option<Delimiter>,
    /// The file's encoding, if it has no byte order mark; by default, UTF-8.
    encoding: Option<Encoding>,
    /// The file's line or row with the header, from 1; by default, the first below any title.
    header_row: Option<u64>,
    /// The sheet of a workbook, by name or number; by default, the only visible one with data.
    sheet: Option<String>,
    /// The value for a text that is not found; by default, that text.
    default: Option<Value<'static>>,
    /// Fail on a text that is not found; by default, `false`.
    #[serde(default)]
    required: bool,
    #[serde(skip)]
    table: HashMap<String, Value<'static>>,
}

impl Stage for Map {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.required && self.default.is_some() {
            return Err(ParameterError::new("required", "give `required` or `default`, not both"));
        }
        let refuse = |parameter, message| Err(ParameterError::new(parameter, message));
        self.table = match (self.values.take(), &self.file, &self.key) {
            (Some(values), None, None) if self.value.is_none() => values.into_iter().collect(),
            (None, Some(file), Some(key)) => {
                self.read(file.clone(), key).map_err(|why| ParameterError::new("file", why))?
            }
            (None, Some(_), None) => return refuse("file", "`key` is missing; name the column"),
            _ => return refuse("values", "give either `values`, or `file` with `key` and `value`"),
        };
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| match self.table.get(text) {
            None if self.required => {
                let (text, from) = (excerpt(text), &self.from);
                Err(format!("`{text}` in `{from}` is not in the map; add it, or a `default`")
                    .into())
            }
            found => Ok(found.or(self.default.as_ref()).cloned()),
        })
    }
}

impl Map {
    fn read(&self, file: PathBuf, key: &str) -> Result<HashMap<String, Value<'static>>, String> {
        let (delimiter, encoding) = (self.delimiter, self.encoding);
        let (header_row, sheet) = (self.header_row, self.sheet.clone());
        let settings =
            ReadSettings { delimiter, encoding, header_row, sheet, ..ReadSettings::default() };
        let mut table: HashMap<String, Value<'static>> = HashMap::new();
        read_table(InputSpec::for_path(file).with_settings(&settings), |row| {
            let whole = Ok(Value::borrowed(row.as_str().trim()));
            let value = self.value.as_deref().map_or(whole, |column| cell(row, column))?;
            let key = cell(row, key)?;
            // A row without a key, such as a total, cannot be looked up.
            let Some(key) = key.as_text().filter(|key| !key.is_empty()) else { return Ok(()) };
            match table.insert(key.to_string(), value.clone().into_owned()) {
                Some(other) if other != value => Err(format!(
                    "an earlier row gives `{}` another value; remove one of them",
                    excerpt(&key)
                )),
                _ => Ok(()),
            }
        })?;
        match table.is_empty() {
            true => {
                Err("the file has no rows to look in; check that it is the right one".to_owned())
            }
            false => Ok(table),
        }
    }
}

fn cell<'a>(row: &'a Document, column: &str) -> Result<Value<'a>, String> {
    row.field(&FieldPath::key(column)).map(Value::borrowed).ok_or_else(|| {
        let names =
            Vec::from_iter(row.members().iter().map(|it| unquote(it.quoted_key(row.as_str()))));
        unknown("column", column, &Vec::from_iter(names.iter().map(AsRef::as_ref)))
    })
}
