//! Your own build of the command line, with one more stage.
//!
//! ```sh
//! cargo run -p weirline-cli --example own_stage -- stages reading_time
//! ```

use std::num::NonZeroUsize;
use std::process::ExitCode;

use schemars::JsonSchema;
use serde::Deserialize;
use weirline_documents::{Editor, FieldPath, Outcome, Registry, Stage, StageError, Value};

/// Gives the minutes that it takes to read a text, rounded up.
///
/// ```yaml
/// stages:
///   - reading_time: { from: body, to: minutes, words_a_minute: 2 }
/// ```
/// ```jsonl
/// {"body":"Water over the old weir"}
/// ```
/// ```jsonl
/// {"body":"Water over the old weir","minutes":3}
/// ```
#[derive(Deserialize, JsonSchema)]
struct ReadingTime {
    /// The field to read.
    from: FieldPath,
    /// The field to set.
    to: FieldPath,
    /// The reader's speed; by default, 200.
    words_a_minute: Option<NonZeroUsize>,
}

impl Stage for ReadingTime {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.read(&self.from)? else { return Ok(Outcome::Missing) };
        let text = value.as_text().ok_or_else(|| format!("`{}` is not text", self.from))?;
        let speed = self.words_a_minute.map_or(200, NonZeroUsize::get);
        let minutes = text.split_whitespace().count().div_ceil(speed);
        document.set(&self.to, Value::from_serialize(&minutes)?)?;
        Ok(Outcome::Done)
    }
}

fn main() -> ExitCode {
    weirline_cli::main(&Registry::standard().with::<ReadingTime>("reading_time"))
}
