//! The inputs of a run, read one after another.

pub(super) mod bytes;
pub(super) mod csv;
pub(super) mod file;
pub(super) mod folder;
pub(super) mod json;
mod jsonl;
mod layout;
mod marks;
mod own_files;
mod seal;
mod window;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

pub(super) use own_files::OwnFiles;
use window::Window;

use super::block::Block;
use super::driver::Source;
use super::{InputFormat, InputSpec, ReadSettings, RunError, spec};
use crate::PipelineFile;

/// Opens each input only when its turn comes, as there may be more than a process can hold open.
pub(super) struct Inputs {
    waiting: std::vec::IntoIter<(InputSpec, InputFormat)>,
    current: Option<Box<dyn Source>>,
    file: Arc<PipelineFile>,
    pub own_files: Arc<OwnFiles>,
    /// Unknown if one of them is a stream, a folder or compressed.
    pub total_bytes: Option<u64>,
}

impl Inputs {
    /// Fails at once for an input that is not there, rather than after those before it.
    pub fn new(specs: &[InputSpec], file: Arc<PipelineFile>) -> Result<Self, RunError> {
        let (mut total_bytes, mut waiting) = (Some(0), Vec::new());
        for spec in specs {
            let format = spec.format()?;
            total_bytes = total_bytes.zip(size(spec, format)?).map(|(total, size)| total + size);
            waiting.push((spec.clone(), format));
        }
        let (waiting, own_files) = (waiting.into_iter(), Arc::default());
        Ok(Self { waiting, current: None, file, own_files, total_bytes })
    }

    fn open(&self, spec: &InputSpec, format: InputFormat) -> Result<Box<dyn Source>, RunError> {
        let (name, settings) = (Arc::from(self.file.redact(&spec.name())), &spec.settings);
        let failed = |error| RunError::io("read", spec.name())(error);
        let text = || {
            let bytes: bytes::Bytes = match spec.file() {
                Some(path) => Box::new(File::open(path)?),
                None => Box::new(io::stdin()),
            };
            Ok(Window::new(Arc::clone(&name), bytes::text(bytes, settings)?))
        };
        Ok(match format {
            InputFormat::Jsonl | InputFormat::Json => {
                let mut window = text().map_err(failed)?;
                match layout::is_lines(&mut window, format == InputFormat::Json)? {
                    true => Box::new(jsonl::Reader::new(window, settings)),
                    false => Box::new(json::Reader::new(window)),
                }
            }
            InputFormat::Csv | InputFormat::Tsv => {
                let kind = if format == InputFormat::Csv { csv::Kind::Csv } else { csv::Kind::Tsv };
                Box::new(csv::Reader::open(text().map_err(failed)?, kind, settings)?)
            }
            #[cfg(feature = "xlsx")]
            InputFormat::Xlsx => {
                let rows = File::open(&spec.path).and_then(|file| xlsx::open(file, settings));
                let window = Window::new(Arc::clone(&name), rows.map_err(failed)?);
                Box::new(csv::Reader::open(window, csv::Kind::Sheet, settings)?)
            }
            #[cfg(not(feature = "xlsx"))]
            InputFormat::Xlsx => {
                return Err(RunError::Refused(format!(
                    "{name} needs a build with the feature `xlsx`"
                )));
            }
            InputFormat::Files => {
                let redact = |text: &str| self.file.redact(text);
                Box::new(folder::Reader::open(spec, redact, Arc::clone(&self.own_files))?)
            }
        })
    }
}

impl Source for Inputs {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        loop {
            if let Some(current) = &mut self.current
                && current.fill(block)?
            {
                return Ok(true);
            }
            let Some((spec, format)) = self.waiting.next() else { return Ok(false) };
            self.current = Some(self.open(&spec, format)?);
        }
    }
}

/// What a file holds, also if it is compressed.
pub(super) fn text_of(path: &Path) -> io::Result<impl io::Read + use<>> {
    bytes::text(Box::new(File::open(path)?), &ReadSettings::default())
}

fn size(spec: &InputSpec, format: InputFormat) -> Result<Option<u64>, RunError> {
    let refuse = |why| Err(RunError::Refused(format!("{} {why}", spec.name())));
    let is_text = !matches!(format, InputFormat::Files | InputFormat::Xlsx);
    let path = match spec.file() {
        None if is_text => return Ok(None),
        None => return refuse("cannot be read in this format; save it to a file, and name that"),
        Some(_) if format == InputFormat::Files && spec.is_glob() => return Ok(None),
        Some(path) => path,
    };
    if spec.is_glob() || (path.is_dir() && format != InputFormat::Files) {
        return refuse(
            "is a folder or a glob, which gives one document a file; to read what the files hold, \
             name each, as a shell does with a glob that has no quotes",
        );
    }
    let metadata = fs::metadata(path).map_err(RunError::io("read", path.display()))?;
    let is_read_as_it_is = format != InputFormat::Xlsx && spec::extensions(path).1.is_none();
    Ok((metadata.is_file() && is_read_as_it_is).then_some(metadata.len()))
}
