//! Which messages of a partition are settled. One acknowledgement covers all before it.

use std::collections::{BTreeMap, VecDeque};

use async_nats::Subject;

#[derive(Default)]
pub(super) struct Ledger {
    /// All up to this position is settled.
    pub floor: u64,
    /// By their last position, whether the loads above the floor are settled.
    loads: BTreeMap<u64, bool>,
    /// The consumer's deliveries that await an acknowledgement, by rising position.
    deliveries: VecDeque<(u64, Subject)>,
}

impl Ledger {
    pub fn at(floor: u64) -> Self {
        Self { floor, ..Self::default() }
    }

    pub fn note_delivery(&mut self, position: u64, subject: Subject) {
        if self.deliveries.back().is_none_or(|(last, _)| *last < position) {
            self.deliveries.push_back((position, subject));
        }
    }

    /// The consumer is made anew, and knows nothing of them.
    pub fn forget_deliveries(&mut self) {
        self.deliveries.clear();
    }

    pub fn open(&mut self, last: u64) {
        self.loads.insert(last, false);
    }

    pub fn settle(&mut self, last: u64) {
        self.loads.insert(last, true);
        while let Some(first) = self.loads.first_entry().filter(|first| *first.get()) {
            self.floor = first.remove_entry().0;
        }
    }

    /// The last delivery that may be acknowledged.
    pub fn due(&self) -> Option<(u64, Subject)> {
        let settled = self.deliveries.partition_point(|(position, _)| *position <= self.floor);
        self.deliveries.get(settled.checked_sub(1)?).cloned()
    }

    pub fn acknowledged(&mut self, position: u64) {
        self.deliveries.drain(..self.deliveries.partition_point(|it| it.0 <= position));
    }

    pub fn unacknowledged(&self) -> Vec<Subject> {
        self.deliveries.iter().map(|(_, subject)| subject.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_load_is_acknowledged_only_after_all_before_it() {
        let mut ledger = super::Ledger::at(2);
        for position in [5, 9] {
            ledger.note_delivery(position, "ack".into());
            ledger.open(position);
        }
        ledger.settle(9);
        assert!(ledger.due().is_none());
        ledger.settle(5);
        assert_eq!(ledger.due().map(|due| due.0), Some(9));
    }
}
