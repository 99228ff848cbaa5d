//! Runs one version of a pipeline on what its queue gives, through the driver of `run`.

use std::sync::{Arc, Mutex};
use std::thread;

use super::ledger::{Desk, Ledger};
use super::leg::rename;
use super::queue::FileReader;
use super::{End, Load, Passage, Queue, Served};
use crate::delivery::{Courier, Fence};
use crate::lock::lock;
use crate::run::{
    Appender, Control, Destination, Driver, Routed, RunError, Settled, Source, Stopper, Work,
    send_all, start_couriers,
};

/// A document that has taken so many processes down with it, all alone, is a dead letter.
const MOST_CRASHES: u32 = 2;

/// One spell of running a [`Served`] pipeline, from opening its outputs to closing them.
pub struct Runner {
    served: Arc<Served>,
    control: Control,
}

impl Runner {
    /// One that has opened nothing yet.
    pub fn new(served: Arc<Served>) -> Self {
        Self { served, control: Control::new() }
    }

    /// A way to end the spell from another thread, without waiting for the outputs.
    pub fn stopper(&self) -> Stopper {
        self.control.stopper.clone()
    }

    /// Runs until the queue ends and all is settled. `tick` gets, about ten times a second while
    /// there is work, the outage that an output is waiting out, if there is one.
    ///
    /// # Errors
    /// If an output cannot be opened or written, or the spell is stopped. The loads that have not
    /// been settled then never will be.
    pub fn run<Q: Queue>(
        self,
        queue: Arc<Q>,
        mut tick: impl FnMut(Option<String>),
    ) -> Result<(), RunError> {
        let Self { served, control } = self;
        let redacted = |error: RunError| error.redacted(&served.file);
        let ledger = Arc::new(Ledger::new());
        let outlets =
            Arc::new(Outlets::open(&served, &ledger, &control.stopper).map_err(redacted)?);
        let reader: FileReader = {
            let queue = Arc::clone(&queue);
            Arc::new(move |sequence, key| queue.read_file(sequence, key))
        };
        let legs = Legs {
            served: Arc::clone(&served),
            queue: Arc::clone(&queue),
            reader,
            alone: Mutex::new(()),
        };
        let (source, destination) =
            (Taken(Arc::clone(&queue)), Sent(Arc::clone(&outlets), Arc::clone(&queue)));
        let driver = Driver::new(legs, source, destination, &control);
        thread::scope(|scope| {
            let keep = || {
                let kept = ledger.keep(&outlets.files, &*queue);
                kept.map_err(|error| control_end(&outlets.stopper, error))
            };
            let clerk = thread::Builder::new().name("ledger".into()).spawn_scoped(scope, keep);
            let clerk = clerk.map_err(RunError::io("start", "a thread"))?;
            let ending = driver.run(&control, |_| {
                if queue.has_lapsed() {
                    outlets.stopper.stop();
                }
                let outage = outlets.couriers.iter().find_map(Courier::outage);
                tick(outage.map(|why| served.file.redact(&why)));
            });
            outlets.couriers.iter().for_each(Courier::halt);
            ledger.close();
            // A write that is under way must not land after those of the next spell.
            drop(driver.take_destination());
            let kept = clerk.join().unwrap_or(Err(RunError::Panicked));
            ending.map(drop).and(kept)
        })
        .map_err(redacted)
    }
}

/// Ends the spell with `error`, and gives a copy of its text.
fn control_end(stopper: &Stopper, error: RunError) -> RunError {
    let copy = RunError::Undeliverable(error.to_string());
    stopper.end(Err(error));
    copy
}

/// The open outputs.
struct Outlets<T> {
    files: Vec<Appender>,
    couriers: Vec<Courier>,
    ledger: Arc<Ledger<T>>,
    stopper: Stopper,
}

impl<T: Send + 'static> Outlets<T> {
    fn open(
        served: &Arc<Served>,
        ledger: &Arc<Ledger<T>>,
        stopper: &Stopper,
    ) -> Result<Self, RunError> {
        let files = served.outputs.iter().filter(|output| output.is_file());
        let files = files.map(|it| Appender::open(it).map_err(RunError::io("write", it.name())));
        let desk = |name| {
            let (served, ledger) = (Arc::clone(served), Arc::clone(ledger));
            Desk { name, served, ledger, stopper: stopper.clone() }
        };
        Ok(Self {
            files: files.collect::<Result<_, _>>()?,
            couriers: start_couriers(&served.file, &served.outputs, desk)?,
            ledger: Arc::clone(ledger),
            stopper: stopper.clone(),
        })
    }
}

impl Served {
    /// Checks that the folders of the file outputs are there, and makes nothing.
    ///
    /// # Errors
    /// If one is not.
    pub fn check_folders(&self) -> Result<(), RunError> {
        let mut files = self.outputs.iter().filter(|output| output.is_file());
        let found =
            files.try_for_each(|it| it.find_folder().map_err(RunError::io("write", it.name())));
        found.map_err(|error| error.redacted(&self.file))
    }

