//! A pipeline's counts.

use std::collections::BTreeMap;

use weirline_client::wire::{Backlog, Stats, Worker};

use super::Pipeline;
use crate::lock;
use crate::refusal::Result;

impl Pipeline {
    pub async fn stats(&self) -> Result<Stats> {
        let (store, newest) = (&self.core.store, self.newest());
        let counts = store.counts(self.number).await?;
        let backlog = |stage: &str| Backlog { stage: stage.to_owned(), waiting: 0, leased: 0 };
        let mut stages = Vec::from_iter(newest.served.stations().iter().map(|it| backlog(&it.id)));
        for (stage, waiting) in counts.waiting() {
            match stages.iter_mut().find(|it| it.stage == stage) {
                Some(known) => known.waiting = waiting,
                None => stages.push(Backlog { waiting, ..backlog(stage) }),
            }
        }

        let worker = |name: &String, seen_at| Worker {
            name: name.clone(),
            leases: 0,
            first_lease_ends_at: None,
            seen_at,
        };
        let mut workers = BTreeMap::from_iter(
            self.heard().iter().map(|(name, at)| (name.clone(), worker(name, Some(*at)))),
        );
        let is_leasing = stages.iter().any(|it| it.waiting > 0);
        for (stage, name, count, ends_at) in
            if is_leasing { store.leases(self.number).await? } else { Vec::new() }
        {
            // The two were read a moment apart.
            stages
                .iter_mut()
                .filter(|it| it.stage == stage)
                .for_each(|it| it.leased = it.waiting.min(it.leased + count));
            let own = workers.entry(name).or_insert_with_key(|name| worker(name, None));
            own.leases += count;
            own.first_lease_ends_at =
                Some(own.first_lease_ends_at.map_or(ends_at, |at| at.min(ends_at)));
        }

        Ok(Stats {
            name: self.name.clone(),
            version: counts.version,
            paused: counts.is_paused,
            received: counts.of("received"),
            delivered: counts.of("delivered"),
            discarded: counts.of("discarded"),
            dead: counts.of("dead"),
            pending: counts.of("pending"),
            unstarted: counts.of("unstarted"),
            stages,
            workers: workers.into_values().collect(),
            problem: lock(&self.problems).values().next_back().cloned(),
        })
    }
}
