//! The `extract` stage.

mod child;
mod formats;
mod pool;
mod wire;

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, FieldPath, Needs, Outcome, ParameterError, Stage, StageError, Value};
pub use child::serve_extraction;
pub use pool::set_extractor;
use wire::Settings;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Reads the text and metadata of the attached file: PDF, DOCX, XLSX, PPTX, ODT (also ODS and
/// ODP), HTML or plain text. The type is told from the content.
///
/// A blank line sets off paragraphs, and a tab stands between cells. The stage fails, and says why,
/// on a file that is encrypted, damaged or of another type, and on a PDF with no text. A document
/// with no file is left alone. The texts of several files are joined with blank lines, and their
/// metadata is a list.
///
/// The work is done in child processes, at most one a core, so a file that crashes the extractor,
/// makes it hang or makes it swell costs only its own document. `timeout` is 60 s by default, and
/// then the child is killed.
///
/// ```yaml
/// stages:
///   - attach: { from: file, folder: . }
///   - extract: { to: text, metadata: meta }
/// ```
/// ```jsonl
/// {"file":"notice.txt"}
/// ```
/// ```jsonl
/// {"file":"notice.txt","text":"The lock is closed on Monday.","meta":{"content_type":"text/plain"}}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Extract {
    /// The field for the text. Default: `text`.
    to: Option<FieldPath>,
    /// The field for an object with `content_type` and what the file says of itself: `title`,
    /// `author`, `subject`, `keywords`, `description`, `language`, `created`, `modified`, `pages`,
    /// or a web page's `meta` tags. For a PDF, `unreadable_characters` counts those that its fonts
    /// give no meaning, which are left out. Default: none.
    metadata: Option<FieldPath>,
    /// The encoding, such as `windows-1252`, of HTML and text files that declare none and are not
    /// UTF-8. Default: such a file fails the stage.
    encoding: Option<String>,
    /// The largest file, and the most that an office file's XML may unpack to, in MiB. Default: 512.
    max_size_mib: u32,
    /// The most text that a file may give, in MiB. Default: 64.
    max_text_mib: u32,
    /// The most memory that a child process may take, in MiB. It holds on Linux. Default: 2048.
    max_memory_mib: u32,
}

impl Default for Extract {
    fn default() -> Self {
        Self {
            to: None,
            metadata: None,
            encoding: None,
            max_size_mib: 512,
            max_text_mib: 64,
            max_memory_mib: 2048,
        }
    }
}

impl Stage for Extract {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.encoding.as_ref().is_some_and(|label| formats::encoding_named(label).is_none()) {
            let message =
                "this is no known encoding; try `windows-1252`, `utf-16le` or `shift_jis`";
            return Err(ParameterError::new("encoding", message));
        }
        if self.max_memory_mib < 64 {
            return Err(ParameterError::new("max_memory_mib", "it is too small; give at least 64"));
        }
        Ok(())
    }

    fn needs(&self) -> Needs {
        let concurrency = Some(pool::most_children());
        Needs { timeout: Some(TIMEOUT), concurrency, blocks: true, ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let time = document.remaining().unwrap_or(TIMEOUT);
        let started = Instant::now();
        let settings = Settings {
            encoding: self.encoding.clone(),
            max_size_mib: self.max_size_mib,
            max_text_mib: self.max_text_mib,
            max_memory_mib: self.max_memory_mib,
        };
        let (mut texts, mut metadata) = (Vec::new(), Vec::new());
        for file in document.attachments() {
            let found = pool::extract(&file, &settings, time.saturating_sub(started.elapsed()))
                .map_err(|failure| failure.about(&file.name()))?;
            texts.push(found.text);
            metadata.push(found.metadata);
        }
        let metadata = match metadata.as_slice() {
            [] => return Ok(Outcome::Missing),
            [one] => Value::from_serialize(one)?,
            many => Value::from_serialize(&many)?,
        };
        let text = Value::text(&texts.join("\n\n"));
        document.set(self.to.as_ref().unwrap_or(&FieldPath::key("text")), text)?;
        if let Some(to) = &self.metadata {
            document.set(to, metadata)?;
        }
        Ok(Outcome::Done)
    }
}
