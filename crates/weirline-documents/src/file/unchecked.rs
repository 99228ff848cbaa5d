//! YAML that is on its way to a server, which alone has the stages and variables to load it.

use std::path::Path;

use super::error::Place;
use super::{LoadError, Mistake, Source, read_name, yaml};
use crate::Query;

/// A pipeline file of which only the name has been read.
pub struct UncheckedFile {
    source: Source,
    name: String,
}

impl UncheckedFile {
    /// Reads the file at `path`. No `${NAME}` in it need be set.
    ///
    /// # Errors
    /// If it cannot be read, is no YAML, or has a wrong `name`.
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let source = Source::read(path)?;
        let name = yaml::parse(&source.text, &|variable| Some(variable.to_owned()))
            .and_then(|root| root.get("name").map(read_name).transpose())
            .map_err(|mistake| source.show(mistake))?;
        let stem = || path.file_stem().unwrap_or_default().display().to_string();
        Ok(Self { name: name.unwrap_or_else(stem), source })
    }

    /// Its `name`, or else its stem.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its YAML.
    pub fn text(&self) -> &str {
        &self.source.text
    }

    /// Shows a mistake that the server has found, at a line and a column.
    pub fn blame(&self, message: &str, place: Option<(usize, usize)>) -> LoadError {
        let place = place.map(|(line, column)| Place { line, column: column.max(1) });
        self.source.show(Mistake { message: message.into(), place })
    }
}

impl Query {
    /// The JSON of a query that is written as in a `when`, in YAML or JSON.
    ///
    /// # Errors
    /// What is wrong with it.
    pub fn to_json(text: &str) -> Result<String, String> {
        if text.trim().is_empty() {
            return Err("the query is empty; write one such as `{ equals: { lang: en } }`".into());
        }
        let node = yaml::parse(text, &super::source::variable);
        node.and_then(|node| node.read::<Self>().map(|_| node.json())).map_err(|it| it.message)
    }
}
