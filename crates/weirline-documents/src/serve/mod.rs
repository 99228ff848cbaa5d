//! What a server needs to run a pipeline file, whatever it stores documents in.
//!
//! A document's way is cut into legs at each *station*: a `remote` or `pool` stage. A leg runs in
//! memory, through the driver and the outputs of [`run`](crate::run). At a station the document
//! becomes a [`Checkpoint`] and one [`Part`] for itself or for each child, which workers edit.

mod deletes;
mod graph;
mod ledger;
mod leg;
mod part;
mod queue;
mod record;
mod runner;
mod station;

use self::graph::Graph;
pub use self::part::Part;
pub use self::queue::{End, Load, Passage, Queue, Stop};
pub use self::record::{Checkpoint, File, Record};
pub use self::runner::Runner;
pub use self::station::{Patience, Station, WorkerSettings};
use crate::file::{Loaded, Outline, Source};
use crate::lineage::Journal;
pub use crate::past::{Answer, Change};
use crate::run::{OutputSpec, Routes};
use crate::trace::Trace;
use crate::{Action, Document, Fate, FieldPath, LoadError, PipelineFile, Registry, View, Warning};

/// One version of a pipeline file, checked and ready to be served.
pub struct Served {
    file: PipelineFile,
    outputs: Vec<OutputSpec>,
    routes: Routes,
    stations: Vec<Station>,
    warnings: Vec<Warning>,
    graph: Graph,
    /// Where a file is told of a delete, unless there is an `action_field`.
    delete_field: FieldPath,
}

impl Served {
    /// Reads `text`, without its `inputs` and `tests`. Errors name `origin` as its file.
    ///
    /// # Errors
    /// At the first mistake.
    pub fn parse(text: &str, origin: &str, registry: &Registry) -> Result<Self, LoadError> {
        let Loaded { file, stations, sequence_field, warnings, outlines: [steps, mut sinks] } =
            Loaded::parse(text, origin, registry)?;
        let stages = file.pipeline().stage_kinds().count();
        // A last station may be the output itself, as Hydra's output stages are.
        let outputs = match file.outputs() {
            [] if stations.last().is_some_and(|last| last.position + 1 == stages) => Vec::new(),
            [] => vec![OutputSpec::standard()],
            listed => listed.to_vec(),
        };
        let routes = Routes::new(&file, &outputs).stamping(sequence_field);
        let unlisted = outputs.iter().skip(sinks.len());
        sinks.extend(unlisted.map(|output| Outline::of_output(output, None, &file)));
        let (graph, delete_field) = (Graph::new(steps, sinks), FieldPath::key("_action"));
        Ok(Self { file, outputs, routes, stations, warnings, graph, delete_field })
    }

    /// Whether `text` seems to have a `jetstream` among the `inputs` that a server leaves out.
    pub fn leaves_out_a_stream(text: &str, registry: &Registry) -> bool {
        let source = Source::new(text, "inputs.yaml");
        let inputs = || source.load(&["stages", "outputs", "tests"], registry, |stage, _| stage);
        #[cfg(feature = "nats")]
        let is_stream = |input: &crate::run::InputSpec| input.stream().is_some();
        #[cfg(not(feature = "nats"))]
        let is_stream = |_: &crate::run::InputSpec| false;
        // It does not load without the variables that only its inputs use.
        text.contains("jetstream") && inputs().map_or(true, |it| it.inputs().iter().any(is_stream))
    }

    /// How many documents to handle together, if `usual` do where stages are quick. Where they wait
    /// for services, a few spread the work and show progress.
    pub fn at_a_time(&self, usual: usize) -> usize {
        if self.file.pipeline().calls_out() { 64 } else { usual }
    }

    /// The file.
    pub fn file(&self) -> &PipelineFile {
        &self.file
    }

    /// The field that holds a document's id.
    pub fn id_field(&self) -> &FieldPath {
        &self.file.pipeline().ids().id
    }

