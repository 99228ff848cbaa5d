//! Which outputs get a document, in a run with a `when` on one of them or with a service.

mod parcel;

use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use self::parcel::{Parcel, write_edited};
use super::fates::{Fates, Origin};
use super::ledger::{Ending, Entry};
use super::{Counts, OutputSpec};
use crate::delivery::{Change, Fence, Items, Service};
use crate::pipeline::IdFields;
use crate::{Action, Fate, FieldPath, PipelineFile, Query, Value, View};

pub(crate) struct Routes {
    files: Vec<Option<Arc<Query>>>,
    services: Vec<Route>,
    ids: IdFields,
    sequence_field: Option<FieldPath>,
}

struct Route {
    when: Option<Arc<Query>>,
    sweeps: bool,
    reserved: Option<FieldPath>,
}

/// A block's documents, by output.
#[derive(Default)]
pub(crate) struct Routed {
    /// JSON Lines for each file.
    pub files: Vec<Vec<u8>>,
    /// For each service.
    pub services: Vec<Vec<Change>>,
}

/// What [`Routes::route`] did with one source document.
pub(crate) struct Sent {
    /// The id under which services get it or its children.
    pub id: Option<CompactString>,
    /// How many of its documents passed the stages, and how many of those go anywhere.
    pub kept: u64,
    pub taken: u64,
    /// How many services will answer.
    pub awaited: usize,
}

impl Routes {
    pub fn new(file: &PipelineFile, outputs: &[OutputSpec]) -> Self {
        let route = |service: &Arc<dyn Service>, when| Route {
            when,
            sweeps: service.is_index() && file.pipeline().fans_out(),
            reserved: service.reserved_id_field().map(FieldPath::key),
        };
        let files = outputs.iter().filter(|it| it.service.is_none()).map(|it| it.when.clone());
        let services =
            outputs.iter().filter_map(|it| Some(route(it.service.as_ref()?, it.when.clone())));
        let ids = file.pipeline().ids().clone();
        Self { files: files.collect(), services: services.collect(), ids, sequence_field: None }
    }

    /// Under a server, tells the outputs what a line cannot: a sequence number, and a delete.
    pub fn stamping(self, sequence_field: Option<String>) -> Self {
        Self { sequence_field: sequence_field.map(|key| FieldPath::key(&key)), ..self }
    }

    /// In place of [`Fates::note`]. `parent` is the id of a document that was split.
    pub(super) fn note(
        &self,
        fates: &mut Fates,
        origin: Origin<'_>,
        fate: Result<Fate, String>,
        parent: Option<String>,
    ) {
        self.make_room(&mut fates.routed);
        let is_rejected = |fate: &Fate| matches!(fate, Fate::Rejected { .. });
        let (passed, children) = match &fate {
            Ok(kept @ Fate::Kept(_)) => (kept, None),
            Ok(split @ Fate::Split(all)) if !all.iter().any(is_rejected) => {
                (split, Some(all.len() as u64))
            }
            other => {
                let is_discarded = matches!(other, Ok(Fate::Discarded { .. }));
                let ending = if is_discarded { Ending::Discarded } else { Ending::Rejected };
                fates.note(&origin, fate);
                return fates.entries.push(Entry::counted(origin, ending));
            }
        };
        let sending = (fates.entries.len() as u64, origin.original.len(), None);
        let entry = match self.route(passed, parent, sending, &mut fates.routed) {
            Ok(Sent { id, taken, awaited, .. }) => {
                let counts = Counts {
                    delivered: u64::from(taken > 0),
                    discarded: u64::from(taken == 0),
                    children_delivered: children.map_or(0, |_| taken),
                    children_discarded: children.map_or(0, |all| all - taken),
                    ..Counts::default()
                };
                Entry::awaiting(origin, id, counts, awaited)
            }
            Err(cause) => {
                fates.counts.children_rejected += children.unwrap_or(0);
                fates.note(&origin, Err(cause));
                Entry::counted(origin, Ending::Rejected)
            }
        };
        fates.entries.push(entry);
    }

    /// Adds a document that passed its stages, or its children, to what each output gets. It comes
    /// with its ticket, the bytes that its sender holds, and under a server its fence.
    pub fn route(
        &self,
        fate: &Fate,
        parent: Option<String>,
        (ticket, held_bytes, fence): (u64, usize, Option<Fence>),
        routed: &mut Routed,
    ) -> Result<Sent, String> {
        self.make_room(routed);
        let (family, is_split) = match fate {
            Fate::Split(children) => (&children[..], true),
            own => (std::slice::from_ref(own), false),
        };
        let lengths = SmallVec::<[usize; 4]>::from_iter(routed.files.iter().map(Vec::len));
        let items = self.services.iter().map(|_| Items::new()).collect();
        let mut parcel = Parcel { id: parent.map(Into::into), fence, items, kept: 0, taken: 0 };
        let packed = family.iter().try_for_each(|fate| match fate {
            Fate::Kept(processed) => self.pack(processed, is_split, &mut parcel, &mut routed.files),
            _ => Ok(()),
        });
        if let Err(cause) = packed {
            routed.files.iter_mut().zip(lengths).for_each(|(file, length)| file.truncate(length));
            return Err(cause);
        }

        let mut awaited = 0;
        for ((route, changes), items) in
            self.services.iter().zip(&mut routed.services).zip(parcel.items)
        {
            // A document that is not split, and not for this output, leaves the output alone.
            if (route.sweeps && is_split) || !items.is_empty() {
                let id = parcel.id.clone().unwrap_or_default();
                changes.push(Change { ticket, id, items, sweeps: route.sweeps, held_bytes, fence });
                awaited += 1;
            }
        }
        Ok(Sent { id: parcel.id, kept: parcel.kept, taken: parcel.taken, awaited })
    }

    /// Deletes, from each service that takes deletes, a document that no input has any more. Gives
    /// how many those are.
    pub(super) fn vanish(&self, id: &str, ticket: u64, routed: &mut Routed) -> usize {
        let mut line = Vec::new();
        let empty = crate::Document::parse(b"{}").expect("it is JSON").with_action(Action::Delete);
        let view = View::new(&empty, &[]);
        write_edited(view, &mut line, |editor| drop(editor.set(&self.ids.id, Value::text(id))));
        self.make_room(routed);
        let mut awaited = 0;
        for (route, changes) in self.services.iter().zip(&mut routed.services) {
            if takes(route.when.as_deref(), &view) {
                changes.push(Change::delete(ticket, id, line.clone(), route.sweeps));
                awaited += 1;
            }
        }
        awaited
    }

    fn make_room(&self, routed: &mut Routed) {
        routed.files.resize_with(self.files.len(), Vec::new);
        routed.services.resize_with(self.services.len(), Vec::new);
    }
}

/// A delete carries few fields, so only a `when` that names the action can keep it out.
pub(crate) fn takes(when: Option<&Query>, view: &View<'_>) -> bool {
    when.is_none_or(|when| {
        when.holds(view) || (view.action() == Action::Delete && !when.names_action())
    })
}
