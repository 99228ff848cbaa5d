//! Has a runner for the newest version of a pipeline, and one for each that documents have yet to
//! finish on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::Pipeline;
use super::queue::Order;
use crate::store::Signal;

/// How long a stopping server goes on taking from its backlog.
const DRAIN: Duration = Duration::from_secs(3);
/// How long it then waits for what it has taken.
const FINISH: Duration = Duration::from_secs(5);
/// How long a version that is replaced waits for what it has taken, which is otherwise repeated.
const HAND_OVER: Duration = Duration::from_secs(60);

struct Running {
    order: watch::Sender<Order>,
    task: JoinHandle<()>,
}

impl Running {
    /// Gives each order in turn, and waits its time for the end.
    async fn end(mut self, orders: &[(Order, Duration)]) {
        for &(order, patience) in orders.iter().chain(&[(Order::Halt, Duration::from_secs(2))]) {
            self.order.send_replace(order);
            if timeout(patience, &mut self.task).await.is_ok() {
                return;
            }
        }
    }
}

/// Runs until the server stops.
pub(crate) async fn supervise(pipeline: Arc<Pipeline>) {
    let mut running = BTreeMap::new();
    tokio::select! {
        () = follow(&pipeline, &mut running) => {}
        () = pipeline.core.stopped() => {}
    }
    let orders = [(Order::Drain, DRAIN), (Order::Finish, FINISH)];
    join_all(running.into_values().map(|running| running.end(&orders))).await;
}

async fn follow(pipeline: &Arc<Pipeline>, running: &mut BTreeMap<u32, Running>) {
    let store = &pipeline.core.store;
    let (mut setup, mut starts_on) = (store.watch(Signal::Setup(pipeline.number)), None);
    loop {
        if let Ok(counts) = store.counts(pipeline.number).await {
            // The one that it replaces ends first, so that ids which stages give keep their order.
            if let Some(old) =
                starts_on.replace(counts.version).filter(|old| *old != counts.version)
            {
                if let Ok(newest) = pipeline.version(counts.version).await {
                    pipeline.advance_to(newest);
                }
                if let Some(old) = running.remove(&old) {
                    old.end(&[(Order::Finish, HAND_OVER)]).await;
                }
                continue;
            }
            let wanted = BTreeSet::from_iter(counts.versions_in_use().chain([counts.version]));
            for (_, idle) in
                Vec::from_iter(running.extract_if(.., |version, _| !wanted.contains(version)))
            {
                idle.end(&[(Order::Finish, FINISH)]).await;
            }
            for version in wanted {
                running.entry(version).or_insert_with(|| {
                    let (order, told) = watch::channel(Order::Run);
                    Running {
                        order,
                        task: tokio::spawn(Arc::clone(pipeline).run_version(version, told)),
                    }
                });
            }
        }
        tokio::select! {
            _ = setup.changed() => {}
            () = sleep(Duration::from_secs(1)) => {}
        }
    }
}
