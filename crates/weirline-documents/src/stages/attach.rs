//! The `attach` stage.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Attachment, Editor, FieldPath, Needs, Outcome, ParameterError, Stage, StageError};

/// Attaches the file that a field names, or each file of a list, for `extract` to read.
///
/// A name is a path within `folder`. One that leads out of it, by `..`, as an absolute path or
/// through a link, fails the stage, and so does a file that is not there. An empty name counts as
/// missing.
///
/// ```yaml
/// stages:
///   - attach: { from: file, folder: . }
///   - extract: { to: text }
/// ```
/// ```jsonl
/// {"file":"notice.txt"}
/// {"file":""}
/// ```
/// ```jsonl
/// {"file":"notice.txt","text":"The lock is closed on Monday."}
/// {"file":""}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Attach {
    /// The field that holds the file's name, or a list of names.
    from: FieldPath,
    /// The folder that the files lie under. A relative one starts at the working directory.
    folder: PathBuf,
    /// The most that a document's files may hold together, in MiB. Default: 256.
    #[serde(default = "default_max_mib")]
    max_size_mib: u32,
    #[serde(skip)]
    opened: Option<Dir>,
}

fn default_max_mib() -> u32 {
    256
}

impl Stage for Attach {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let opened = Dir::open_ambient_dir(&self.folder, cap_std::ambient_authority());
        self.opened = Some(opened.map_err(|error| {
            let message = format!("the folder cannot be opened: {error}; check its path");
            ParameterError::new("folder", message)
        })?);
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { blocks: true, ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.read(&self.from)?.filter(|value| !value.is_null()) else {
            return Ok(Outcome::Missing);
        };
        let names: Vec<Option<String>> = match value.as_text() {
            Some(name) => vec![Some(name.into_owned())],
            None => value.parse().map_err(|_| {
                format!("`{}` is neither text nor a list of texts; name another field", self.from)
            })?,
        };
        let folder = self.opened.as_ref().ok_or("the stage was not prepared")?;
        let mut room = u64::from(self.max_size_mib) << 20;
        let mut outcome = Outcome::Missing;
        for name in names.iter().flatten().filter(|name| !name.trim().is_empty()) {
            let bytes = read(folder, name, room).map_err(|error| self.explain(name, &error))?;
            room -= bytes.len() as u64;
            let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
            document.attach(Attachment::bytes(name, None, bytes));
            outcome = Outcome::Done;
        }
        Ok(outcome)
    }
}

/// Read now, since by the time a later stage opened the path it could lead elsewhere.
fn read(folder: &Dir, name: &str, most_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = folder.metadata(name)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if metadata.len() <= most_bytes {
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        if folder.open(name)?.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 <= most_bytes {
            return Ok(bytes);
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}

impl Attach {
    fn explain(&self, name: &str, error: &io::Error) -> String {
        let cause = match error.kind() {
            // A refusal that is not the system's is that of the folder's guard.
            ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                "it is absolute or leads outside `folder`; give a path within it".to_owned()
            }
            ErrorKind::NotFound => {
                "there is no such file under `folder`; check its spelling and letter case"
                    .to_owned()
            }
            ErrorKind::FileTooLarge => {
                format!("it goes past the limit of {} MiB; raise `max_size_mib`", self.max_size_mib)
            }
            _ => error.to_string(),
        };
        format!("cannot attach `{name}`: {cause}")
    }
}
