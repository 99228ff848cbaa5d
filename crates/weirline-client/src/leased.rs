//! Reading a leased document as Rust types, and answering with them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use weirline_documents::{Document, FieldPath, PathError, View};

use crate::Error;
use crate::wire::{Answer, FieldEdit, Leased, Verdict};

impl Leased {
    /// The field at a path such as `author.name`, or `None` if it is missing.
    ///
    /// # Errors
    /// If it does not fit `T`.
    pub fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>, Error> {
        let document = Document::parse(self.document.get().as_bytes());
        let document = document.map_err(|error| Error::Invalid(error.to_string()))?;
        let value = View::new(&document, &[]).get(&path(field)?);
        (value.map(|value| value.parse()).transpose())
            .map_err(|error| Error::Invalid(format!("cannot read `{field}`: {error}")))
    }

    /// The whole document.
    ///
    /// # Errors
    /// If it does not fit `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.document.get())
            .map_err(|error| Error::Invalid(format!("cannot read the document: {error}")))
    }

    /// An answer with no edits yet, for [`RemotePipeline::answer`](crate::RemotePipeline::answer).
    pub fn answer(&self, verdict: Verdict) -> Answer {
        Answer::new(self.lease.clone(), verdict)
    }

    /// The answer that the worker has failed on it. If that is `lasting`, it is not offered again.
    pub fn fail(&self, cause: impl Into<String>, lasting: bool) -> Answer {
        Answer::failure(self.lease.clone(), cause.into(), lasting)
    }
}

impl Answer {
    pub(crate) fn new(lease: String, verdict: Verdict) -> Self {
        Self { lease, verdict, edits: Vec::new(), reads: Vec::new(), cause: None, lasting: false }
    }

    pub(crate) fn failure(lease: String, cause: String, lasting: bool) -> Self {
        Self { cause: Some(cause), lasting, ..Self::new(lease, Verdict::Fail) }
    }

    /// Also sets a field.
    ///
    /// # Errors
    /// If `field` is no path, or `value` has no JSON form.
    pub fn set(mut self, field: &str, value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let value = to_raw_value(value)
            .map_err(|error| Error::Invalid(format!("cannot set `{field}`: {error}")))?;
        self.edits.push(FieldEdit { field: path(field)?, value: Some(value), removed: false });
        Ok(self)
    }

    /// Also removes a field.
    ///
    /// # Errors
    /// If `field` is no path.
    pub fn remove(mut self, field: &str) -> Result<Self, Error> {
        self.edits.push(FieldEdit { field: path(field)?, value: None, removed: true });
        Ok(self)
    }

    /// Also says, for lineage, that the edits were made from this field.
    ///
    /// # Errors
    /// If `field` is no path.
    pub fn made_from(mut self, field: &str) -> Result<Self, Error> {
        self.reads.push(path(field)?);
        Ok(self)
    }
}

fn path(field: &str) -> Result<FieldPath, Error> {
    field.parse().map_err(|error: PathError| Error::Invalid(error.to_string()))
}
