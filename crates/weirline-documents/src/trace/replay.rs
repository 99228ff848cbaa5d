//! Lays a journal's edits over the input again, for the values that the journal does not repeat.

use super::{Ending, Journey};
use crate::{Document, DocumentPipeline, Editor, Edits, Value, View};

/// `inherited` are the edits that made a child's parent of `input`.
pub(super) fn fill_in(
    journey: &mut Journey,
    input: &Document,
    inherited: &[&Edits],
    pipeline: &DocumentPipeline,
) {
    let mut own: Vec<Edits> = Vec::new();
    for step in &mut journey.stages {
        // The workers of a pool are no stages of the file.
        let stage = pipeline.stage_kinds().find(|(id, _)| *id == step.stage);
        step.kind = stage.map_or("worker", |(_, kind)| kind).to_owned();
        let layers = Vec::from_iter(inherited.iter().copied().chain(&own));
        let mut editor = Editor::new(&step.stage, View::new(input, &layers));
        for edit in &mut step.edits {
            edit.before = editor.get(&edit.field).map(Value::into_owned);
            match &edit.value {
                // The same edit succeeded when the stage made it.
                Some(value) => _ = editor.set(&edit.field, value.clone()),
                None => editor.remove(&edit.field),
            }
        }
        let made = editor.finish().filter(|_| step.took_effect());
        own.extend(made);
    }

    let layers = Vec::from_iter(inherited.iter().copied().chain(&own));
    let view = View::new(input, &layers);
    journey.last_id = pipeline.ids().last_id(&view).map(Value::into_owned);
    if matches!(journey.fate, Ending::Kept | Ending::Waiting) {
        let mut line = Vec::new();
        view.write(&mut line);
        journey.output = Some(Value::owned(String::from_utf8_lossy(&line)));
    }
    for child in &mut journey.children {
        fill_in(child, input, &layers, pipeline);
    }
}
