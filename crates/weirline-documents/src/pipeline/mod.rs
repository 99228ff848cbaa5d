//! Runs stages on a document, each as a step of the engine.

mod action;
mod children;
mod counts;
mod journal;
mod step;
mod sums;

use std::collections::BTreeMap;
use std::fmt;
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};

use futures_util::stream::{self, StreamExt};
use smallvec::SmallVec;
use tokio::runtime::Runtime;
use weirline::{Output, Pipeline};

use self::children::Children;
pub use self::children::Parent;
pub(crate) use self::children::{Brood, IdFields};
pub use self::counts::StageCounts;
pub(crate) use self::step::StageSpec;
use self::step::{Discarded, Placed, document};
use crate::file::Secrets;
use crate::registry::Run;
use crate::write::write_document;
use crate::{Document, Edits, View};

/// How many documents a thread takes at a time, without async stages.
const GROUP: usize = 32;

/// The stages of a pipeline file, ready to run on any number of threads.
pub struct DocumentPipeline {
    /// A segment is all stages from some position on. One starts at the first stage, and one after
    /// each stage that fans out, for its children. A document that is not split stays in its own.
    whole: Segment,
    for_children: BTreeMap<usize, Segment>,
    /// Under a server, segments end before a station, and one starts at each.
    from_stations: BTreeMap<usize, Segment>,
    stages: Vec<Arc<Placed>>,
    ids: IdFields,
    /// Of all stages, since one may quote a field that another set.
    secrets: Arc<Secrets>,
    /// With async stages, what drives them and how many documents a thread has under way.
    waiting: Option<(&'static Runtime, usize)>,
}

struct Segment {
    engine: Pipeline<Document>,
    /// No station follows it.
    is_last: bool,
}

/// What became of a document.
#[derive(Debug)]
pub enum Fate {
    /// It passed every stage.
    Kept(Processed),
    /// A stage dropped it on purpose.
    Discarded {
        /// The id of that stage.
        stage: String,
    },
    /// A stage failed on it.
    Rejected {
        /// The id of that stage.
        stage: String,
        /// What went wrong, and what to try.
        cause: String,
    },
    /// A stage made children of it. These are their fates in order; a child that was split again
    /// is there as its own children. If one was rejected, none is to be delivered.
    Split(Vec<Fate>),
}

/// A document that passed every stage.
#[derive(Clone)]
pub struct Processed(Output);

impl Processed {
    /// Appends the document as one line of JSON, without a line break.
    pub fn write(&self, out: &mut Vec<u8>) {
        write_document(self.original(), self.edits(), Edits::edits, out);
    }

    /// Shows `look` the document with all its edits.
    #[inline]
    pub fn with_view<T>(&self, look: impl FnOnce(View<'_>) -> T) -> T {
        let mut layers = SmallVec::<[&Edits; 32]>::new();
        self.edits().for_each(|edits| layers.push(edits));
        look(View::new(self.original(), &layers))
    }

    /// The document as it entered its first stage. A child's leads on to its parent.
    #[inline]
    pub fn original(&self) -> &Document {
        document(self.0.input())
    }

    /// The result of each stage that changed the document, in order.
    #[inline]
    pub fn edits(&self) -> impl DoubleEndedIterator<Item = &Edits> {
        self.0.results().all()
    }
}

impl fmt::Debug for Processed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.edits()).finish()
    }
}

/// Children, with the segment that they go on in.
type Litter<'a> = (&'a Segment, Vec<Document>);

impl DocumentPipeline {
    pub(crate) fn new(name: &str, stages: Vec<StageSpec>, ids: &IdFields) -> Result<Self, String> {
        let mut secrets = Secrets::default();
        stages.iter().for_each(|stage| secrets.extend(&stage.secrets));
        let (stages, secrets) = (stages.into_iter().enumerate(), Arc::new(secrets));
        let stages = Vec::from_iter(
            stages.map(|(at, stage)| Placed::new(stage, at, ids.clone(), secrets.clone())),
        );
        let stations = |from| (from..stages.len()).filter(|&at| stages[at].spec.is_station);
        let segment = |from: usize, next: Option<usize>| {
            let own = stages[from..next.unwrap_or(stages.len())].iter();
            let builder = Pipeline::<Document>::builder(name);
            let builder = own.fold(builder, |builder, stage| builder.step(stage.step()));
            let engine = builder.build().map_err(|error| error.to_string())?;
            Ok::<_, String>(Segment { engine, is_last: next.is_none() })
        };
        let fanning = (0..stages.len()).filter(|&at| stages[at].spec.needs.fans_out);
        let for_children = fanning
            .map(|at| Ok((at, segment(at + 1, stations(at).next())?)))
            .collect::<Result<_, String>>()?;
        let from_stations = stations(0).map(|at| Ok((at, segment(at, stations(at + 1).next())?)));
        let from_stations = from_stations.collect::<Result<_, String>>()?;
        let whole = segment(0, stations(0).next())?;

        let asynchronous = stages.iter().filter(|stage| matches!(stage.spec.run, Run::Async(_)));
        let calls = asynchronous.map(|stage| stage.spec.needs.concurrency.unwrap_or(16)).max();
        // More than may call at once, so that one slow document does not idle the rest.
        let waiting = calls
            .map(|calls| Ok::<_, String>((runtime()?, calls.saturating_mul(4))))
            .transpose()?;

        Ok(Self { whole, for_children, from_stations, stages, ids: ids.clone(), secrets, waiting })
    }

