//! What a store should hold, with no batches, keys or queues: only a place for each document.

use std::collections::BTreeMap;

use weirline_documents::serve::{End, Passage};

use super::visits::Visit;
use super::*;

#[derive(Debug, PartialEq)]
pub enum Place {
    Unstarted,
    Station { version: u32, stage: String, parts: Vec<Visit> },
    Delivered,
    Discarded,
    Dead,
}

#[derive(Debug)]
pub struct Known {
    pub id: String,
    pub place: Place,
    pub is_taken: bool,
    /// A replay may come after later versions of its id have started.
    pub is_replay: bool,
}

#[derive(Default)]
pub struct Model {
    pub documents: BTreeMap<i64, Known>,
    /// By id.
    last_delivered: BTreeMap<String, i64>,
    pub is_paused: bool,
    /// That of each version, from 1.
    pub shapes: Vec<Shape>,
}

impl Known {
    pub fn is_pending(&self) -> bool {
        matches!(self.place, Place::Unstarted | Place::Station { .. })
    }

    fn is_ready_for(&self, runner: u32) -> bool {
        !self.is_taken
            && matches!(&self.place, Place::Station { version, parts, .. }
                if *version == runner && !parts.iter().any(Visit::is_open))
    }
}

impl Model {
    pub fn accept(&mut self, sequence: i64, id: &str) {
        assert!(self.documents.keys().next_back() < Some(&sequence), "sequence numbers rise");
        let known =
            Known { id: id.into(), place: Place::Unstarted, is_taken: false, is_replay: false };
        self.documents.insert(sequence, known);
    }

    pub fn known(&mut self, sequence: i64) -> &mut Known {
        self.documents.get_mut(&sequence).unwrap()
    }

    pub fn is_superseded(&self, sequence: i64) -> bool {
        self.last_delivered.get(&self.documents[&sequence].id) > Some(&sequence)
    }

    /// The other pending versions of its id.
    fn rivals(&self, sequence: i64) -> impl Iterator<Item = (i64, &Known)> {
        let id = &self.documents[&sequence].id;
        let all = self.documents.iter().map(|(other, known)| (*other, known));
        all.filter(move |(other, it)| *other != sequence && it.id == *id && it.is_pending())
    }

    /// Nothing can be in its way.
    pub fn is_alone(&self, sequence: i64) -> bool {
        self.rivals(sequence).next().is_none()
    }

    pub fn assert_turn(&self, sequence: i64) {
        let earlier = self.rivals(sequence).find(|(other, it)| *other < sequence && !it.is_replay);
        assert!(earlier.is_none(), "{sequence} overtakes {earlier:?}");
    }

    pub fn take(&mut self, version: u32, passages: &[Passage]) {
        assert!(!self.is_paused || passages.is_empty(), "work was taken in a pause");
        if passages.is_empty() && !self.is_paused {
            let mut ready = self.documents.iter().filter(|(_, it)| it.is_ready_for(version));
            let missed = ready.find(|(sequence, _)| self.is_alone(**sequence));
            assert!(missed.is_none(), "{missed:?} was not given to its runner");
        }
        assert!(passages.is_sorted_by_key(|it| it.sequence));
        for passage in passages {
            let known = &self.documents[&passage.sequence];
            assert_eq!(known.id, passage.record.id);
            match (&known.place, &passage.resumes) {
                (Place::Unstarted, None) if !known.is_taken => {
                    assert_eq!(version as usize, self.shapes.len(), "it starts on the newest");
                }
                (Place::Station { stage, parts, .. }, Some((checkpoint, own))) => {
                    assert!(known.is_ready_for(version), "{known:?} is not ready");
                    assert_eq!((stage, parts.len()), (&checkpoint.stage, own.len()));
                    self.assert_turn(passage.sequence);
                }
                _ => panic!("{known:?} was taken"),
            }
            let is_dropped = matches!(passage.end, End::Discarded);
            assert_eq!(is_dropped, self.is_superseded(passage.sequence), "{known:?}");
            self.known(passage.sequence).is_taken = true;
        }
    }

