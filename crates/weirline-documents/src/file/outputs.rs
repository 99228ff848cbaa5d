//! The `outputs` list of a pipeline file.

use std::sync::Arc;

use super::error::Mistake;
use super::node::{Content, Node};
use super::stages::read_query;
use crate::pipeline::StageSpec;
use crate::run::OutputSpec;

pub(super) fn read(items: &[Node], stages: &[StageSpec]) -> Result<Vec<OutputSpec>, Mistake> {
    let read = |item: &Node| {
        let mut rest = item.clone();
        if let Content::Mapping(entries) = &mut rest.content {
            entries.retain(|(key, _)| key.text() != "when");
            if let Some(when) = entries.iter().find_map(|(_, settings)| settings.get("when")) {
                return Err(when.blame(
                    "`when` is not a setting; put it beside the output's kind, with the same \
                     indentation",
                ));
            }
        }
        let mut output: OutputSpec = rest.read()?;
        let when = item.get("when").map(|when| read_query(when, stages));
        output.when = when.transpose()?.map(Arc::new);
        Ok(output)
    };
    items.iter().map(read).collect()
}