    /// Runs the stages on one document.
    ///
    /// # Panics
    /// If a stage is async and this thread runs async tasks; use [`Self::process_async`] there.
    #[inline]
    pub fn process(&self, document: Document) -> Fate {
        match self.waiting {
            None => self.process_in(self.first_segment(&document), self.ids.with_action(document)),
            Some((runtime, _)) => runtime.block_on(self.process_async(document)),
        }
    }

    /// Runs the stages on one document, inside a Tokio runtime.
    pub async fn process_async(&self, document: Document) -> Fate {
        self.process_async_in(self.first_segment(&document), self.ids.with_action(document)).await
    }

    /// Gives `settle` the fate of each document in order, or the reason why there is no document.
    /// With async stages, many are under way at once.
    #[inline]
    pub(crate) fn process_all<T, E>(
        &self,
        documents: impl Iterator<Item = (T, Result<Document, E>)>,
        mut settle: impl FnMut(T, Result<Fate, E>),
    ) {
        let Some((runtime, at_once)) = self.waiting else {
            return self.process_in_groups(documents, settle);
        };
        let fates = stream::iter(documents).map(|(key, read)| async move {
            match read {
                Ok(document) => (key, Ok(self.process_async(document).await)),
                Err(error) => (key, Err(error)),
            }
        });
        runtime.block_on(async {
            let mut fates = pin!(fates.buffered(at_once));
            while let Some((key, fate)) = fates.next().await {
                settle(key, fate);
            }
        });
    }

    /// Reads a few documents, runs them all, and then settles them all. The processor is faster
    /// when it stays in one part of the code for a while.
    #[inline]
    fn process_in_groups<T, E>(
        &self,
        mut documents: impl Iterator<Item = (T, Result<Document, E>)>,
        mut settle: impl FnMut(T, Result<Fate, E>),
    ) {
        // Children and attached files can be far larger than the document that they came of.
        let most = if self.fans_out() || self.may_read_files() { 1 } else { GROUP };
        let (mut group, mut fates) = (Vec::with_capacity(most), Vec::with_capacity(most));
        loop {
            for (key, read) in documents.by_ref().take(most) {
                // Its journal would count the wait as the time of its first stage.
                let is_timed = read.as_ref().is_ok_and(|it| it.journal().is_some());
                group.push((key, read));
                if is_timed {
                    break;
                }
            }
            if group.is_empty() {
                return;
            }
            fates.extend(group.drain(..).map(|(key, read)| (key, read.map(|it| self.process(it)))));
            fates.drain(..).for_each(|(key, fate)| settle(key, fate));
        }
    }

    /// Like [`Self::process_all`], and also gives the id of a document that was split, which its
    /// fate does not tell if no child is kept.
    pub(crate) fn process_families<T, E>(
        &self,
        documents: impl Iterator<Item = (T, Result<Document, E>)>,
        mut settle: impl FnMut(T, Result<Fate, E>, Option<String>),
    ) {
        let watched = documents.map(|(key, read)| match self.fans_out() {
            false => ((key, None), read),
            true => {
                let id = Arc::new(OnceLock::new());
                ((key, Some(Arc::clone(&id))), read.map(|it| it.telling_id_at_split(id)))
            }
        });
        self.process_all(watched, |(key, id), fate| {
            settle(key, fate, id.and_then(|id| id.get().cloned()));
        });
    }

    pub(crate) fn fans_out(&self) -> bool {
        !self.for_children.is_empty()
    }

    /// A stage that reads or attaches files says that it blocks.
    pub(crate) fn may_read_files(&self) -> bool {
        self.stages.iter().any(|stage| stage.spec.needs.blocks)
    }

