//! One version of a pipeline, and which of its outputs would get a document.

use std::sync::Arc;

use crate::ending::Ending;
use crate::file::Condition;
use crate::{Fate, PipelineFile, Processed, Value};

pub(super) struct Version {
    pub file: Arc<PipelineFile>,
    /// Empty where neither version has a `when` on an output.
    pub outputs: Vec<Condition>,
}

impl Version {
    /// As in a run, what no output takes is discarded.
    pub fn ending(&self, fate: Fate) -> Ending {
        let is_taken = |it: &Processed| self.outputs.is_empty() || !self.takers(it).is_empty();
        match Ending::of(fate) {
            Ending::Delivered(processed) if !is_taken(&processed) => {}
            Ending::Children { mut kept, discarded_by } => {
                kept.retain(is_taken);
                if !kept.is_empty() {
                    return Ending::Children { kept, discarded_by };
                }
            }
            ending => return ending,
        }
        Ending::Discarded { stage: String::new() }
    }

    /// The outputs that get it, in the order of their names.
    pub fn takers(&self, processed: &Processed) -> Vec<&str> {
        let ids = self.file.pipeline().ids();
        processed.with_view(|view| {
            let action = ids.action_of(&view).unwrap_or(view.action());
            let document = view.document().clone().with_action(action);
            let view = view.over(&document);
            let takers =
                self.outputs.iter().filter(|it| crate::run::takes(it.when.as_ref(), &view));
            let mut names = Vec::from_iter(takers.map(|it| it.output.as_str()));
            names.sort_unstable();
            names
        })
    }

    /// The id under which a service gets it, or why it has none.
    pub fn id(&self, processed: &Processed) -> String {
        let text = |id: Value<'_>| id.as_text().unwrap_or_default().into_owned();
        let ids = self.file.pipeline().ids();
        processed.with_view(|view| ids.id_of(&view).map_or_else(|why| why.to_string(), text))
    }
}