    pub fn settle(&mut self, version: u32, passage: &Passage) {
        let sequence = passage.sequence;
        let place = match &passage.end {
            End::Unstarted => Place::Unstarted,
            End::Waits(stop) => Place::Station {
                version,
                stage: stop.checkpoint.stage.clone(),
                parts: stop.parts.iter().map(|part| Visit::new(part.is_wanted)).collect(),
            },
            End::Delivered => {
                assert!(!self.is_superseded(sequence), "{sequence} undoes a later version");
                self.assert_turn(sequence);
                self.last_delivered.insert(passage.record.id.clone(), sequence);
                Place::Delivered
            }
            End::Discarded => Place::Discarded,
            End::Dead { .. } => Place::Dead,
        };
        let known = self.known(sequence);
        (known.place, known.is_taken) = (place, false);
    }

    /// Each part at a station, with the sequence number of its document and its stage.
    pub fn visits(&self) -> impl Iterator<Item = (i64, &str, &Visit)> {
        let stations = self.documents.iter().filter_map(|(sequence, it)| match &it.place {
            Place::Station { stage, parts, .. } => Some((*sequence, &**stage, parts)),
            _ => None,
        });
        stations.flat_map(|(at, stage, parts)| parts.iter().map(move |it| (at, stage, it)))
    }

    pub fn visits_mut(&mut self) -> impl Iterator<Item = &mut Visit> {
        self.documents.values_mut().flat_map(|it| match &mut it.place {
            Place::Station { parts, .. } => &mut parts[..],
            _ => &mut [],
        })
    }

    pub fn at(&self, place: &Place) -> Vec<i64> {
        self.documents.iter().filter(|(_, it)| it.place == *place).map(|(at, _)| *at).collect()
    }

    pub fn assert_is(&self, bench: &Bench) {
        let count = |place| self.at(&place).len() as u64;
        let pending = self.documents.values().filter(|it| it.is_pending()).count() as u64;
        let totals =
            [count(Place::Delivered), count(Place::Discarded), count(Place::Dead), pending];
        assert_eq!(bench.totals(), totals);

        let counts = block_on(bench.counts(bench.pipeline)).unwrap();
        assert_eq!(
            (counts.version as usize, counts.is_paused),
            (self.shapes.len(), self.is_paused)
        );
        assert_eq!(counts.of("unstarted"), count(Place::Unstarted));
        let (mut waiting, mut in_use) = (BTreeMap::new(), vec![0; self.shapes.len()]);
        for (_, stage, _) in self.visits().filter(|it| it.2.is_open()) {
            *waiting.entry(stage).or_default() += 1;
        }
        assert_eq!(BTreeMap::from_iter(counts.waiting()), waiting);
        for known in self.documents.values() {
            if let Place::Station { version, .. } = known.place {
                in_use[version as usize - 1] += 1;
            }
        }
        let stored = (1..=counts.version).map(|it| counts.of(&format!("version:{it}")));
        assert_eq!(Vec::from_iter(stored), in_use);
        let held = bench.number("SELECT count(*) FROM entries WHERE is_held = 1");
        assert_eq!(counts.of("held"), held as u64);

        let leases = block_on(bench.leases(bench.pipeline)).unwrap();
        let leased = self.visits().filter(|it| it.2.is_leased()).count() as u64;
        assert_eq!(leases.iter().map(|it| it.2).sum::<u64>(), leased);

        let letters = Vec::from_iter(bench.letters().iter().map(|it| (it.sequence, it.superseded)));
        let dead = self.at(&Place::Dead).into_iter().map(|it| (it, self.is_superseded(it)));
        assert_eq!(letters, Vec::from_iter(dead));
        let groups = block_on(bench.groups(bench.pipeline)).unwrap();
        assert_eq!(groups.iter().map(|it| it.letters).sum::<u64>(), count(Place::Dead));

        let kept = bench.number("SELECT CAST(sum(bytes) AS BIGINT) FROM finished");
        assert_eq!(bench.number("SELECT max(amount) FROM counts WHERE name = 'kept'"), kept);
        assert!(kept as u64 <= RETENTION.bytes);
    }
}