    /// Whether a document may leave with another id than it came with.
    pub(crate) fn may_set_id(&self) -> bool {
        self.stages.iter().any(|stage| stage.spec.may_set_id)
    }

    /// Whether the `when` of the stage at `position` holds.
    pub(crate) fn wants(&self, position: usize, view: &View<'_>) -> bool {
        self.stages[position].spec.when.as_ref().is_none_or(|when| when.holds(view))
    }

    #[inline]
    fn first_segment(&self, document: &Document) -> &Segment {
        let station = document.past().and_then(|past| self.from_stations.get(&past.station?));
        station.unwrap_or(&self.whole)
    }

    pub(crate) fn ids(&self) -> &IdFields {
        &self.ids
    }

    #[inline]
    fn process_in(&self, segment: &Segment, document: Document) -> Fate {
        self.fate(segment, segment.engine.run(document)).unwrap_or_else(|(segment, children)| {
            Fate::of_children(
                children
                    .into_iter()
                    .map(journal::at_its_turn)
                    .map(|child| self.process_in(segment, child)),
            )
        })
    }

    fn process_async_in<'a>(
        &'a self,
        segment: &'a Segment,
        document: Document,
    ) -> Pin<Box<dyn Future<Output = Fate> + Send + 'a>> {
        Box::pin(async move {
            let (segment, children) =
                match self.fate(segment, segment.engine.run_async(document).await) {
                    Ok(fate) => return fate,
                    Err(litter) => litter,
                };
            let fates = stream::iter(children)
                .map(journal::at_its_turn)
                .map(|child| self.process_async_in(segment, child));
            let at_once = self.waiting.map_or(1, |(_, at_once)| at_once);
            Fate::of_children(fates.buffered(at_once).collect::<Vec<_>>().await)
        })
    }

    /// What a run of a segment came to, unless that is children who have yet to go on.
    #[inline]
    fn fate(&self, segment: &Segment, run: weirline::Result<Output>) -> Result<Fate, Litter<'_>> {
        let rejected = |stage: &str, cause: &str| Fate::Rejected {
            stage: stage.to_owned(),
            cause: self.secrets.redact(cause),
        };
        let processed = match run {
            Ok(output) => Processed(output),
            Err(error) => {
                return Ok(rejected(error.component().unwrap_or_default(), &error.cause()));
            }
        };
        if let Some(Discarded(stage)) = processed.0.get() {
            return Ok(Fate::Discarded { stage: stage.clone() });
        }
        let children = (!self.for_children.is_empty()).then(|| processed.0.get::<Children>());
        let Some(children) = children.flatten() else {
            if self.ids.action.is_some()
                && segment.is_last
                && let Err(cause) = processed.with_view(|view| self.ids.action_of(&view))
            {
                self.note_rejection(&processed, None, &cause);
                return Ok(rejected("action_field", &cause));
            }
            return Ok(Fate::Kept(processed));
        };
        match children.documents(&processed) {
            Ok(mut documents) => {
                self.observe_children(&processed, children, &mut documents);
                Err((&self.for_children[&children.stage], documents))
            }
            Err(cause) => {
                self.note_rejection(&processed, Some(children.stage), &cause);
                Ok(rejected(&self.stages[children.stage].spec.id, &cause))
            }
        }
    }

    fn segments(&self) -> impl Iterator<Item = &Pipeline<Document>> {
        let later = self.for_children.values().chain(self.from_stations.values());
        [&self.whole].into_iter().chain(later).map(|segment| &segment.engine)
    }

    /// Times each stage from now on, which costs a reading of the clock for each.
    pub fn start_timing(&self) {
        self.segments().for_each(|segment| segment.start_timing());
    }

    /// The counts so far of each stage, in order.
    pub fn stage_counts(&self) -> Vec<StageCounts> {
        let segments = Vec::from_iter(self.segments().map(|segment| segment.describe()));
        let counts = self.stages.iter().map(|stage| {
            let steps = segments.iter().filter_map(|segment| segment.component(&stage.spec.id));
            StageCounts::of(&stage.spec, steps)
        });
        counts.collect()
    }
}

impl Fate {
    pub(crate) fn of_children(children: impl IntoIterator<Item = Self>) -> Self {
        let mut fates = Vec::new();
        for fate in children {
            match fate {
                Self::Split(mut own) => fates.append(&mut own),
                fate => fates.push(fate),
            }
        }
        Self::Split(fates)
    }
}

/// Drives timers and sockets. The stages themselves run on the threads that process documents.
pub(crate) fn runtime() -> Result<&'static Runtime, String> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start =
        || tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    RUNTIME.get_or_init(start).as_ref().map_err(|error| format!("cannot start a thread: {error}"))
}
