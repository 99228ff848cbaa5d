//! A journal that is put away while its document waits for workers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::text::Text;
use super::{Journal, Pages};
use crate::file::Secrets;
use crate::past::Change;
use crate::{Edit, Value};

const WAITING: &str = "waiting";

/// A journal and those of its children. Its fields are part of the store's format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    text: String,
    fate: String,
    children: Vec<Snapshot>,
}

impl Journal {
    /// Marks it as that of a part.
    pub fn wait(&self) {
        self.pages().fate = WAITING;
    }

    pub fn snapshot(&self) -> Snapshot {
        let pages = self.pages();
        let children = pages.children.iter().map(|child| child.snapshot()).collect();
        Snapshot { text: pages.text.clone(), fate: pages.fate.to_owned(), children }
    }

    /// Also gives those that wait, in order. Their next stage is said to have taken `waited`.
    pub fn restore(snapshot: &Snapshot, waited: Duration) -> (Arc<Self>, Vec<Arc<Self>>) {
        let (now, mut waiting) = (Instant::now(), Vec::new());
        (Self::restored(snapshot, now.checked_sub(waited).unwrap_or(now), &mut waiting), waiting)
    }

    fn restored(snapshot: &Snapshot, since: Instant, waiting: &mut Vec<Arc<Self>>) -> Arc<Self> {
        let fates = [WAITING, "split", "discarded", "rejected"];
        let fate = fates.into_iter().find(|fate| *fate == snapshot.fate).unwrap_or("kept");
        let children =
            snapshot.children.iter().map(|it| Self::restored(it, since, waiting)).collect();
        let mut text = String::with_capacity(snapshot.text.len() + 500);
        text.push_str(&snapshot.text);
        let pages = Pages { fate, children, part: waiting.len(), ..Pages::new(text, since) };
        let journal = Arc::new(Self(Mutex::new(pages)));
        if fate == WAITING {
            waiting.push(Arc::clone(&journal));
        }
        journal
    }

    /// The position, among the parts at the last station, of its document or of that one's ancestor.
    pub fn part(&self) -> usize {
        self.pages().part
    }

    /// Whether the `when` of the stage at `position` did not hold on this leg.
    pub fn has_skipped(&self, position: usize) -> bool {
        self.pages().skipped.contains(&(position as u32))
    }

    /// Gives what a worker saved an entry of its own.
    pub fn saved(&self, worker: &str, change: &Change, secrets: &Secrets) {
        let edits =
            change.edits().map(|(field, value)| Edit::new(field, value.map(Value::into_owned)));
        let outcome = if change.is_empty() { "unchanged" } else { "changed" };
        let mut pages = self.pages();
        let mut out = Text::new(&mut pages.text, secrets);
        out.next().raw("{\"stage\":").text(worker);
        out.reads(",\"reads\":[", &Vec::from_iter(change.reads()));
        out.edits(&Vec::from_iter(edits), |_| None);
        out.raw(",\"outcome\":\"").raw(outcome).raw("\",\"ns\":0}");
    }

    /// Like [`write_line`](Self::write_line), for a document that has no fate yet.
    pub fn write_waiting_line(&self, place: (&str, u64), text: &mut String) {
        let none = Secrets::default();
        let mut out = Text::new(text, &none);
        Self::start_line(Some(self), place, &mut out);
        out.raw(",\"fate\":\"").raw(self.pages().fate).raw("\"}\n");
    }
}
