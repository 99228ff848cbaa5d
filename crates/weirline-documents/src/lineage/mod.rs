//! What each stage did to one document, written down while the stages run.
//!
//! A [`Journal`] is JSON text from the start. `run --lineage` copies it to a file, and a
//! [`Trace`](crate::trace::Trace) is read from it, so the two cannot disagree.

mod entry;
mod snapshot;
mod text;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use smallvec::SmallVec;

pub(crate) use self::snapshot::Snapshot;
use self::text::Text;
use crate::file::Secrets;
use crate::lock::lock;
use crate::{Edit, Editor, Edits, Fate, FieldPath, Query, Value, View};

/// Travels with a document whose lineage is wanted.
#[derive(Debug)]
pub(crate) struct Journal(Mutex<Pages>);

#[derive(Debug)]
struct Pages {
    /// The `id`, and the list `stages` without its closing bracket.
    text: String,
    /// The last stage that has an entry, by position, and its attempt.
    latest: Option<(usize, u32)>,
    /// Where that entry starts, and where its outcome does. A retry replaces the one, and a
    /// failure the other.
    entry: usize,
    outcome: usize,
    /// When that stage started and ended.
    started: Instant,
    ended: Instant,
    fate: &'static str,
    children: Vec<Arc<Journal>>,
    /// The positions of the stages whose `when` did not hold, also for its parents.
    skipped: SmallVec<[u32; 4]>,
    /// See [`Journal::part`].
    part: usize,
}

/// The stage that an entry is about.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub id: &'a str,
    pub position: usize,
    pub attempt: u32,
    pub secrets: &'a Secrets,
}

/// How a stage ended, in the words of the lineage file.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub outcome: &'static str,
    /// That of the document, if no stage follows.
    pub fate: &'static str,
}

impl Journal {
    pub fn new(id: Option<Value<'_>>, secrets: &Secrets) -> Self {
        let mut text = String::with_capacity(1000);
        let mut out = Text::new(&mut text, secrets);
        out.raw("\"id\":").value(id.as_ref().map_or("null", Value::json)).raw(",\"stages\":[");
        Self(Mutex::new(Pages::new(text, Instant::now())))
    }

    /// A child waits for its turn, which is no time of its first stage.
    pub fn restart_clock(&self) {
        self.pages().ended = Instant::now();
    }

    /// The stage's `when` did not hold.
    pub fn skipped(&self, stage: Writer<'_>, when: &Query, document: &View<'_>) {
        let mut pages = self.pages();
        let Some(mut out) = pages.open(stage) else { return };
        out.tests(when, document, false);
        pages.outcome = pages.text.len();
        pages.skipped.push(stage.position as u32);
        pages.close(stage, Ending { outcome: "skipped", fate: "kept" }, None);
    }

