//! Takes blocks from a source, through the pipeline on all cores, to a destination in order.
//!
//! There is no reader or writer thread. Each worker reads a block, processes it while it is still
//! in that core's cache, and writes it if its turn has come; if not, it leaves the fates for the
//! worker that is ahead of it. The calling thread only waits, so it can end the run while a worker
//! is stuck in a read.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::block::Block;
use super::fates::Fates;
use super::{Counts, RunError};
use crate::lock::lock;

/// No block is read while this much input awaits its destination, however many cores there are.
const BYTES_IN_FLIGHT: u64 = 12 << 20;
/// Lets a worker go on while an earlier block is slow, without reading far ahead of the output.
const BLOCKS_IN_FLIGHT_PER_CORE: u64 = 4;
/// As much as a main thread has, so that a stage behaves on a worker as it does in a test.
const STACK_BYTES: usize = 8 << 20;
const TICK: Duration = Duration::from_millis(100);

/// Where documents come from.
pub(crate) trait Source<B = Block>: Send + 'static {
    /// Fills an empty block, waiting only until it has one record. False means the end.
    fn fill(&mut self, block: &mut B) -> Result<bool, RunError>;
}

impl Source for Box<dyn Source> {
    fn fill(&mut self, block: &mut Block) -> Result<bool, RunError> {
        (**self).fill(block)
    }
}

/// What is done to each block, on any core.
pub(crate) trait Work: Send + Sync + 'static {
    type Block: Default + Send;
    type Fates: Default + Send;

    /// What it counts for against the limit on input in flight.
    fn held_bytes(block: &Self::Block) -> u64;

    /// Leaves `block` empty. `fates` must be.
    fn process(&self, block: &mut Self::Block, fates: &mut Self::Fates);

    /// Empties settled fates, and gives what they add to the run and their block's `held_bytes`.
    fn recycle(fates: Self::Fates) -> (Self::Fates, Settled, u64);
}

/// Where their fates go. It is called for one block at a time, in the order of the source.
pub(crate) trait Destination<F = Fates>: Send + 'static {
    fn settle(&mut self, fates: &mut F) -> Result<(), RunError>;

    /// Called once all has been settled, unless the source failed.
    fn finish(&mut self) -> Result<(), RunError>;
}

type Ending = Result<(), RunError>;

/// Ends a run from another thread, such as one that waits for signals.
#[derive(Debug, Clone)]
pub struct Stopper {
    endings: Sender<Ending>,
    flag: Arc<AtomicBool>,
}

impl Stopper {
    /// Makes the run give up with [`RunError::Stopped`], unless it has ended already.
    pub fn stop(&self) {
        self.flag.store(true, Ordering::SeqCst);
        self.end(Err(RunError::Stopped));
    }

    /// A flag for a signal handler to set, which may not call [`stop`](Self::stop) itself.
    ///
    /// Ctrl-C also ends the program that feeds standard input. Once the flag is set, that early end
    /// of the input is not taken for a finished run, however late `stop` comes.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.flag)
    }

    pub(crate) fn end(&self, ending: Ending) {
        // Only the first ending counts, and nobody listens after it.
        let _ = self.endings.send(ending);
    }
}

/// The waiting end of a [`Stopper`].
pub(crate) struct Control {
    pub stopper: Stopper,
    endings: Receiver<Ending>,
}

impl Control {
    pub fn new() -> Self {
        let (sender, endings) = channel();
        Self { stopper: Stopper { endings: sender, flag: Arc::default() }, endings }
    }
}

/// How much has reached the destination.
#[derive(Clone, Copy, Default)]
pub(crate) struct Settled {
    pub counts: Counts,
    pub input_bytes: u64,
}

pub(crate) struct Driver<W: Work, S, D> {
    work: W,
    cores: u64,
    stopper: Stopper,
    /// None once it has ended.
    source: Mutex<Option<S>>,
    /// None once the caller has taken it back.
    destination: Mutex<Option<D>>,
    /// Never held during a read or a write.
    flow: Mutex<Flow<W::Block, W::Fates>>,
    room: Condvar,
}

/// The blocks between source and destination, numbered in the order in which they were read.
#[derive(Default)]
struct Flow<B, F> {
    blocks_read: u64,
    blocks_settled: u64,
    bytes_in_flight: u64,
    /// Processed blocks whose turn has not come.
    waiting: BTreeMap<u64, F>,
    /// Buffers belong to no worker, so that their number follows the work and not the cores.
    spare_blocks: Vec<B>,
    spare_fates: Vec<F>,
    settled: Settled,
    /// How the source ended. It is announced once all that came before has been settled.
    source_ending: Option<Ending>,
    workers_added: u64,
    halted: bool,
}

impl<B, F> Flow<B, F> {
    fn blocks_in_flight(&self) -> u64 {
        self.blocks_read - self.blocks_settled
    }
}

impl<W: Work, S: Source<W::Block>, D: Destination<W::Fates>> Driver<W, S, D> {
    pub fn new(work: W, source: S, destination: D, control: &Control) -> Arc<Self> {
        Arc::new(Self {
            work,
            cores: thread::available_parallelism().map_or(1, NonZero::get) as u64,
            stopper: control.stopper.clone(),
            source: Mutex::new(Some(source)),
            destination: Mutex::new(Some(destination)),
            flow: Mutex::default(),
            room: Condvar::new(),
        })
    }

