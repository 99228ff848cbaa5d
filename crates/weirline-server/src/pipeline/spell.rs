//! Keeps one version of a pipeline running, in spells that end when an output or the store fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use tokio::sync::watch;
use weirline_documents::run::RunError;
use weirline_documents::serve::{End, Queue, Runner};

use super::Pipeline;
use super::queue::{Feed, Order, on_a_deep_stack};
use crate::refusal::Result;
use crate::store::{Settlement, Taker};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a version that has been replaced waits for an output that the newest no longer has.
const OLD_OUTAGE: Duration = Duration::from_secs(30);
/// How long a runner that is to end waits for an output that is out.
const LAST_OUTAGE: Duration = Duration::from_secs(1);

/// The documents and bytes of a load that stays in a core's cache.
const SMALL_LOAD: (usize, usize) = (1024, 512 << 10);
/// For where each commit is costly: in round trips under a shared lock, or in pages of the index of
/// entries, which it writes all over.
const LARGE_LOAD: (usize, usize) = (2048, 2 << 20);

enum Ended {
    AsTold,
    Failed(String),
    /// It cannot deliver, and no one will mend it, since it is not the newest version.
    Hopeless(String),
}

impl Pipeline {
    /// Runs until `order` ends it.
    pub(super) async fn run_version(
        self: Arc<Self>,
        version: u32,
        mut order: watch::Receiver<Order>,
    ) {
        let mut pause = FIRST_PAUSE;
        let add = || async {
            let asked = Instant::now();
            self.core.store.add_runner().await.map(|runner| (runner, asked))
        };
        while let Some((runner, started)) = self.insist(version, &order, add).await {
            let taker = Taker {
                pipeline: self.number,
                version,
                runner,
                most: SMALL_LOAD.0,
                most_bytes: SMALL_LOAD.1,
                has_stations: false,
            };
            let ended = self.spell(taker, started, order.clone()).await;
            self.insist(version, &order, || self.core.store.release_runner(runner)).await;
            match ended.unwrap_or_else(|refusal| Ended::Failed(refusal.problem.error)) {
                Ended::AsTold => break,
                Ended::Failed(why) => self.set_problem(version, Some(why), true),
                Ended::Hopeless(why) => drop(self.give_up(taker, &why).await),
            }
            pause = if started.elapsed() > LONGEST_PAUSE {
                FIRST_PAUSE
            } else {
                (pause * 2).min(LONGEST_PAUSE)
            };
            if tokio::time::timeout(pause, order.wait_for(|order| *order != Order::Run))
                .await
                .is_ok()
            {
                break;
            }
        }
        self.set_problem(version, None, false);
    }

    async fn spell(
        self: &Arc<Self>,
        taker: Taker,
        since: Instant,
        mut order: watch::Receiver<Order>,
    ) -> Result<Ended> {
        let served = match self.version(taker.version).await {
            Ok(version) => {
                self.advance_to(Arc::clone(&version));
                Arc::clone(&version.served)
            }
            // Another server may have what it takes to load it.
            Err(why)
                if why.status == StatusCode::UNPROCESSABLE_ENTITY
                    && self.core.store.takeover().is_some() =>
            {
                return Ok(Ended::Failed(format!(
                    "this server cannot load version {}: {}",
                    taker.version, why.problem.error
                )));
            }
            Err(why) if why.status == StatusCode::UNPROCESSABLE_ENTITY => {
                return Ok(Ended::Hopeless(format!(
                    "its pipeline file no longer loads: {}",
                    why.problem.error
                )));
            }
            Err(other) => return Err(other),
        };
        served.file().pipeline().start_timing();
        let has_stations = !served.stations().is_empty();
        let is_costly = has_stations || self.core.store.takeover().is_some();
        let (most, most_bytes) = if is_costly { LARGE_LOAD } else { SMALL_LOAD };
        let taker = Taker { most: served.at_a_time(most), most_bytes, has_stations, ..taker };
        let newest = self.newest();
        let is_abandoned = newest.number != taker.version && !served.has_outputs_of(&newest.served);
        let has_pool = served.stations().iter().any(|station| station.is_pool);
        let feed =
            Arc::new(Feed::new(Arc::clone(&self.core), taker, has_pool, since, order.clone()));
        let renewer = Arc::clone(&feed);
        let runner = Runner::new(served);
        let (stopper, own, told) = (runner.stopper(), Arc::clone(self), order.clone());
        let halter = runner.stopper();

        let run = on_a_deep_stack(move || {
            let (started, mut out_since, mut last_outage) = (Instant::now(), None, None);
            let ran = runner.run(Arc::clone(&feed), |outage| {
                out_since = outage.as_ref().and(out_since.or(Some(Instant::now())));
                let lasted = out_since.map_or(Duration::ZERO, |since| since.elapsed());
                if lasted > LAST_OUTAGE && *told.borrow() != Order::Run
                    || lasted > OLD_OUTAGE && is_abandoned
                {
                    stopper.stop();
                }
                let failure = feed.failure().map(|it| it.0);
                // What ended the last spell may take a moment to show again.
                if failure.is_some() || outage.is_some() || started.elapsed() > LAST_OUTAGE {
                    own.set_problem(
                        taker.version,
                        failure.clone().or(outage.clone()),
                        failure.is_some(),
                    );
                }
                last_outage = outage;
            });
            match ran {
                _ if *told.borrow() != Order::Run => Ended::AsTold,
                _ if feed.has_lapsed() => Ended::Failed("this server was out of touch with the store for too long, and has given up what it had taken".into()),
                Ok(()) => Ended::Failed(feed.failure().map(|it| it.0).unwrap_or_default()),
                Err(RunError::Stopped) if is_abandoned => {
                    Ended::Hopeless(last_outage.unwrap_or_default())
                }
                Err(RunError::Undeliverable(why)) if is_abandoned => Ended::Hopeless(why),
                Err(error) => Ended::Failed(error.to_string()),
            }
        });
        let halt = async {
            tokio::select! {
                _ = order.wait_for(|order| *order == Order::Halt) => {}
                () = renewer.renew() => {}
            }
            halter.stop();
            std::future::pending().await
        };
        tokio::select! {
            ended = run => ended,
            never = halt => never,
        }
    }

    /// Makes dead letters of what is ready to go on, so that a replay can start it on the newest version.
    async fn give_up(&self, taker: Taker, why: &str) -> Result<()> {
        let store = &self.core.store;
        let taker = Taker { runner: store.add_runner().await?, ..taker };
        let cause = format!(
            "version {} cannot finish it, but a replay starts it on the newest: {why}",
            taker.version
        );
        let buried = async {
            while let Some(mut load) = store.take(taker).await? {
                load.passages.iter_mut().for_each(|it| it.end = End::at_outputs(cause.clone()));
                store.settle(taker, Arc::new([Settlement::new(taker, load)])).await?;
            }
            Ok(())
        };
        buried.await.and(Ok(store.release_runner(taker.runner).await?))
    }

    /// Tries until the store answers, or the runner is halted.
    async fn insist<T, F: Future<Output = crate::store::Result<T>>>(
        &self,
        version: u32,
        order: &watch::Receiver<Order>,
        call: impl Fn() -> F,
    ) -> Option<T> {
        loop {
            match call().await {
                Ok(result) => return Some(result),
                Err(_) if *order.borrow() == Order::Halt => return None,
                Err(error) => self.set_problem(version, Some(error.0), true),
            }
            tokio::time::sleep(FIRST_PAUSE).await;
        }
    }
}