    /// The stage's code returned. `end` takes the editor, and says what came of it. `met` is a
    /// `when` to give as its reason.
    pub fn ran<'a, T>(
        &self,
        stage: Writer<'_>,
        editor: Editor<'a>,
        with_edits: bool,
        met: Option<(&Query, View<'_>)>,
        end: impl FnOnce(Editor<'a>) -> (T, Ending),
    ) -> T {
        let mut pages = self.pages();
        let Some(mut out) = pages.open(stage) else { return end(editor).0 };
        if let Some((when, document)) = met {
            out.tests(when, &document, true);
        }
        let made = &editor.made;
        out.reads(",\"reads\":[", made.reads());
        if editor.has_read_files() {
            out.files(",\"files\":[", &editor.attachments());
        }
        if with_edits {
            let sections = editor.sections();
            out.edits(made.edits(), |at| {
                // Each section is the number of edits and of reads before it.
                let next = sections.partition_point(|&(edits, _)| edits <= at);
                let from = next.checked_sub(1).map_or(0, |own| sections[own].1);
                let to = sections.get(next).map_or(made.reads().len(), |&(_, reads)| reads);
                (!sections.is_empty()).then(|| &made.reads()[from..to])
            });
            out.files(",\"attached\":[", made.attached());
        }
        pages.outcome = pages.text.len();
        let (result, ending) = end(editor);
        pages.close(stage, ending, None);
        result
    }

    /// The stage failed for good. What its last attempt read and edited stays, if that returned.
    pub fn failed(&self, stage: Writer<'_>, cause: &str, fate: &'static str) {
        let mut pages = self.pages();
        match pages.latest {
            Some((position, attempt)) if position == stage.position && attempt >= stage.attempt => {
                let outcome = pages.outcome;
                pages.text.truncate(outcome);
                pages.ended = Instant::now();
            }
            _ => {
                pages.open(stage);
                pages.outcome = pages.text.len();
            }
        }
        pages.children.clear();
        pages.close(stage, Ending { outcome: "failed", fate }, Some(cause));
        pages.latest = Some((stage.position, u32::MAX));
    }

    /// The journal of a child, which starts with its own edits. The last `ids` give it its ids.
    pub fn child(
        &self,
        stage: Writer<'_>,
        id: Option<Value<'_>>,
        (made, shared): (&Edits, usize),
        (id_field, ids): (&FieldPath, usize),
    ) -> Arc<Self> {
        let child = Arc::new(Self::new(id, stage.secrets));
        let mut pages = child.pages();
        if let Some(mut out) = pages.open(stage) {
            let own: &[Edit] = &made.edits()[shared..];
            // The last read is that of the id.
            let reads = made.reads().split_last().map_or(&[][..], |(_, reads)| reads);
            out.reads(",\"reads\":[", reads);
            out.edits(own, |at| (at + ids >= own.len()).then_some(std::slice::from_ref(id_field)));
            out.files(",\"attached\":[", made.attached());
            out.raw(",\"outcome\":\"made\",\"ns\":0}");
        }
        let mut own = self.pages();
        (pages.skipped, pages.part) = (own.skipped.clone(), own.part);
        drop(pages);
        own.children.push(Arc::clone(&child));
        child
    }

    /// Appends the line of a lineage file for a record. One that is no document has no journal.
    pub fn write_line(
        journal: Option<&Self>,
        place: (&str, u64),
        fate: Result<&Fate, &str>,
        text: &mut String,
    ) {
        // The name and the causes come without secrets.
        let none = Secrets::default();
        let mut out = Text::new(text, &none);
        Self::start_line(journal, place, &mut out);
        let is_rejected = |child: &&Fate| matches!(child, Fate::Rejected { .. });
        let fate = fate.map(|fate| match fate {
            Fate::Split(children) => children.iter().find(is_rejected).unwrap_or(fate),
            _ => fate,
        });
        match fate {
            Ok(Fate::Kept(_)) => out.raw(",\"fate\":\"kept\""),
            Ok(Fate::Split(_)) => out.raw(",\"fate\":\"split\""),
            Ok(Fate::Discarded { .. }) => out.raw(",\"fate\":\"discarded\""),
            Ok(Fate::Rejected { cause, .. }) => {
                out.raw(",\"fate\":\"rejected\",\"cause\":").text(cause)
            }
            Err(cause) => out.raw(",\"fate\":\"rejected\",\"cause\":").text(cause),
        };
        out.raw("}\n");
    }

    fn start_line(journal: Option<&Self>, (file, line): (&str, u64), out: &mut Text<'_>) {
        out.raw("{\"file\":").text(file).raw(",\"line\":").number(line).raw(",");
        match journal {
            Some(journal) => journal.pages().write(out),
            None => _ = out.raw("\"id\":null,\"stages\":[]"),
        }
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        lock(&self.0)
    }
}

impl Pages {
    fn new(text: String, now: Instant) -> Self {
        let (children, skipped) = Default::default();
        let (started, ended, fate) = (now, now, "kept");
        Self {
            text,
            latest: None,
            entry: 0,
            outcome: 0,
            started,
            ended,
            fate,
            children,
            skipped,
            part: 0,
        }
    }

    /// Starts an entry, unless it is of an attempt that was given up at its timeout.
    fn open<'a>(&'a mut self, stage: Writer<'a>) -> Option<Text<'a>> {
        let call = (stage.position, stage.attempt);
        match self.latest {
            Some(latest) if latest > call => return None,
            Some((position, _)) if position == stage.position => self.text.truncate(self.entry),
            _ => (self.entry, self.started) = (self.text.len(), self.ended),
        }
        (self.latest, self.ended) = (Some(call), Instant::now());
        let mut out = Text::new(&mut self.text, stage.secrets);
        out.next().raw("{\"stage\":").name(stage.id);
        Some(out)
    }

    fn close(&mut self, stage: Writer<'_>, ending: Ending, cause: Option<&str>) {
        let mut out = Text::new(&mut self.text, stage.secrets);
        out.raw(",\"outcome\":\"").raw(ending.outcome).raw("\"");
        if let Some(cause) = cause {
            out.raw(",\"cause\":").name(&stage.secrets.redact(cause));
        }
        if stage.attempt > 1 {
            out.raw(",\"attempts\":").number(stage.attempt.into());
        }
        out.raw(",\"ns\":").number((self.ended - self.started).as_nanos() as u64).raw("}");
        self.fate = ending.fate;
    }

    fn write(&self, out: &mut Text<'_>) {
        out.raw(&self.text).raw("]");
        if !self.children.is_empty() {
            out.raw(",\"children\":[");
            for child in &self.children {
                let child = child.pages();
                child.write(out.next().raw("{"));
                out.raw(",\"fate\":\"").raw(child.fate).raw("\"}");
            }
            out.raw("]");
        }
    }
}

/// `json` with `${NAME}` in place of each value from the environment.
pub(crate) fn redacted(json: &str, secrets: &Secrets) -> String {
    let mut text = String::new();
    Text::new(&mut text, secrets).value(json);
    text
}
