//! The outputs of a run that answer later.

use std::sync::Arc;

use crate::PipelineFile;
use crate::delivery::{Change, Courier, Receipts};
use crate::run::ledger::{Desk, Entry, Ledger};
use crate::run::routes::{Routed, Routes};
use crate::run::{Counts, OutputSpec, RunError};

pub(in crate::run) struct Services {
    pub routes: Routes,
    couriers: Vec<Courier>,
    ledger: Arc<Ledger>,
}

impl Services {
    pub fn start(
        file: &PipelineFile,
        outputs: &[OutputSpec],
        ledger: Ledger,
    ) -> Result<Self, RunError> {
        let ledger = Arc::new(ledger);
        let couriers = start_couriers(file, outputs, |name| Desk(name, Arc::clone(&ledger)))?;
        Ok(Self { routes: Routes::new(file, outputs), couriers, ledger })
    }

    pub fn send(&self, routed: Routed, entries: Vec<Entry>) -> Result<(), RunError> {
        send_all(&self.couriers, self.ledger.enter(entries), routed.services)
    }

    pub fn finish(&self) -> Result<(), RunError> {
        self.couriers.iter().for_each(Courier::hurry);
        self.couriers.iter().try_for_each(Courier::drain).map_err(|_| RunError::Stopped)?;
        for ids in self.ledger.vanished()?.chunks(1000) {
            let mut routed = Routed::default();
            let vanish = |(ticket, id): (u64, &String)| {
                Entry::vanished(id.clone(), self.routes.vanish(id, ticket, &mut routed))
            };
            let entries = (0..).zip(ids).map(vanish).collect();
            self.send(routed, entries)?;
        }
        self.couriers.iter().try_for_each(Courier::close).map_err(|_| RunError::Stopped)
    }

    pub fn is_empty(&self) -> bool {
        self.couriers.is_empty()
    }

    pub fn halt(&self) {
        self.couriers.iter().for_each(Courier::halt);
    }

    /// What is to be added to the counts of the blocks.
    pub fn counts(&self) -> Counts {
        Counts { retries: self.couriers.iter().map(Courier::retries).sum(), ..self.ledger.counts() }
    }
}

/// A courier for each service among `outputs`. `desk` gets its name, and takes its receipts.
pub(crate) fn start_couriers<R: Receipts>(
    file: &PipelineFile,
    outputs: &[OutputSpec],
    desk: impl Fn(String) -> R,
) -> Result<Vec<Courier>, RunError> {
    let services = || outputs.iter().filter_map(|it| it.service.as_ref());
    let mut indexes = services().filter(|it| it.is_index()).map(|it| it.name());
    let mut names = std::collections::HashSet::new();
    if file.pipeline().fans_out()
        && let Some(twice) = indexes.find(|it| !names.insert(it.clone()))
    {
        return Err(RunError::Refused(format!(
            "two outputs write to the {twice}, and each would take the other's children for \
             stale; make them one, with `any` in its `when`"
        )));
    }
    let couriers = services().map(|service| {
        let name = file.redact(&service.name());
        (service.output(file.name(), file.pipeline().ids()))
            .and_then(|output| {
                Courier::start(name.clone(), output, service.batching(), desk(name.clone()))
            })
            .map_err(|why| RunError::Undeliverable(format!("cannot deliver to {name}: {why}")))
    });
    couriers.collect()
}

/// Gives each courier its changes, whose tickets count from `first`. It waits while a service is
/// behind. One that has failed has ended the run with its own error, and only the first counts.
pub(crate) fn send_all(
    couriers: &[Courier],
    first: u64,
    changes: Vec<Vec<Change>>,
) -> Result<(), RunError> {
    couriers.iter().zip(changes).try_for_each(|(courier, changes)| {
        let numbered = |change: Change| Change { ticket: first + change.ticket, ..change };
        courier.send(changes.into_iter().map(numbered)).map_err(|_| RunError::Stopped)
    })
}
