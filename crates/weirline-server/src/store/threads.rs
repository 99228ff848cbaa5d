//! The threads that own the connections. Writes that wait together share one commit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use super::sql::{Access, Sql};
use super::{Result, Signals, StoreError, Transaction};
use crate::lock;

const MOST_IN_A_COMMIT: usize = 256;

pub(super) struct Threads {
    jobs: Option<Sender<Box<dyn Job>>>,
    threads: Vec<JoinHandle<()>>,
}

trait Job: Send {
    fn access(&self) -> Access;

    fn run(&mut self, transaction: &mut Transaction<'_>) -> Result<()>;

    /// Tells the caller, once the transaction has ended.
    fn end(self: Box<Self>, ending: Result<()>);
}

struct Call<F, T> {
    access: Access,
    job: Option<F>,
    result: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: FnOnce(&mut Transaction<'_>) -> Result<T> + Send> Job for Call<F, T> {
    fn access(&self) -> Access {
        self.access
    }

    fn run(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        self.result = self.job.take().map(|job| job(transaction)).transpose()?;
        Ok(())
    }

    fn end(self: Box<Self>, ending: Result<()>) {
        let _ = self.caller.send(ending.and(self.result.ok_or_else(closed)));
    }
}

impl Threads {
    pub fn start(
        name: &str,
        connections: Vec<Box<dyn Sql>>,
        signals: &Arc<Signals>,
    ) -> Result<Self> {
        let (sender, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        let threads = connections.into_iter().map(|mut sql| {
            let (jobs, signals) = (Arc::clone(&jobs), Arc::clone(signals));
            thread::Builder::new().name(name.into()).spawn(move || work(&mut *sql, &jobs, &signals))
        });
        let threads = threads.collect::<std::io::Result<_>>();
        let threads = threads.map_err(|why| StoreError(format!("cannot start a thread: {why}")))?;
        Ok(Self { jobs: Some(sender), threads })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        access: Access,
        job: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (caller, result) = oneshot::channel();
        let call = Box::new(Call { access, job: Some(job), result: None, caller });
        self.jobs.as_ref().and_then(|jobs| jobs.send(call).ok()).ok_or_else(closed)?;
        result.await.map_err(|_| closed())?
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.jobs = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn work(sql: &mut dyn Sql, jobs: &Mutex<Receiver<Box<dyn Job>>>, signals: &Signals) {
    while let Some(mut group) = next_group(jobs) {
        let access = group.iter().map(|job| job.access()).max().unwrap_or(Access::Read);
        let transact = || {
            let mut transaction = Transaction::begin(sql, access)?;
            group.iter_mut().try_for_each(|job| job.run(&mut transaction))?;
            transaction.commit()
        };
        let bug = |_| Err(StoreError("the store panicked; this is a bug in Weirline".into()));
        let ending = catch_unwind(AssertUnwindSafe(transact)).unwrap_or_else(bug);
        match &ending {
            Ok(raised) => raised.iter().for_each(|&signal| signals.send(signal)),
            Err(_) => sql.roll_back(),
        }
        let ending = ending.map(drop);
        group.into_iter().for_each(|job| job.end(ending.clone()));
    }
}

fn next_group(jobs: &Mutex<Receiver<Box<dyn Job>>>) -> Option<Vec<Box<dyn Job>>> {
    let jobs = lock(jobs);
    let first = jobs.recv().ok()?;
    let others = if first.access() == Access::Read { 0 } else { MOST_IN_A_COMMIT - 1 };
    Some([first].into_iter().chain(jobs.try_iter().take(others)).collect())
}

fn closed() -> StoreError {
    StoreError("the store is closed".into())
}
