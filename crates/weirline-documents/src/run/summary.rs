//! What a run did, in numbers that add up.

use std::fmt;
use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::Duration;

use crate::StageCounts;

/// How many documents met each fate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Accepted by every output.
    pub delivered: u64,
    /// Dropped on purpose by a stage, or taken by the `when` of no output.
    pub discarded: u64,
    /// Kept in the rejects file.
    pub rejected: u64,
    /// Children that were delivered. The counts above are of the documents that were read, of which
    /// a parent is delivered if any of its children is.
    pub children_delivered: u64,
    /// Children that a stage dropped on purpose.
    pub children_discarded: u64,
    /// Children of rejected parents.
    pub children_rejected: u64,
    /// How often a document was sent to an output again after a wait. It is no fate.
    pub retries: u64,
}

impl Counts {
    /// All documents, whatever their fate.
    pub fn read(&self) -> u64 {
        self.delivered + self.discarded + self.rejected
    }

    /// All children, whatever their fate. One that was split again counts as its own children.
    pub fn children(&self) -> u64 {
        self.children_delivered + self.children_discarded + self.children_rejected
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.delivered += other.delivered;
        self.discarded += other.discarded;
        self.rejected += other.rejected;
        self.children_delivered += other.children_delivered;
        self.children_discarded += other.children_discarded;
        self.children_rejected += other.children_rejected;
        self.retries += other.retries;
    }
}

/// What a run with a state file did beside running the files that had changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StateCounts {
    /// Files that were not read, as they were done and unchanged.
    pub skipped: u64,
    /// Files whose documents were deleted, as they have vanished or are now discarded.
    pub deleted: u64,
}

/// The account of a finished run. `Display` gives it as text for a person.
#[derive(Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The pipeline's name.
    pub name: String,
    /// The documents' fates.
    pub counts: Counts,
    /// The files that a state file spared or deleted, if there was one.
    pub state: Option<StateCounts>,
    /// What each stage did.
    pub stages: Vec<StageCounts>,
    /// The rejects file, if any document was rejected.
    pub rejects: Option<PathBuf>,
    /// That file as a message may name it, without values from the environment.
    pub rejects_name: Option<String>,
    /// The place and cause of the first reject.
    pub first_reject: Option<String>,
    /// How long the run took.
    pub elapsed: Duration,
}

impl Summary {
    /// The line that adds up the documents' fates, and one more for any children.
    pub fn totals(&self) -> String {
        let (name, counts, seconds) = (&self.name, self.counts, self.elapsed.as_secs_f64());
        let sum = |delivered, discarded, rejected| {
            format!("{delivered} delivered + {discarded} discarded + {rejected} rejected")
        };
        let read = sum(counts.delivered, counts.discarded, counts.rejected);
        let mut totals = format!("{name}: {} read = {read}, in {seconds:.2} s", counts.read());
        if counts.children() > 0 {
            let made =
                sum(counts.children_delivered, counts.children_discarded, counts.children_rejected);
            totals += &format!("\n{name}: {} children = {made}", counts.children());
        }
        if let Some(StateCounts { skipped, deleted }) = self.state {
            totals +=
                &format!("\n{name}: files: {skipped} skipped as unchanged, {deleted} deleted");
        }
        if counts.retries > 0 {
            let noun = if counts.retries == 1 { "retry" } else { "retries" };
            totals += &format!("\n{name}: {} {noun} of a document at an output", counts.retries);
        }
        totals
    }

    /// A line for each stage.
    pub fn stage_lines(&self) -> impl Iterator<Item = String> {
        let width = self.stages.iter().map(|stage| stage.id.chars().count()).max().unwrap_or(0);
        self.stages.iter().map(move |stage| {
            let details = [
                (stage.changed, "changed"),
                (stage.missing, "left alone (`from` missing)"),
                (stage.discarded, "discarded"),
                (stage.failed, "failed"),
                (stage.skipped, "failed and went on"),
            ];
            let details = details.into_iter().filter(|(count, _)| *count > 0);
            let details = String::from_iter(details.map(|(n, what)| format!(", {n} {what}")));
            format!("  {:width$}  ran on {}{details}", stage.id, stage.ran)
        })
    }

    /// The lines that name the first reject and the rejects file, if there are any.
    pub fn reject_lines(&self) -> impl Iterator<Item = String> {
        let first = self.first_reject.iter().map(|first| format!("first reject: {first}"));
        first.chain(self.rejects_name.iter().map(|name| format!("rejects are in {name}")))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.totals())?;
        self.stage_lines().chain(self.reject_lines()).try_for_each(|line| write!(f, "\n{line}"))
    }
}
