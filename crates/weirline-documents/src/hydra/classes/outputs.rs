//! Hydra's output stages.

use indexmap::IndexMap;

use super::Local;
use crate::hydra::json::Json;
use crate::hydra::parameters::{
    Parameters, Translated, flag, integer, list, object, remote, text, texts,
};
use crate::hydra::script::{Script, field};

/// An item of `outputs`.
pub(in crate::hydra) struct Output {
    pub kind: &'static str,
    pub settings: Json,
    /// The field that it needs as the pipeline's `id_field`.
    pub id_field: Option<String>,
}

const ACTIONS: &str = "Every document is added; for deletes, name the field that holds the action \
                       with `action_field`.";

pub(super) fn stdout() -> Local {
    let settings = Json::object([("path", Json::text("-"))]);
    Local { output: Some(Output { kind: "jsonl", settings, id_field: None }), ..Local::default() }
}

pub(super) fn elasticsearch(stage: &Parameters<'_>) -> Translated<Local> {
    let nodes = stage.required("esNodes", list())?;
    stage.optional("transportPort", integer())?;
    stage.optional("clusterName", text())?;
    stage.optional("documentType", text())?;
    let index = stage.optional("documentIndex", text())?.unwrap_or("main");
    let id = stage.optional("documentIdField", text())?.unwrap_or("docId");
    let timeout = stage.optional("requestTimeout", integer())?.filter(|ms| *ms > 0);
    let Some(&host) = texts("esNodes", nodes)?.first() else { return remote("it names no node") };
    let url = match host.contains(':') {
        true => format!("http://[{host}]:9200"),
        false => format!("http://{host}:9200"),
    };
    let timeout = timeout.map(|ms| ("timeout", Json::Text(format!("{ms}ms"))));
    let settings = [("url", Json::Text(url)), ("index", Json::text(index))];
    let mut local = indexing("elasticsearch", settings.into_iter().chain(timeout), id)?;
    local.notes.push(
        "Check `url`: it is the first node at the usual port for HTTP. Fields are indexed under \
         their own names, and no longer under `contents`."
            .into(),
    );
    Ok(local)
}

pub(super) fn solr(stage: &Parameters<'_>) -> Translated<Local> {
    let url = stage.required("solrDeployPath", text())?;
    let mappings = stage.optional("fieldMappings", object())?;
    let sends_all = stage.optional("sendAll", flag())?.unwrap_or_default();
    let mut id = stage.optional("idField", text())?.unwrap_or("id");
    let within = stage.optional("commitWithin", integer())?.filter(|ms| *ms > 0);

    let mut sources: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (from, to) in mappings.into_iter().flatten().filter(|_| !sends_all) {
        for to in texts("fieldMappings", to.as_list().unwrap_or(std::slice::from_ref(to)))? {
            sources.entry(to).or_default().push(from);
        }
    }
    if !sends_all && sources.is_empty() {
        return remote("with neither `sendAll` nor `fieldMappings` it posts empty documents");
    }
    // A delete names the value of `idField`, so what that is mapped to is the unique key.
    let own_id = id;
    if !sources.contains_key(id) || sources.contains_key("id") {
        let mapped = sources.iter().find(|(_, from)| **from == [id]).map(|(to, _)| *to);
        id = if sources.contains_key("id") { "id" } else { mapped.unwrap_or(id) };
    }
    let mut settings = vec![("url", Json::text(url))];
    settings.extend((id != "id").then(|| ("unique_key", Json::text(id))));
    settings.extend(within.map(|ms| ("commit_within", Json::Text(format!("{ms}ms")))));
    let mut local = indexing("solr", settings, id)?;
    if url.trim_end_matches('/').ends_with("/solr") {
        local.notes.push("Solr has no default core any more; add `collection`.".into());
    }
    if id != "id" {
        local.notes.push(format!("`{id}` is taken for the schema's unique key; check that."));
    }
    if sends_all {
        return Ok(local);
    }
    let mut script = Script::default();
    script.add(format!("let id = {};", field(own_id)));
    for (at, from) in sources.values().enumerate() {
        let lists = Vec::from_iter(from.iter().map(|name| format!("as_list({})", field(name))));
        let value = if let [one] = from[..] { field(one) } else { lists.join(" + ") };
        script.add(format!("let value_{at} = {value};"));
    }
    script.add("for name in doc.keys() { doc.remove(name); }");
    for (at, to) in sources.keys().enumerate() {
        script.add(format!("{} = value_{at};", field(to)));
    }
    script.add(format!("{0} = {0} ?? id;", field(id)));
    Local { writes_any: true, ..local }.with_script(&mut script)
}

fn indexing<'a>(
    kind: &'static str,
    settings: impl IntoIterator<Item = (&'a str, Json)>,
    id: &str,
) -> Translated<Local> {
    if id.is_empty() {
        return remote("its id field has no name");
    }
    let output = Output { kind, settings: Json::object(settings), id_field: Some(id.into()) };
    Ok(Local { output: Some(output), notes: vec![ACTIONS.into()], ..Local::default() })
}
