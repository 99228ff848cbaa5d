//! A document's fate as a run counts it, for comparing with another.

use std::fmt;

use crate::{Document, Edits, Fate, Processed};

pub(crate) enum Ending {
    Delivered(Processed),
    /// At least one is kept.
    Children {
        kept: Vec<Processed>,
        discarded_by: Vec<String>,
    },
    /// The stage is empty if there were no children at all.
    Discarded {
        stage: String,
    },
    Rejected {
        stage: String,
        cause: String,
    },
}

impl Ending {
    pub fn of(fate: Fate) -> Self {
        let children = match fate {
            Fate::Kept(processed) => return Self::Delivered(processed),
            Fate::Discarded { stage } => return Self::Discarded { stage },
            Fate::Rejected { stage, cause } => return Self::Rejected { stage, cause },
            Fate::Split(children) => children,
        };
        let (count, mut kept, mut discarded_by) = (children.len(), Vec::new(), Vec::new());
        for (child, number) in children.into_iter().zip(1..) {
            match child {
                Fate::Kept(processed) => kept.push(processed),
                Fate::Discarded { stage } => discarded_by.push(stage),
                Fate::Rejected { stage, cause } => {
                    let cause = format!("child {number} of {count}: {cause}");
                    return Self::Rejected { stage, cause };
                }
                Fate::Split(_) => {}
            }
        }
        match kept.is_empty() {
            true => Self::Discarded { stage: discarded_by.pop().unwrap_or_default() },
            false => Self::Children { kept, discarded_by },
        }
    }

    pub fn children_in_words(count: u64) -> String {
        format!("delivered as {count} {}", if count == 1 { "child" } else { "children" })
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivered(_) => f.write_str("delivered"),
            Self::Children { kept, .. } => f.write_str(&Self::children_in_words(kept.len() as u64)),
            Self::Discarded { stage } if stage.is_empty() => f.write_str("discarded"),
            Self::Discarded { stage } => write!(f, "discarded by `{stage}`"),
            Self::Rejected { stage, cause } => write!(f, "rejected by `{stage}`: {cause}"),
        }
    }
}

/// The result of each stage that changed the document or what it is a child of, in order.
pub(crate) fn history(processed: &Processed) -> Vec<&Edits> {
    let parents = std::iter::successors(processed.original().parent(), |it| it.document().parent());
    let inherited = parents.flat_map(|parent| parent.edits().rev());
    let mut history = Vec::from_iter(processed.edits().rev().chain(inherited));
    history.reverse();
    history
}

/// The document as an output gets it.
pub(crate) fn written(processed: &Processed) -> Vec<u8> {
    let mut line = Vec::with_capacity(processed.original().as_str().len() + 256);
    processed.write(&mut line);
    line
}

/// Stages can nest a document deeper than one may be read.
pub(crate) fn reread(line: &[u8]) -> Result<Document, String> {
    Document::parse(line).map_err(|why| format!("the result cannot be compared: {why}"))
}
