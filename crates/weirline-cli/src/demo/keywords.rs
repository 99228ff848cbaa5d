//! The stage of the demo's worker.

use std::cmp::Reverse;
use std::time::Duration;

use weirline_documents::{Editor, FieldPath, Outcome, Stage, StageError, Value};

/// Picks the three longest words of a text.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Keywords {
    from: FieldPath,
    to: FieldPath,
}

impl Stage for Keywords {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.get(&self.from) else { return Ok(Outcome::Missing) };
        let text = value.as_text().ok_or("it is not text")?.to_lowercase();
        let mut words = Vec::from_iter(text.split(|c: char| !c.is_alphabetic()));
        words.sort_unstable_by_key(|word| (Reverse(word.len()), *word));
        words.dedup();
        words.truncate(3);
        // As slow as a call to a service, so that the page has a backlog to show.
        std::thread::sleep(Duration::from_millis(fastrand::u64(30..100)));
        document.set(&self.to, Value::from_serialize(&words)?)?;
        Ok(Outcome::Done)
    }
}
