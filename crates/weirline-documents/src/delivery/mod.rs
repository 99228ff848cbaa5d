//! Delivery to services such as a search engine, whatever the documents came from.
//!
//! An [`Output`] makes one attempt at one batch. A [`Courier`] does the rest for all of them:
//! batching, order, retries and push-back.

#![cfg_attr(not(feature = "http"), expect(dead_code, reason = "every service needs HTTP"))]

#[cfg(feature = "http")]
pub(crate) mod bulk;
#[cfg(feature = "http")]
pub(crate) mod connection;
mod courier;
mod queue;
#[cfg(feature = "http")]
pub(crate) mod settings;
#[cfg(feature = "http")]
pub(crate) mod solr;
mod trip;
#[cfg(feature = "http")]
mod unsearchable;
#[cfg(feature = "http")]
pub(crate) mod webhook;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
pub(crate) use courier::{Courier, Receipts};
pub(crate) use futures_util::future::BoxFuture;
use smallvec::{SmallVec, smallvec};

use crate::Action;
use crate::pipeline::IdFields;

/// The checked settings of an output that is no file. Having them contacts nothing.
pub(crate) trait Service: Send + Sync + 'static {
    /// For messages, so without any secret.
    fn name(&self) -> String;

    fn batching(&self) -> Batching;

    /// Whether it stores documents by id, so that a parent's stale children must be removed.
    fn is_index(&self) -> bool {
        false
    }

    /// A field that it refuses in a body, and that is left out where it only repeats the id.
    fn reserved_id_field(&self) -> Option<&'static str> {
        None
    }

    /// Reads the files that the settings name, and still contacts nothing.
    fn output(&self, pipeline: &str, ids: &IdFields) -> Result<Arc<dyn Output>, String>;
}

impl fmt::Debug for dyn Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// Each call is one attempt, and is made again after [`Failure::Outage`]. Several run at once, but
/// never for one id, and no batch holds two versions of one document.
pub(crate) trait Output: Send + Sync + 'static {
    /// Comes before any other call, as to create an index.
    fn open(&self) -> Attempt<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Gives a verdict for each item, in order.
    fn send<'a>(&'a self, items: &'a [&'a Item]) -> Attempt<'a, Vec<Verdict>>;

    /// Comes after the items of these changes were sent, for those that [`Change::sweeps`]. Gives
    /// for each the ids of the stored documents of its family, of which those that it no longer has
    /// are then deleted through `send`. An output that removes them itself gives none, and must
    /// leave alone a family that [`Family::is_refused`].
    fn stored<'a>(&'a self, _families: &'a [Family<'a>]) -> Attempt<'a, Vec<Vec<String>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Those of these ids that an index is known not to hold. It needs no `open`.
    fn lacking<'a>(&'a self, _ids: &'a [&'a str]) -> Attempt<'a, Vec<String>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Comes after all has been sent, as to commit.
    fn close(&self) -> Attempt<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) type Attempt<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// One document for one output.
#[derive(Clone)]
pub(crate) struct Item {
    pub id: CompactString,
    /// The id of the source document, if this is a child of it.
    #[cfg_attr(not(feature = "nats"), expect(dead_code, reason = "only streams have partitions"))]
    pub parent: Option<String>,
    pub action: Action,
    /// One line of JSON without its line break. That of a delete may be empty.
    pub body: Vec<u8>,
    pub fence: Option<Fence>,
}

/// Inline, as ids are, because what one thread allocates is slow to free on another.
pub(crate) type Items = SmallVec<[Item; 1]>;

/// What lets an index refuse a write that a stalled process makes too late. A run over files has none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fence {
    /// The source document's sequence number.
    pub version: i64,
    /// A stored version above this is not from the same queue, so it says nothing of the order.
    pub highest: i64,
    /// Other processes may have written this id a moment ago.
    pub is_shared: bool,
}

/// All that one source document asks of one output: itself, or its children.
pub(crate) struct Change {
    /// Names it in its receipt.
    pub ticket: u64,
    /// Of the source document. Changes with one id take effect in the order of their arrival.
    pub id: CompactString,
    pub items: Items,
    /// Once its items are accepted, all else that is stored of this id and its children is stale.
    pub sweeps: bool,
    /// What the sender holds in memory until the receipt, which counts toward push-back.
    pub held_bytes: usize,
    pub fence: Option<Fence>,
}

/// A source document whose stale children are sought.
pub(crate) struct Family<'a> {
    pub id: &'a str,
    /// Its new version.
    pub items: &'a [Item],
    /// One of the items was refused, so nothing of it will be deleted.
    pub is_refused: bool,
    /// See [`Fence::is_shared`].
    pub is_shared: bool,
}

/// What a service said to one item.
#[derive(Debug, Clone)]
pub(crate) enum Verdict {
    Accepted,
    /// Not now, for this reason.
    Later(String),
    /// Not ever, for this reason.
    Refused(String),
}

/// Why a whole request came to nothing.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Failure {
    /// It is waited out.
    #[error("{0}")]
    Outage(String),
    /// The batch is too large, or an item in it is bad. It is halved until the item is alone, which
    /// is then refused.
    #[error("{0}")]
    Refused(String),
    /// A setting is wrong, so no document is to blame and delivery ends.
    #[error("{0}")]
    Fatal(String),
}

/// How a [`Courier`] forms and repeats requests.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Batching {
    pub items: usize,
    pub bytes: usize,
    /// How long a document waits for a batch to fill.
    pub wait: Duration,
    pub concurrency: usize,
    /// How long one batch may go without progress before delivery ends.
    pub retry_for: Duration,
}

impl Change {
    /// Deletes one id under a run, which has no fence.
    pub fn delete(ticket: u64, id: &str, body: Vec<u8>, sweeps: bool) -> Self {
        let items = smallvec![Item { body, ..Item::delete(id.into(), None) }];
        Self { ticket, id: id.into(), items, sweeps, held_bytes: 0, fence: None }
    }
}

impl Item {
    fn delete(id: String, fence: Option<Fence>) -> Self {
        Self { id: id.into(), parent: None, action: Action::Delete, body: Vec::new(), fence }
    }

    /// About what it adds to a request.
    fn bytes(&self) -> usize {
        self.id.len() + self.body.len() + 32
    }
}
