//! A worker from its start to its stop: one claim and one batch of answers are under way at a time,
//! while the lanes work.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::answers::{self, Refusals};
use super::desk::Desk;
use super::files::Files;
use super::lanes::Lanes;
use super::stages::{self, Prepared, Stages};
use super::{LARGEST_BATCH, Worker, panicked};
use crate::Error;
use crate::retry::Pauses;
use crate::wire::{Claim, Leased};

/// Short, because a stop waits for the claim under way: to drop it could strand its documents.
const POLL_MS: u64 = 1000;
/// How often answers, leases and timeouts are seen to while the lanes are busy.
const TICK: Duration = Duration::from_millis(10);
/// How long a stop waits for the stage, and then for the server.
const STAGE_GRACE: Duration = Duration::from_secs(10);
const SERVER_GRACE: Duration = Duration::from_secs(5);
/// With so many answers unsent, the server is the slower one and no more is claimed.
const MOST_UNSENT: usize = 2 * LARGEST_BATCH;

enum Event {
    Claimed(Result<Vec<Leased>, Error>),
    Answered(Result<Refusals, Error>),
    Loaded(Result<(), Error>),
}

struct Shift {
    lanes: Arc<Lanes>,
    claim: Claim,
    stages: Stages,
    requests: JoinSet<Event>,
    is_claiming: bool,
    is_answering: bool,
    /// When the stage's calls are given up, once the worker is to stop.
    last_call: Option<Instant>,
    failure: Option<Error>,
}

pub(super) async fn work(
    worker: Worker,
    claim: Claim,
    runtime: Option<Handle>,
) -> Result<(), Error> {
    let stopper = worker.stopper();
    if worker.watches_signals {
        stopper.watch_signals().map_err(Error::io("watch for signals"))?;
    }
    let (version, prepared) = tokio::select! {
        loaded = Prepared::load(&worker, None) => loaded?,
        () = stopper.called_after(0) => return Ok(()),
    };
    tracing::info!(worker = worker.name, version, "working");
    let desk = Mutex::new(Desk::new(worker.batch, prepared.limits));
    let mut stages = Stages::default();
    stages.slot(version).0.get_or_init(|| Ok(prepared));
    let files = Files { pipeline: Arc::new(worker.pipeline.clone()), runtime: Handle::current() };
    let mut shift = Shift {
        lanes: Arc::new(Lanes { worker, desk, idle: Notify::new(), files, runtime }),
        claim,
        stages,
        requests: JoinSet::new(),
        is_claiming: false,
        is_answering: false,
        last_call: None,
        failure: None,
    };
    loop {
        let stops = stopper.calls();
        if (stops > 0 || shift.failure.is_some()) && shift.wind_down(stops > 1) {
            return shift.failure.map_or(Ok(()), Err);
        }
        let is_busy = shift.dispatch();
        tokio::select! {
            Some(event) = shift.requests.join_next() => {
                let taken = event.map_err(|_| panicked()).and_then(|event| shift.take(event));
                shift.note(taken);
            }
            () = shift.lanes.idle.notified() => {}
            () = sleep(TICK), if is_busy => {}
            () = stopper.called_after(stops) => {}
        }
    }
}

impl Shift {
    fn note(&mut self, result: Result<(), Error>) {
        self.failure = self.failure.take().or(result.err());
    }

    /// Whether the worker can end now.
    fn wind_down(&mut self, is_urgent: bool) -> bool {
        let (now, mut desk) = (Instant::now(), self.lanes.desk());
        let last_call = self.last_call.get_or_insert(now + STAGE_GRACE);
        desk.release_waiting();
        if is_urgent || !desk.is_running() {
            *last_call = now.min(*last_call);
        }
        if now >= *last_call {
            desk.release_running();
        }
        let has_answered = desk.is_clear() && !self.is_answering;
        let is_too_late = now >= *last_call + SERVER_GRACE;
        if is_too_late && !has_answered {
            tracing::warn!("stopping with answers unsent; their documents will be offered again");
        }
        is_too_late || (has_answered && !self.is_claiming)
    }

    /// Starts whatever can start, and says whether time alone can bring more to do.
    fn dispatch(&mut self) -> bool {
        let lanes = Arc::clone(&self.lanes);
        let mut desk = lanes.desk();
        desk.sweep();
        let is_settled = !self.is_claiming && !self.is_answering;
        let jobs = Vec::from_iter(std::iter::from_fn(|| desk.begin(is_settled)));
        let answers = if self.is_answering { Vec::new() } else { answers::next(&mut desk) };
        let may_claim =
            !self.is_claiming && self.last_call.is_none() && desk.answers.len() < MOST_UNSENT;
        let room = may_claim.then(|| desk.room()).flatten();
        let is_busy = !desk.is_clear() || self.last_call.is_some();
        drop(desk);

        jobs.into_iter().for_each(|job| self.note(lanes.start(job)));
        if !answers.is_empty() {
            let lanes = Arc::clone(&lanes);
            self.is_answering = true;
            self.requests
                .spawn(async move { Event::Answered(answers::send(&lanes.worker, answers).await) });
        }
        if let Some(room) = room {
            let (most, wait_ms) = (Some(room as u32), Some(POLL_MS));
            let wanted = Claim { most, wait_ms, ..self.claim.clone() };
            self.is_claiming = true;
            self.requests.spawn(async move { Event::Claimed(claim(&lanes.worker, wanted).await) });
        }
        is_busy
    }

    fn take(&mut self, event: Event) -> Result<(), Error> {
        match event {
            Event::Claimed(claimed) => {
                self.is_claiming = false;
                let claimed = Vec::from_iter(claimed?.into_iter().map(|leased| {
                    let slot = self.slot(leased.version);
                    (leased, slot)
                }));
                self.lanes.desk().add(claimed);
            }
            Event::Answered(refusals) => {
                self.is_answering = false;
                let (Refusals { ended, failures }, mut desk) = (refusals?, self.lanes.desk());
                desk.answers.extend(failures);
                if !ended.is_empty() {
                    desk.forget(&ended);
                }
            }
            Event::Loaded(loaded) => loaded?,
        }
        Ok(())
    }

    fn slot(&mut self, version: u32) -> stages::Slot {
        let (slot, is_new) = self.stages.slot(version);
        if is_new {
            let (slot, lanes) = (Arc::clone(&slot), Arc::clone(&self.lanes));
            self.requests.spawn(async move {
                Event::Loaded(stages::fill(&slot, &lanes.worker, version).await)
            });
        }
        slot
    }
}

/// Asks until the server replies or the worker is to stop.
async fn claim(worker: &Worker, claim: Claim) -> Result<Vec<Leased>, Error> {
    let (mut pauses, started) = (Pauses::default(), Instant::now());
    loop {
        let (pause, is_final) = match worker.pipeline.claim(&worker.name, &claim).await {
            // A server that is draining replies at once, and must not be asked in a tight loop.
            Ok(none) if none.is_empty() => ((5 * TICK).saturating_sub(started.elapsed()), true),
            Err(error) if error.is_retryable() || error.status() == Some(500) => {
                (pauses.after(&error), false)
            }
            result => return result,
        };
        tokio::select! {
            () = sleep(pause) => if is_final { return Ok(Vec::new()) },
            () = worker.stopper.called_after(0) => return Ok(Vec::new()),
        }
    }
}