    /// Runs until the source ends, something fails or it is stopped, calling `tick` now and then.
    pub fn run(
        self: &Arc<Self>,
        control: &Control,
        mut tick: impl FnMut(Settled),
    ) -> Result<Counts, RunError> {
        self.spawn().map_err(RunError::io("start", "a thread"))?;
        let ending = loop {
            match control.endings.recv_timeout(TICK) {
                Ok(ending) => break ending,
                Err(RecvTimeoutError::Timeout) => {
                    let settled = lock(&self.flow).settled;
                    tick(settled);
                }
                Err(RecvTimeoutError::Disconnected) => unreachable!("`control` holds a sender"),
            }
        };
        let mut flow = lock(&self.flow);
        flow.halted = true;
        self.room.notify_all();
        if self.stopper.flag.load(Ordering::SeqCst) {
            return Err(RunError::Stopped);
        }
        ending.map(|()| flow.settled.counts)
    }

    /// Waits for a write that is under way, so that no line is left torn.
    pub fn take_destination(&self) -> Option<D> {
        lock(&self.destination).take()
    }

    fn spawn(self: &Arc<Self>) -> std::io::Result<()> {
        let driver = Arc::clone(self);
        let worker = move || {
            let worked = catch_unwind(AssertUnwindSafe(|| driver.work()));
            if let Err(error) = worked.unwrap_or(Err(RunError::Panicked)) {
                driver.stopper.end(Err(error));
            }
        };
        thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES).spawn(worker).map(drop)
    }

    fn work(self: &Arc<Self>) -> Result<(), RunError> {
        while let Some((number, mut block, mut fates)) = self.read() {
            if self.claims_another_worker() {
                // If the system has no more threads, the run goes on with those that it has.
                let _ = self.spawn();
            }
            self.work.process(&mut block, &mut fates);
            self.settle(number, block, fates)?;
        }
        Ok(())
    }

    /// A worker is added only when there is a block for each that is there. So a small input starts
    /// few threads, and so do huge lines, of which the allocator keeps memory in every thread.
    fn claims_another_worker(&self) -> bool {
        let mut flow = lock(&self.flow);
        let workers = 1 + flow.workers_added;
        let is_needed = workers < self.cores && flow.blocks_in_flight() >= workers;
        flow.workers_added += u64::from(is_needed);
        is_needed
    }

    fn read(&self) -> Option<(u64, W::Block, W::Fates)> {
        let mut source = lock(&self.source);
        let is_full = |flow: &mut Flow<_, _>| {
            !flow.halted
                && (flow.bytes_in_flight >= BYTES_IN_FLIGHT
                    || flow.blocks_in_flight() >= self.cores * BLOCKS_IN_FLIGHT_PER_CORE)
        };
        let flow = self.room.wait_while(lock(&self.flow), is_full);
        let mut flow = flow.unwrap_or_else(PoisonError::into_inner);
        if flow.halted {
            return None;
        }
        let mut block = flow.spare_blocks.pop().unwrap_or_default();
        drop(flow);

        let filled = source.as_mut()?.fill(&mut block);
        let mut flow = lock(&self.flow);
        if let Ok(true) = filled {
            let number = flow.blocks_read;
            flow.blocks_read += 1;
            flow.bytes_in_flight += W::held_bytes(&block);
            return Some((number, block, flow.spare_fates.pop().unwrap_or_default()));
        }
        *source = None;
        flow.source_ending = Some(filled.map(drop));
        drop(source);
        self.end_if_drained(flow);
        None
    }

    fn settle(&self, number: u64, block: W::Block, fates: W::Fates) -> Result<(), RunError> {
        let mut flow = lock(&self.flow);
        flow.spare_blocks.push(block);
        flow.waiting.insert(number, fates);
        loop {
            // While a block is being written it is neither waiting nor settled, so no other worker
            // finds a next block: there is one writer at a time.
            let next = flow.blocks_settled;
            let Some(mut fates) = flow.waiting.remove(&next).filter(|_| !flow.halted) else {
                return Ok(());
            };
            drop(flow);
            if let Some(destination) = lock(&self.destination).as_mut() {
                destination.settle(&mut fates)?;
            }
            let (spare, Settled { counts, input_bytes }, held_bytes) = W::recycle(fates);

            flow = lock(&self.flow);
            flow.blocks_settled += 1;
            flow.bytes_in_flight -= held_bytes;
            flow.settled.counts += counts;
            flow.settled.input_bytes += input_bytes;
            flow.spare_fates.push(spare);
            self.room.notify_one();
            self.end_if_drained(flow);
            flow = lock(&self.flow);
        }
    }

    fn end_if_drained(&self, mut flow: MutexGuard<'_, Flow<W::Block, W::Fates>>) {
        if flow.blocks_in_flight() == 0
            && let Some(ending) = flow.source_ending.take()
        {
            drop(flow);
            let finish = |()| lock(&self.destination).as_mut().map_or(Ok(()), D::finish);
            self.stopper.end(ending.and_then(finish));
        }
    }
}
