//! Time-sorted ids of 64 bits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use super::{Uid, UidGenerator};
use crate::{Error, Result};

/// The bits that the node and the counter share, below 42 bits of milliseconds.
const LOW_BITS: u32 = 22;
const MOST_NODE_BITS: u32 = 20;

/// TSIDs: 42 bits of milliseconds, a node and a counter, as 13 characters of base 32.
///
/// The ids of one generator and its clones always rise: one whose time is before the last id's,
/// or for which the millisecond has no counter left, takes the next free value.
#[derive(Clone, Debug)]
pub struct Tsid {
    epoch: SystemTime,
    node: u64,
    node_bits: u32,
    /// Another process may have drawn the same node, so each millisecond's counter starts at random.
    is_node_drawn: bool,
    as_number: bool,
    /// The last milliseconds and counter, as one number so that a full counter carries over.
    last: Arc<AtomicU64>,
}

impl Default for Tsid {
    fn default() -> Self {
        Self {
            epoch: SystemTime::UNIX_EPOCH + Duration::from_secs(1_577_836_800),
            node: fastrand::u64(..1 << 10),
            node_bits: 10,
            is_node_drawn: true,
            as_number: false,
            last: Arc::default(),
        }
    }
}

impl Tsid {
    /// Counts from 2020, with a random node of 10 bits. Two processes that make an id in the same
    /// millisecond make the same one about once in two million times; a [`node`](Self::node) for
    /// each rules that out.
    pub fn new() -> Self {
        Self::default()
    }

    /// Snowflake ids as Twitter laid them out: its epoch, a node of 10 bits, in decimal.
    pub fn snowflake(node: u32) -> Result<Self> {
        let epoch = SystemTime::UNIX_EPOCH + Duration::from_millis(1_288_834_974_657);
        Ok(Self { as_number: true, ..Self::new().node(node, 10)?.epoch(epoch) })
    }

    /// Sets the node, and how many bits (at most 20) it takes from the counter.
    pub fn node(self, node: u32, bits: u32) -> Result<Self> {
        if bits > MOST_NODE_BITS || node >> bits != 0 {
            return Err(Error::wiring(format!(
                "node {node} with {bits} bits is no TSID node: \
                 use at most {MOST_NODE_BITS} bits, and a node that fits in them"
            )));
        }
        let (node, last) = (node.into(), Arc::default());
        Ok(Self { node, node_bits: bits, is_node_drawn: false, last, ..self })
    }

    /// Sets the time from which milliseconds are counted.
    #[must_use]
    pub fn epoch(self, epoch: SystemTime) -> Self {
        Self { epoch, last: Arc::default(), ..self }
    }
}

impl UidGenerator for Tsid {
    fn generate(&self, at: SystemTime) -> Uid {
        let counter_bits = LOW_BITS - self.node_bits;
        let millis = at.duration_since(self.epoch).unwrap_or_default().as_millis() as u64;
        let first = if self.is_node_drawn { fastrand::u64(..1 << (counter_bits - 1)) } else { 0 };
        let after = |last: u64| match last >> counter_bits < millis {
            true => millis << counter_bits | first,
            false => last.wrapping_add(1),
        };
        let (Ok(last) | Err(last)) = self.last.fetch_update(Relaxed, Relaxed, |n| Some(after(n)));
        let (millis, counter) = (after(last) >> counter_bits, after(last) % (1 << counter_bits));
        let id = millis << LOW_BITS | self.node << counter_bits | counter;
        if self.as_number {
            return id.into();
        }
        let digit = |at: u64| b"0123456789ABCDEFGHJKMNPQRSTVWXYZ"[(id >> (5 * at) & 31) as usize];
        (0..13).rev().map(|at| char::from(digit(at))).collect::<String>().into()
    }
}
