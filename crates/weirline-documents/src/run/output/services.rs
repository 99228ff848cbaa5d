//! The outputs of a run that answer later.

use std::sync::Arc;

use crate::PipelineFile;
use crate::delivery::{Change, Courier};
use crate::run::ledger::{Desk, Ledger};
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
        let indexes =
            outputs.iter().filter_map(|it| it.service.as_ref()).filter(|it| it.is_index());
        let mut names = std::collections::HashSet::new();
        if file.pipeline().fans_out()
            && let Some(twice) = indexes.map(|it| it.name()).find(|it| !names.insert(it.clone()))
        {
            return Err(RunError::Refused(format!(
                "two outputs write to the {twice}, and each would take the other's children for \
                 stale; make them one, with `any` in its `when`"
            )));
        }
        let ledger = Arc::new(ledger);
        let couriers = outputs.iter().filter_map(|it| it.service.as_ref()).map(|service| {
            let name = file.redact(&service.name());
            let desk = Desk(name.clone(), Arc::clone(&ledger));
            (service.output(file.pipeline().ids()))
                .and_then(|output| Courier::start(name.clone(), output, service.batching(), desk))
                .map_err(|why| RunError::Undeliverable(format!("cannot deliver to {name}: {why}")))
        });
        let couriers = couriers.collect::<Result<_, _>>()?;
        Ok(Self { routes: Routes::new(file, outputs), couriers, ledger })
    }

    /// Waits while a service is behind. One that has failed has ended the run with its own error,
    /// and only the first counts.
    pub fn send(&self, routed: Routed) -> Result<(), RunError> {
        let first = self.ledger.enter(routed.entries);
        self.couriers.iter().zip(routed.services).try_for_each(|(courier, changes)| {
            let numbered = |change: Change| Change { ticket: first + change.ticket, ..change };
            courier.send(changes.into_iter().map(numbered)).map_err(|_| RunError::Stopped)
        })
    }

    pub fn finish(&self) -> Result<(), RunError> {
        self.couriers.iter().for_each(Courier::hurry);
        self.couriers.iter().try_for_each(Courier::drain).map_err(|_| RunError::Stopped)?;
        for ids in self.ledger.vanished()?.chunks(1000) {
            let mut routed = Routed::default();
            ids.iter().for_each(|id| self.routes.vanish(id.clone(), &mut routed));
            self.send(routed)?;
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
