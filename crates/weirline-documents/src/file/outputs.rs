//! The `outputs` list of a pipeline file.

use std::sync::Arc;

use super::error::Mistake;
use super::node::Node;
use super::source::{require_variables, without};
use super::stages::read_query;
use crate::pipeline::StageSpec;
use crate::run::OutputSpec;
use crate::{FieldPath, Query};

pub(super) fn read(
    items: &[Node],
    stages: &[StageSpec],
    action_field: Option<&FieldPath>,
) -> Result<Vec<OutputSpec>, Mistake> {
    let read = |item: &Node| {
        let rest = without(item.clone(), &["when"]);
        let entries = rest.entries().unwrap_or_default();
        if let Some(when) = entries.iter().find_map(|(_, settings)| settings.get("when")) {
            return Err(when.blame(
                "`when` is not a setting; put it beside the output's kind, with the same indentation",
            ));
        }
        let mut output: OutputSpec = rest.read()?;
        let when = item.get("when").map(|when| read_query(when, stages));
        output.when = when.transpose()?.map(Arc::new);
        if let Some(field) = action_field.filter(|field| !output.shows(field))
            && !output.when.as_deref().is_some_and(Query::names_action)
        {
            return Err(item.blame(format!(
                "a delete would read as an add in this table; list `{field}` in its `columns`, or \
                 keep deletes from it with `when: {{ not: {{ action: delete }} }}`"
            )));
        }
        Ok(output)
    };
    items.iter().map(read).collect()
}

/// Which documents an output gets.
pub(crate) struct Condition {
    /// Its kind and its file or index, but no address, which may be a secret.
    pub output: String,
    pub when: Option<Query>,
}

pub(super) fn conditions(items: &[Node]) -> Result<Vec<Condition>, Mistake> {
    let mut conditions: Vec<Condition> = Vec::new();
    for (item, number) in items.iter().zip(1..) {
        let kind = item.entries().unwrap_or_default().iter().find(|it| it.0.text() != "when");
        let name = kind.map_or(item.text(), |(kind, settings)| {
            let mut places = ["path", "index", "collection", "stream"].into_iter();
            places.find_map(|key| settings.get(key)).unwrap_or(kind).text()
        });
        let mut output = item.all_secrets().redact(name);
        if output.is_empty() || conditions.iter().any(|earlier| earlier.output == output) {
            output = format!("output {number}");
        }
        let when = item.get("when").map(|when| require_variables(when).and_then(|()| when.read()));
        conditions.push(Condition { output, when: when.transpose()? });
    }
    Ok(conditions)
}
