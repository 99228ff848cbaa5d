//! Keeps the requests of one output in flight, and holds up a sender that is too fast.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::queue::Queue;
use super::trip::Trips;
use super::{Batching, Change, Output};
use crate::lock::lock;

/// Learns how changes ended.
pub(crate) trait Receipts: Send + Sync + 'static {
    /// Gives each change with the reason for which it was refused, if it was.
    fn settled(&self, changes: &[Change], refusals: Vec<Option<String>>);

    /// Delivery has ended, and what has had no receipt will get none.
    fn failed(&self, why: String);
}

/// Delivers changes to one output. Its methods block, so they are not for async tasks.
pub(crate) struct Courier {
    shared: Arc<Shared>,
    tasks: Mutex<Vec<AbortHandle>>,
    runtime: &'static Runtime,
}

struct Shared {
    /// None once delivery has ended.
    queue: Mutex<Option<Queue>>,
    work: Notify,
    room: Condvar,
    trips: Trips,
    receipts: Box<dyn Receipts>,
}

/// Delivery has failed or was halted.
pub(crate) struct Ended;

impl Courier {
    /// `name` starts what it says of an outage.
    pub fn start(
        name: String,
        output: Arc<dyn Output>,
        limits: Batching,
        receipts: impl Receipts,
    ) -> Result<Self, String> {
        let runtime = crate::pipeline::runtime()?;
        let shared = Arc::new(Shared {
            queue: Mutex::new(Some(Queue::new(limits))),
            work: Notify::new(),
            room: Condvar::new(),
            trips: Trips::new(name, output, limits)?,
            receipts: Box::new(receipts),
        });
        let spawn = |_| runtime.spawn(Arc::clone(&shared).work()).abort_handle();
        let tasks = Mutex::new((0..limits.concurrency).map(spawn).collect());
        Ok(Self { shared, tasks, runtime })
    }

    /// Takes changes in order, once there is room.
    pub fn send(&self, changes: impl Iterator<Item = Change>) -> Result<(), Ended> {
        let mut queue = self.shared.wait_while(Queue::is_full);
        let (queue, now) = (queue.as_mut().ok_or(Ended)?, Instant::now());
        queue.is_draining = false;
        changes.for_each(|change| queue.push(change, now));
        self.shared.work.notify_waiters();
        Ok(())
    }

    /// Sends what it has without waiting for a batch to fill.
    pub fn hurry(&self) {
        lock(&self.shared.queue).iter_mut().for_each(|queue| queue.is_draining = true);
        self.shared.work.notify_waiters();
    }

    /// Returns when every change has had its receipt.
    pub fn drain(&self) -> Result<(), Ended> {
        self.hurry();
        self.shared.wait_while(|queue| !queue.is_empty()).as_ref().map(drop).ok_or(Ended)
    }

    /// Drains, and lets the output finish.
    pub fn close(&self) -> Result<(), Ended> {
        self.drain()?;
        let shared = Arc::clone(&self.shared);
        let closing = self
            .runtime
            .spawn(async move { shared.trips.close().await.map_err(|why| shared.fail(why)) });
        lock(&self.tasks).push(closing.abort_handle());
        self.runtime.block_on(closing).map_err(|_| Ended)?.map_err(|()| Ended)
    }

    /// Gives up at once, and wakes whoever waits.
    pub fn halt(&self) {
        self.shared.end();
        lock(&self.tasks).iter().for_each(AbortHandle::abort);
    }

    /// What it is waiting out, if anything.
    pub fn outage(&self) -> Option<String> {
        lock(&self.shared.trips.shared.outage).clone()
    }

    /// How many times an item was sent again after a wait.
    pub fn retries(&self) -> u64 {
        self.shared.trips.shared.retries.load(Ordering::Relaxed)
    }
}

impl Drop for Courier {
    fn drop(&mut self) {
        self.halt();
    }
}

impl Shared {
    async fn work(self: Arc<Self>) {
        while let Some(batch) = self.next_batch().await {
            match self.trips.deliver(Arc::clone(&batch)).await {
                Ok(refusals) => self.receipts.settled(&batch, refusals),
                Err(why) => return self.fail(why),
            }
            lock(&self.queue).iter_mut().for_each(|queue| queue.finish(&batch));
            self.room.notify_all();
            self.work.notify_waiters();
        }
    }

    async fn next_batch(&self) -> Option<Arc<[Change]>> {
        loop {
            // Made before the look at the queue, so that no wake-up between the two is lost.
            let woken = pin!(self.work.notified());
            let taken = lock(&self.queue).as_mut()?.take(Instant::now());
            match taken {
                Ok(batch) => return Some(batch.into()),
                Err(Some(due)) => drop(tokio::time::timeout_at(due.into(), woken).await),
                Err(None) => woken.await,
            }
        }
    }

    fn wait_while(&self, test: impl Fn(&Queue) -> bool) -> MutexGuard<'_, Option<Queue>> {
        let queue = self.room.wait_while(lock(&self.queue), |it| it.as_ref().is_some_and(&test));
        queue.unwrap_or_else(PoisonError::into_inner)
    }

    fn fail(&self, why: String) {
        self.receipts.failed(why);
        self.end();
    }

    fn end(&self) {
        *lock(&self.queue) = None;
        self.room.notify_all();
    }
}