    /// Its `remote` and `pool` stages, in order.
    pub fn stations(&self) -> &[Station] {
        &self.stations
    }

    /// What is allowed in it, but surely a mistake.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Whether it sends documents to the same places as `other`.
    pub fn has_outputs_of(&self, other: &Self) -> bool {
        self.outputs.iter().map(OutputSpec::place).eq(other.outputs.iter().map(OutputSpec::place))
    }

    /// Checks a line that is sent with this action, and gives its id, if it has one, and its text.
    ///
    /// # Errors
    /// If it is no document, or a delete that could never name what to delete.
    pub fn identify(
        &self,
        line: &[u8],
        action: Action,
    ) -> Result<(Option<String>, String), String> {
        let document = Document::parse(line).map_err(|error| error.to_string())?;
        let (pipeline, view) = (self.file.pipeline(), View::new(&document, &[]));
        let id = pipeline.ids().own_id(&view);
        if id.is_none() && action == Action::Delete && !pipeline.may_set_id() {
            return Err(pipeline.ids().delete_without_id());
        }
        Ok((id, document.into_text()))
    }

    /// What the stages did to a document, from the lineage of its [`Passage`].
    ///
    /// # Errors
    /// If children nest deeper than a trace can show.
    pub fn trace(&self, record: &Record, lineage: &str) -> Result<Trace, String> {
        Trace::from_line(lineage, Some(&record.body), self.file.pipeline())
    }

    /// What the stages and the workers have done so far to a document that waits at a station.
    ///
    /// # Errors
    /// As [`trace`](Self::trace).
    pub fn trace_waiting(
        &self,
        (sequence, record): (i64, &Record),
        checkpoint: &Checkpoint,
        parts: &[Part],
    ) -> Result<Trace, String> {
        let (journal, _) = self.reopen(checkpoint, parts, None);
        let mut lineage = String::new();
        journal.write_waiting_line(self.place(sequence), &mut lineage);
        self.trace(record, &lineage)
    }

    /// The trace of a document that has passed no stage, for the reason `cause`.
    ///
    /// # Errors
    /// As [`trace`](Self::trace).
    pub fn trace_unstarted(
        &self,
        (sequence, record): (i64, &Record),
        cause: &str,
    ) -> Result<Trace, String> {
        self.trace(record, &self.lineage(None, sequence, Err(cause)))
    }

    /// Runs the local stages on `line`, passing over the stations and touching no output.
    ///
    /// # Errors
    /// If it is no document.
    ///
    /// # Panics
    /// As [`DocumentPipeline::process`](crate::DocumentPipeline::process).
    pub fn trial(&self, line: &str) -> Result<Trace, String> {
        let (id, body) = self.identify(line.as_bytes(), Action::Add)?;
        let record = Record::new(id, || "trial".into(), Some(Action::Add), body, 0);
        let mut passage = [Passage::new(0, record, None)];
        let files = queue::TrialFiles::default();
        loop {
            self.advance(&mut passage, &files.reader(), 0, |_, _, _, _| End::Delivered);
            match std::mem::replace(&mut passage[0].end, End::Unstarted) {
                End::Waits(mut stop) => {
                    stop.parts.iter_mut().for_each(Part::pass_over);
                    files.add(stop.files);
                    passage[0].resumes = Some((stop.checkpoint, stop.parts));
                }
                _ => return self.trace(&passage[0].record, &passage[0].lineage),
            }
        }
    }

    fn place(&self, sequence: i64) -> (&str, u64) {
        (self.file.name(), sequence.unsigned_abs())
    }

    fn lineage(
        &self,
        journal: Option<&Journal>,
        sequence: i64,
        fate: Result<&Fate, &str>,
    ) -> String {
        let mut line = String::with_capacity(1200);
        Journal::write_line(journal, self.place(sequence), fate, &mut line);
        line
    }
}
