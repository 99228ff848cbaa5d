//! Compares what two versions of a pipeline make of the same input. No output is contacted.

mod compare;
mod report;
mod stages;
mod tally;
mod version;

use std::convert::Infallible;
use std::num::NonZero;
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;

use self::compare::Comparison;
pub use self::report::{Difference, Example, Report, Side, StageChange, Through, Totals};
use self::stages::{Defined, Stages};
use self::tally::{Batch, Changed, Tally};
use self::version::Version;
use crate::file::Source;
use crate::lock::lock;
use crate::registry::Run;
use crate::run::{Documents, InputSpec, Read, RunError};
use crate::{LoadError, Outcome, Registry, Value};

/// The most distinct fields that a report lists.
pub const MAX_FIELDS: usize = 100;

const BATCH_RECORDS: usize = 256;
/// Where stages attach files, which stay in memory until both versions are done.
const BATCH_RECORDS_WITH_FILES: usize = 16;
const BATCH_BYTES: usize = 256 << 10;

/// Two versions of a pipeline.
pub struct Diff {
    versions: [Version; 2],
    stages: Stages,
    passed_over: Vec<String>,
    batch_records: usize,
}

type Answer = Result<Batch, RunError>;

impl Diff {
    /// Reads both files. A `${NAME}` that only their inputs, tests and the settings of outputs use
    /// need not be set.
    ///
    /// # Errors
    /// If one cannot be read, or at its first mistake.
    pub fn load(old: &Path, new: &Path, registry: &Registry) -> Result<Self, LoadError> {
        let mut passed_over = Vec::new();
        let mut load = |path| {
            let mut defined = Vec::new();
            let left_out = ["inputs", "outputs", "tests"];
            let source = Source::read(path)?;
            let file = source.load(&left_out, registry, |mut stage, definition| {
                // With no worker it would reject everything in both versions, and hide every change.
                if crate::stages::is_station(&stage.kind) {
                    stage.run = Run::Blocking(Box::new(|_| Ok(Outcome::Done)));
                    if !passed_over.contains(&stage.id) {
                        passed_over.push(stage.id.clone());
                    }
                }
                defined.push(Defined {
                    id: stage.id.clone(),
                    kind: stage.kind.clone(),
                    definition,
                });
                stage
            })?;
            Ok::<_, LoadError>((
                Version { file: Arc::new(file), outputs: source.conditions()? },
                defined,
            ))
        };
        let (mut old, mut new) = (load(old)?, load(new)?);
        // A copy that only writes somewhere else changes no document.
        if old.0.outputs.iter().chain(&new.0.outputs).all(|output| output.when.is_none()) {
            (old.0.outputs, new.0.outputs) = Default::default();
        }
        let attaches =
            old.1.iter().chain(&new.1).any(|it| ["attach", "fetch"].contains(&&*it.kind));
        let batch_records = if attaches { BATCH_RECORDS_WITH_FILES } else { BATCH_RECORDS };
        Ok(Self {
            stages: Stages::align(&old.1, &new.1),
            versions: [old.0, new.0],
            passed_over,
            batch_records,
        })
    }

    /// Runs both versions over `inputs`, on all cores. The report is the same on any number of them.
    ///
    /// # Errors
    /// If an input cannot be read to its end.
    pub fn run(&self, inputs: &[InputSpec]) -> Result<Report, RunError> {
        let [old, new] = &self.versions;
        let documents = &Mutex::new(Documents::open(inputs, &new.file)?);
        let redact = |text: &str| new.file.redact(&old.file.redact(text));
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let mut tally = Tally::default();
        thread::scope(|scope| {
            // Each batch takes its place in this queue as it is read, which bounds how many there are.
            let (queue, in_order) = sync_channel(2 * cores);
            for queue in vec![queue; cores] {
                scope.spawn(move || self.work(documents, &queue));
            }
            let mut answers = in_order.into_iter().map_while(|answer| answer.recv().ok());
            answers.try_for_each(|batch| batch.map(|batch| tally.add(batch, &redact)))
        })?;
        Ok(Report { passed_over: self.passed_over.clone(), ..tally.finish(&self.stages, &redact) })
    }

    fn work(&self, documents: &Mutex<Documents>, queue: &SyncSender<Receiver<Answer>>) {
        loop {
            let (answer, place) = sync_channel(1);
            let mut reader = lock(documents);
            let records = next_batch(&mut reader, self.batch_records);
            if records.as_ref().is_ok_and(Vec::is_empty) || queue.send(place).is_err() {
                return;
            }
            drop(reader);
            _ = answer.send(records.map(|records| self.compare(records)));
        }
    }

    fn compare(&self, records: Vec<Read>) -> Batch {
        let (mut batch, mut documents) = (Batch::default(), Vec::new());
        for Read { file, line, document, .. } in records {
            match document {
                Ok(document) => documents.push((file, line, document)),
                Err(cause) => batch.unreadable.push(format!("{file}:{line}: {cause}")),
            }
        }
        let [old, new] = &self.versions;
        let mut endings = Vec::with_capacity(documents.len());
        let copies =
            documents.iter().map(|(.., document)| ((), Ok::<_, Infallible>(document.clone())));
        old.file.pipeline().process_all(copies, |(), Ok(fate)| endings.push(old.ending(fate)));

        let id_field = &new.file.pipeline().ids().id;
        let documents =
            documents.into_iter().zip(endings).map(|((file, line, document), ending)| {
                let id = document.field(id_field).map(Value::owned);
                ((file, line, id, ending), Ok::<_, Infallible>(document))
            });
        new.file.pipeline().process_all(documents, |(file, line, id, old), Ok(fate)| {
            let endings = [old, new.ending(fate)];
            batch.totals.iter_mut().zip(&endings).for_each(|(totals, it)| totals.count(it));
            let found = Comparison::of(&endings, &self.stages, &self.versions);
            if !found.is_empty() {
                batch.changed.push(Changed { file, line, id, found });
            }
        });
        batch
    }
}

fn next_batch(documents: &mut Documents, most: usize) -> Result<Vec<Read>, RunError> {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while records.len() < most
        && bytes < BATCH_BYTES
        && let Some(read) = documents.next().transpose()?
    {
        bytes += match &read.document {
            // A file may give any amount of text.
            Ok(document) if !document.attachments().is_empty() => BATCH_BYTES,
            Ok(document) => document.as_str().len(),
            Err(cause) => cause.len(),
        };
        records.push(read);
    }
    Ok(records)
}