    /// Opens the outputs and reads the files that they name, without contacting any service.
    ///
    /// # Errors
    /// If one cannot be opened.
    pub fn check_outputs(self: &Arc<Self>) -> Result<(), RunError> {
        let opened = Outlets::<()>::open(self, &Arc::new(Ledger::new()), &Control::new().stopper);
        opened.map(drop).map_err(|error| error.redacted(&self.file))
    }
}

/// A load that has been through its stages.
struct Advanced<T> {
    load: Option<Load<T>>,
    routed: Routed,
    bytes: u64,
}

impl<T> Default for Advanced<T> {
    fn default() -> Self {
        Self { load: None, routed: Routed::default(), bytes: 0 }
    }
}

struct Legs<Q> {
    served: Arc<Served>,
    queue: Arc<Q>,
    reader: FileReader,
    /// Held while a suspect runs, so that a crash is laid to one document.
    alone: Mutex<()>,
}

impl<Q: Queue> Work for Legs<Q> {
    type Block = Option<Load<Q::Tag>>;
    type Fates = Advanced<Q::Tag>;

    fn held_bytes(block: &Self::Block) -> u64 {
        block.iter().flat_map(|load| &load.passages).map(|it| it.bytes() as u64).sum()
    }

    fn process(&self, block: &mut Self::Block, fates: &mut Self::Fates) {
        fates.bytes = Self::held_bytes(block);
        let Some(mut load) = block.take() else { return };
        let fence = Fence {
            version: 0,
            highest: self.queue.highest_sequence(&load),
            is_shared: self.queue.is_shared(),
        };
        let moment = (load.taken_at, fence);
        if !load.is_suspect {
            self.advance(0, &mut load.passages, moment, &mut fates.routed);
        } else {
            let _alone = lock(&self.alone);
            for (at, passage) in load.passages.iter_mut().enumerate().filter(|it| !it.1.is_left_out)
            {
                if self.queue.suspect(passage.sequence) < MOST_CRASHES {
                    self.advance(at, std::slice::from_mut(passage), moment, &mut fates.routed);
                    self.queue.clear(passage.sequence);
                } else {
                    let cause = "the server died each time that it ran this document's stages";
                    passage.end = End::Dead { stage: "server".into(), cause: cause.into() };
                }
            }
        }
        if !self.served.outputs.is_empty() && self.queue.takes_back(&load) {
            fates.routed = Routed::default();
        } else {
            fates.load = Some(load);
        }
    }

    fn recycle(fates: Self::Fates) -> (Self::Fates, Settled, u64) {
        (Advanced::default(), Settled::default(), fates.bytes)
    }
}

impl<Q: Queue> Legs<Q> {
    /// `first` is the position of the first of `passages` in its load.
    fn advance(
        &self,
        first: usize,
        passages: &mut [Passage],
        (now, fence): (i64, Fence),
        routed: &mut Routed,
    ) {
        let served = &self.served;
        served.advance(passages, &self.reader, now, |at, passage, fate, family| {
            let sending = (
                (first + at) as u64,
                passage.bytes(),
                Some(Fence { version: passage.sequence, ..fence }),
            );
            let sent = served.refuse_false_actions(fate);
            match sent.and_then(|()| served.routes.route(fate, family, sending, routed)) {
                Ok(sent) => {
                    rename(passage, sent.id.map(Into::into));
                    let is_kept = sent.taken > 0 || (served.outputs.is_empty() && sent.kept > 0);
                    if is_kept { End::Delivered } else { End::Discarded }
                }
                Err(cause) => End::at_outputs(served.file.redact(&cause)),
            }
        });
    }
}

struct Taken<Q>(Arc<Q>);

impl<Q: Queue> Source<Option<Load<Q::Tag>>> for Taken<Q> {
    fn fill(&mut self, block: &mut Option<Load<Q::Tag>>) -> Result<bool, RunError> {
        *block = self.0.take();
        Ok(block.is_some())
    }
}

struct Sent<Q: Queue>(Arc<Outlets<Q::Tag>>, Arc<Q>);

impl<Q: Queue> Destination<Advanced<Q::Tag>> for Sent<Q> {
    fn settle(&mut self, fates: &mut Advanced<Q::Tag>) -> Result<(), RunError> {
        if self.1.has_lapsed() {
            return Err(RunError::Stopped);
        }
        let (Outlets { files, couriers, ledger, .. }, routed) =
            (&*self.0, std::mem::take(&mut fates.routed));
        let Some(load) = fates.load.take() else { return Ok(()) };
        for (file, lines) in files.iter().zip(&routed.files).filter(|(_, it)| !it.is_empty()) {
            file.append(lines).map_err(RunError::io("write", file.name()))?;
        }
        let is_last = load.is_last;
        let first = ledger.enter(load, routed.services.iter().map(Vec::len).sum());
        send_all(couriers, first, routed.services)?;
        if is_last {
            couriers.iter().for_each(Courier::hurry);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), RunError> {
        self.0.couriers.iter().for_each(Courier::hurry);
        self.0.couriers.iter().try_for_each(Courier::close).map_err(|_| RunError::Stopped)
    }
}
