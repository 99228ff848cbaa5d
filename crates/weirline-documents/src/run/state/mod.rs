//! `--state`, which keeps the outputs in step with a folder.
//!
//! The ids of a file are on disk before an output gets them, and the file is done only once all
//! have answered. So wherever a run ends, the next one can put the outputs right.

mod audit;
mod book;
mod journal;
mod stamp;
mod survey;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use self::book::{Book, FAMILY};
use self::journal::{Ids, Journal};
use self::stamp::{digest, digest_of_file};
use self::survey::Survey;
use super::block::Block;
use super::driver::{Destination, Source};
use super::fates::{Fates, Origin};
use super::input::OwnFiles;
use super::input::file::Found;
use super::ledger::{Ending, Entry, Watcher};
use super::output::{Files, Services, Target};
use super::routes::Routed;
use super::{InputSpec, OutputSpec, RunError, StateCounts};
use crate::delivery::Change;
use crate::lock::lock;
use crate::{Action, PipelineFile};

#[derive(Clone)]
pub(super) struct State {
    book: Arc<Mutex<Book>>,
    /// The names of the files that have yet to reach the destination, in order.
    coming: Arc<Mutex<VecDeque<String>>>,
    services: Vec<Service>,
}

#[derive(Clone)]
struct Service {
    /// How the state file knows it.
    key: String,
    is_index: bool,
}

/// The files that are not as they were.
pub(super) struct Changed(std::vec::IntoIter<Vec<Found>>);

