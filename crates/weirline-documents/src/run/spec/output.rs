//! What to write, and how.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};

use super::{Delimiter, Item, STANDARD_STREAM, extensions, file, item_schema, unsupported};
use crate::delivery::Service;
#[cfg(feature = "http")]
use crate::delivery::{bulk::BulkSettings, solr::SolrSettings, webhook::WebhookSettings};
use crate::run::RunError;
use crate::{FieldPath, PipelineFile, Query};

/// Where documents go.
#[derive(Debug, Clone)]
pub struct OutputSpec {
    pub(in crate::run) path: PathBuf,
    pub(in crate::run) format: OutputFormat,
    pub(in crate::run) delimiter: Option<Delimiter>,
    pub(in crate::run) columns: Option<Vec<FieldPath>>,
    /// If there is one, the fields above mean nothing.
    pub(in crate::run) service: Option<Arc<dyn Service>>,
    pub(crate) when: Option<Arc<Query>>,
}

/// The format of an output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// One object a line.
    Jsonl,
    /// Rows of cells that commas separate.
    Csv,
    /// Rows of cells that tabs separate.
    Tsv,
}

impl FromStr for OutputFormat {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "jsonl" => Ok(Self::Jsonl),
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            _ => Err("expected jsonl, csv or tsv"),
        }
    }
}

impl OutputSpec {
    /// The output for a file, in the format that its extension names. `-` is standard output.
    ///
    /// # Errors
    /// If the extension names a format that cannot be written.
    pub fn for_path(path: PathBuf) -> Result<Self, RunError> {
        let format = match extensions(&path).0.as_str() {
            "csv" => OutputFormat::Csv,
            "tsv" | "tab" => OutputFormat::Tsv,
            other @ ("xlsx" | "xls" | "ods" | "parquet" | "zip" | "bz2" | "xz") => {
                let advice = "write .jsonl, .csv or .tsv, each also with .gz or .zst";
                return Err(unsupported(&path, other, advice));
            }
            _ => OutputFormat::Jsonl,
        };
        Ok(Self::new(path, format))
    }

    /// The output for a file in this format, whatever its name.
    pub fn new(path: PathBuf, format: OutputFormat) -> Self {
        Self { path, format, delimiter: None, columns: None, service: None, when: None }
    }

    #[cfg(feature = "http")]
    fn of_service<E: de::Error>(service: Result<Arc<dyn Service>, String>) -> Result<Self, E> {
        let service = Some(service.map_err(E::custom)?);
        Ok(Self { service, ..Self::new(PathBuf::new(), OutputFormat::Jsonl) })
    }

    /// Whether this is standard output.
    pub fn is_standard(&self) -> bool {
        self.file().is_none()
    }

    pub(crate) fn place(&self) -> String {
        self.service.as_ref().map_or_else(|| self.name(), |service| service.name())
    }

    pub(crate) fn find_folder(&self) -> std::io::Result<()> {
        crate::run::output::Target::resolve(self.file()).map(drop)
    }

    /// Reads the files that a service's settings name, as a run would, and contacts nothing.
    pub(crate) fn read_own_files(&self, file: &PipelineFile) -> Result<(), String> {
        let mut service = self.service.iter();
        service.try_for_each(|it| it.output(file.name(), file.pipeline().ids()).map(drop))
    }

    pub(crate) fn is_file(&self) -> bool {
        self.service.is_none()
    }

    /// Whether a field can be read from what it writes, which `columns` may prevent.
    pub(crate) fn shows(&self, field: &FieldPath) -> bool {
        let holds = |column: &FieldPath| column == field || field.parents().any(|it| it == *column);
        self.columns.as_ref().is_none_or(|columns| columns.iter().any(holds))
    }

    pub(crate) fn standard() -> Self {
        Self::new(STANDARD_STREAM.into(), OutputFormat::Jsonl)
    }

    pub(in crate::run) fn file(&self) -> Option<&Path> {
        file(&self.path)
    }

