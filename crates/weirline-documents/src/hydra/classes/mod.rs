//! What stands for each of Hydra's classes.

mod fields;
mod html;
mod outputs;
mod outside;
mod text;

use super::json::Json;
use super::parameters::{Parameters, Translated, remote};
use super::script::Script;

const OUTPUTS: [&str; 3] = [
    "output.solr.SolrOutputStage",
    "output.elasticsearch.ElasticsearchOutputStage",
    "debugging.StdoutOutput",
];

/// The stages of ours that do what one of Hydra's does.
#[derive(Default)]
pub(super) struct Local {
    /// The kind and the parameters of each.
    pub stages: Vec<(&'static str, Json)>,
    /// It gets the document after them.
    pub output: Option<outputs::Output>,
    pub notes: Vec<String>,
    /// The fields that they change, by name.
    writes: Vec<String>,
    /// They may change others too.
    writes_any: bool,
}

impl Local {
    pub fn unknown() -> Self {
        Self { writes_any: true, ..Self::default() }
    }

    fn writing<'a>(fields: impl IntoIterator<Item = &'a str>) -> Self {
        Self { writes: fields.into_iter().map(String::from).collect(), ..Self::default() }
    }

    fn with(mut self, kind: &'static str, parameters: Json) -> Self {
        self.stages.push((kind, parameters));
        self
    }

    fn with_script(self, script: &mut Script) -> Translated<Self> {
        let source = script.finish();
        match crate::stages::script::compile(&source) {
            Ok(_) => Ok(self.with("script", Json::object([("source", Json::Text(source))]))),
            Err((why, _)) => remote(format!("it is more than a script can hold: {why}")),
        }
    }

    /// Whether it is known to change one of these fields.
    pub fn names_any(&self, fields: &[String]) -> bool {
        fields.iter().any(|field| self.writes.contains(field))
    }

    pub fn may_write(&self, fields: &[String]) -> bool {
        self.names_any(fields) || self.writes_any && !fields.is_empty()
    }
}

fn short(class: &str) -> &str {
    class.strip_prefix("com.findwise.hydra.").unwrap_or_default()
}

pub(super) fn is_output(class: &str) -> bool {
    OUTPUTS.contains(&short(class))
}

pub(super) fn translate(class: &str, stage: &Parameters<'_>) -> Translated<Local> {
    let plain = |source| Local::default().with_script(Script::default().add(source));
    match short(class) {
        "stage.SetStaticFieldStage" => fields::set_static(stage),
        "stage.CopyStage" => fields::copy(stage),
        "stage.PrioritizedCopyStage" => fields::prioritized_copy(stage),
        "stage.MergeFieldsStage" => fields::merge_fields(stage),
        "stage.MergeListsStage" => fields::merge_lists(stage),
        "stage.RemoveFieldsStage" => fields::remove(stage),
        "stage.RegexStage" => text::regex(stage),
        "stage.DateFormatterStage" => text::date(stage),
        "stage.HashStage" => text::hash(stage),
        "stage.ConcatenatingHashStage" => text::concatenating_hash(stage),
        "stage.DocumentDiscardStage" => text::discard(stage),
        "stage.MapStringsStage" => text::map_strings(stage),
        "stage.webstages.JsoupSelector" => html::selector(stage, false),
        "stage.webstages.JsoupAttrSelector" => html::selector(stage, true),
        "output.solr.SolrOutputStage" => outputs::solr(stage),
        "output.elasticsearch.ElasticsearchOutputStage" => outputs::elasticsearch(stage),
        "debugging.StdoutOutput" => Ok(outputs::stdout()),
        "debugging.ThrowingStage" => plain(r#"throw "this stage fails every document";"#),
        "debugging.InfiniteLoopStage" => plain("loop {}"),
        other => remote(outside::reason(other, stage)?),
    }
}