impl State {
    /// Where the state file really is, if it can serve beside these files of the run.
    pub fn locate<'a>(
        path: &Path,
        outputs: &[Target],
        mut others: impl Iterator<Item = &'a Target>,
    ) -> Result<PathBuf, RunError> {
        let name = path.display();
        if let Some(Target::File(output)) = outputs.iter().find(|it| matches!(it, Target::File(_)))
        {
            return Err(RunError::Refused(format!(
                "with --state, the output {} would be replaced by the changed files alone; \
                 deliver to an index, or leave out --state",
                output.file_name().unwrap_or_default().display()
            )));
        }
        match Target::resolve(super::spec::file(path)).map_err(RunError::io("write", &name))? {
            Target::File(path) if others.all(|other| other.path() != Some(&path)) => Ok(path),
            _ => Err(RunError::Refused(format!("{name} cannot hold the state; name a new file"))),
        }
    }

    /// `path` is where [`Self::locate`] found the file that the user calls `name`.
    pub fn open(
        (path, name): (&Path, &Path),
        file: &PipelineFile,
        inputs: &[InputSpec],
        outputs: &[OutputSpec],
        own: &Arc<OwnFiles>,
    ) -> Result<(Self, Changed), RunError> {
        let mut services = Vec::new();
        for service in outputs.iter().filter_map(|output| output.service.as_ref()) {
            // The names of two webhooks may be alike.
            let number = if service.is_index() { 0 } else { services.len() };
            let key = digest(&[format!("{} {number}", service.name()).as_bytes()]);
            services.push(Service { key, is_index: service.is_index() });
        }
        let mut parts = vec![env!("CARGO_PKG_VERSION").into(), file.recipe.text.clone()];
        for path in file.recipe.files.iter().filter(|path| path.is_file()) {
            parts.push(digest_of_file(path).map_err(RunError::io("read", path.display()))?);
        }
        parts.extend(services.iter().map(|service| service.key.clone()));
        let pipeline = digest(&Vec::from_iter(parts.iter().map(String::as_bytes)));

        let mut journal = Journal::open(path, name.display().to_string())?;
        let survey = Survey::take(inputs, file, own, &journal)?;
        let known = outputs.iter().filter_map(|output| output.service.as_deref()).zip(&services);
        for (index, Service { key, .. }) in known.filter(|(_, known)| known.is_index) {
            audit::audit(&mut journal, index, key, file);
        }
        let (mut book, blocks) = Book::open(journal, survey, &pipeline);
        book.journal.sync()?;
        let coming = blocks.iter().flatten().map(|found| found.name.clone()).collect();
        let (book, coming) = (Arc::new(Mutex::new(book)), Arc::new(Mutex::new(coming)));
        Ok((Self { book, coming, services }, Changed(blocks.into_iter())))
    }

    /// Saves what is done. Only a run that has finished has deleted what was stale.
    pub fn close(&self, has_finished: bool) -> Result<StateCounts, RunError> {
        let mut book = lock(&self.book);
        let deleted = if has_finished { book.forget_stale() } else { 0 };
        book.journal.close().map(|()| StateCounts { skipped: book.skipped, deleted })
    }

    fn sending(&self, routed: &Routed, records: usize) -> Result<(), RunError> {
        let mut ids = vec![Ids::new(); records];
        for (service, changes) in self.services.iter().zip(&routed.services) {
            for Change { ticket, id, items, .. } in changes {
                for item in items.iter().filter(|item| item.action != Action::Delete) {
                    for (output, id) in [(&*service.key, &item.id), (FAMILY, id)] {
                        ids[*ticket as usize]
                            .entry(output.into())
                            .or_default()
                            .insert(id.to_string());
                    }
                }
            }
        }
        let (mut coming, mut book) = (lock(&self.coming), lock(&self.book));
        for (ids, name) in ids.into_iter().zip(std::iter::from_fn(|| coming.pop_front())) {
            book.sending(&name, ids);
        }
        book.journal.sync()
    }

    /// Deletes from each service what the deletes for all have left: what now goes only to others
    /// and, from an index, what it once took and its `when` would not let a bare delete reach.
    fn withdraw(&self, services: &Services) -> Result<(), RunError> {
        let (everywhere, mut stale) = lock(&self.book).stale();
        let (mut routed, mut entries) = (Routed::default(), Vec::new());
        routed.services.resize_with(self.services.len(), Vec::new);
        for (at, Service { key, is_index }) in self.services.iter().enumerate() {
            for id in stale.remove(key).unwrap_or_default() {
                let mut offered = Routed::default();
                services.routes.vanish(&id, 0, &mut offered);
                let is_needed = match offered.services[at].is_empty() {
                    true => *is_index,
                    false => !everywhere.contains(&id),
                };
                if is_needed {
                    let ticket = entries.len() as u64;
                    entries.push(Entry::vanished(id.clone(), 1));
                    routed.services[at].push(Change::delete(ticket, &id, Vec::new(), false));
                }
            }
        }
        if entries.is_empty() {
            return Ok(());
        }
        services.send(routed, entries).and_then(|()| services.finish())
    }
}

impl Watcher for State {
    fn settled(&mut self, origin: &Origin<'_>, _: Option<&str>, ending: Ending) {
        if ending != Ending::Rejected {
            lock(&self.book).done(&origin.file);
        }
    }

    fn vanished(&mut self) -> Result<Vec<String>, RunError> {
        let mut book = lock(&self.book);
        let (mut ids, _) = book.stale();
        ids.retain(|id| !book.deleted.contains(id));
        book.journal.sync().map(|()| Vec::from_iter(ids))
    }

    fn deleted(&mut self, id: &str) {
        lock(&self.book).deleted.insert(id.into());
    }
}

impl Source for Changed {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        block.files = self.0.next().unwrap_or_default();
        block.input_bytes = block.files.iter().map(|found| found.weight).sum();
        Ok(!block.files.is_empty())
    }
}

/// The destination of a run, with its state if it has one.
pub(super) struct Tracked(pub Files, pub Option<State>);

impl Destination for Tracked {
    fn settle(&mut self, fates: &mut Fates) -> Result<(), RunError> {
        self.1.iter().try_for_each(|state| state.sending(&fates.routed, fates.entries.len()))?;
        self.0.settle(fates)
    }

    fn finish(&mut self) -> Result<(), RunError> {
        self.0.finish()?;
        let both = self.1.as_ref().zip(self.0.services.as_ref());
        both.map_or(Ok(()), |(state, services)| state.withdraw(services))
    }
}