    /// What separates its cells, if it is a table.
    pub(in crate::run) fn cell_delimiter(&self) -> Option<u8> {
        let usual = match self.format {
            OutputFormat::Jsonl => return None,
            OutputFormat::Csv => b',',
            OutputFormat::Tsv => b'\t',
        };
        Some(self.delimiter.map_or(usual, |it| it.0))
    }

    pub(crate) fn format_name(&self) -> &'static str {
        match self.format {
            OutputFormat::Jsonl => "jsonl",
            OutputFormat::Csv => "csv",
            OutputFormat::Tsv => "tsv",
        }
    }

    pub(crate) fn name(&self) -> String {
        self.file().map_or_else(|| "standard output".into(), |path| path.display().to_string())
    }
}

/// An output with its format and settings.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "OutputWithSettings")]
enum Listed {
    /// A JSON Lines file, replaced when the run has finished.
    Jsonl {
        /// The file, or `-` for standard output. A name in `.gz` or `.zst` is compressed.
        path: PathBuf,
    },
    /// A CSV file, replaced when the run has finished.
    Csv(CsvOutput),
    /// CSV with tabs between the cells.
    Tsv(CsvOutput),
    /// An index of OpenSearch.
    #[cfg(feature = "http")]
    Opensearch(Box<BulkSettings>),
    /// An index of Elasticsearch.
    #[cfg(feature = "http")]
    Elasticsearch(Box<BulkSettings>),
    /// A collection or core of Solr.
    #[cfg(feature = "http")]
    Solr(Box<SolrSettings>),
    /// A webhook, to which batches of changes are posted.
    #[cfg(feature = "http")]
    Http(Box<WebhookSettings>),
    /// A stream of NATS JetStream, in which a document's id picks its partition.
    #[cfg(feature = "nats")]
    Jetstream(Box<crate::jetstream::Settings>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CsvOutput {
    /// The file, or `-` for standard output. A name in `.gz` or `.zst` is compressed.
    path: PathBuf,
    /// What separates cells. Default: a comma, or a tab for `tsv`.
    delimiter: Option<Delimiter>,
    /// The only fields to write, in this order. Default: every field of every document.
    columns: Option<Vec<FieldPath>>,
}

impl<'de> de::Deserialize<'de> for OutputSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (format, output) = match Item::deserialize(deserializer)? {
            Item::Path(path) => return Self::for_path(path).map_err(de::Error::custom),
            Item::Listed(Listed::Jsonl { path }) => {
                return Ok(Self::new(path, OutputFormat::Jsonl));
            }
            Item::Listed(Listed::Csv(output)) => (OutputFormat::Csv, output),
            Item::Listed(Listed::Tsv(output)) => (OutputFormat::Tsv, output),
            #[cfg(feature = "http")]
            Item::Listed(Listed::Opensearch(it)) => {
                return Self::of_service(it.service("opensearch"));
            }
            #[cfg(feature = "http")]
            Item::Listed(Listed::Elasticsearch(it)) => {
                return Self::of_service(it.service("elasticsearch"));
            }
            #[cfg(feature = "http")]
            Item::Listed(Listed::Solr(it)) => return Self::of_service(it.service()),
            #[cfg(feature = "http")]
            Item::Listed(Listed::Http(it)) => return Self::of_service(it.service()),
            #[cfg(feature = "nats")]
            Item::Listed(Listed::Jetstream(it)) => return Self::of_service(it.service()),
        };
        let CsvOutput { path, delimiter, columns } = output;
        if columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(de::Error::custom("`columns` is empty; name a field, or leave it out"));
        }
        Ok(Self { delimiter, columns, ..Self::new(path, format) })
    }
}

impl JsonSchema for OutputSpec {
    fn schema_name() -> Cow<'static, str> {
        "Output".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let (item, when) = (item_schema::<Listed>(generator), generator.subschema_for::<Query>());
        let listed = generator.definitions_mut().get_mut(&*Listed::schema_name());
        let kinds = listed.and_then(|listed| listed["oneOf"].as_array_mut());
        for kind in kinds.into_iter().flatten() {
            kind["properties"]["when"] = when.clone().into();
        }
        item
    }
}
