//! Keeps a pipeline running on its partitions, in spells that end when a claim lapses.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use weirline_client::wire::Stats;
use weirline_documents::jetstream::Connection;
use weirline_documents::run::RunError;
use weirline_documents::serve::{Runner, Served};

use super::claim::Names;
use super::feed::{Feed, Shared};
use super::partition::Partition;
use super::reader::Reader;
use super::site::{Site, token};
use super::{Address, Error, PAUSE, Result, page};
use crate::http::{self, Listening};
use crate::{Tokens, lock};

/// How long a run that is to stop waits for what it has taken, which otherwise comes again.
const DRAIN: Duration = Duration::from_secs(20);
const RELEASE: Duration = Duration::from_secs(3);

/// What an operator decides when starting a [`Run`].
pub struct RunSettings {
    /// The stream.
    pub address: Address,
    /// Those that this process reads. Default: all.
    pub partitions: Option<BTreeSet<u32>>,
    /// The address of the metrics and the admin page. Anything but loopback needs a token.
    pub listen: SocketAddr,
    /// What they are read with.
    pub admin_token: Option<String>,
    /// Whether it ends once its partitions have no more messages.
    pub until_empty: bool,
}

/// A pipeline on partitions of a stream. It needs a multi-threaded Tokio runtime.
pub struct Run {
    settings: RunSettings,
    shared: Arc<Shared>,
    address: SocketAddr,
    /// Names this process in its claims.
    holder: String,
    is_stopping: watch::Sender<bool>,
    _listener: JoinSet<()>,
}

impl Run {
    /// Listens, and does not contact NATS yet.
    ///
    /// # Errors
    /// If the pipeline needs workers, or the address cannot be had.
    pub async fn new(served: Served, settings: RunSettings) -> Result<Self> {
        if let Some(station) = served.stations().first() {
            return Err(Error::Fatal(format!(
                "the stage `{}` waits for workers, which a run on a stream has none of; use \
                 `weirline serve`",
                station.id
            )));
        }
        let (listen, admin) = (settings.listen, settings.admin_token.clone());
        Tokens { admin: admin.clone(), ..Tokens::default() }.check(listen).map_err(Error::Fatal)?;
        let (listener, address) = http::bind(listen, "--listen").await.map_err(Error::Fatal)?;
        served.file().pipeline().start_timing();
        let name = served.file().name().to_owned();
        let shared = Arc::new(Shared {
            served: Arc::new(served),
            token: token(&name),
            until_empty: settings.until_empty,
            stats: Mutex::new(Stats { name, version: 1, ..Stats::default() }),
            unreadable: Mutex::default(),
        });
        let (router, mut _listener) = (page::router(&shared, admin)?, JoinSet::new());
        // It answers while the run drains, and so ends only with the run itself.
        _listener.spawn(async move {
            let (_never, stopping) = watch::channel(false);
            http::serve(listener, router, Listening::API, stopping).await;
        });
        let holder = format!("pid {}, run {}", std::process::id(), uuid::Uuid::now_v7());
        Ok(Self { settings, shared, address, holder, is_stopping: Default::default(), _listener })
    }

    /// The address of the admin page, for a browser on this machine.
    pub fn page_url(&self) -> String {
        weirline_admin::url(self.address)
    }

    /// The counts of this process. What waits in its partitions is pending.
    pub fn stats(&self) -> Stats {
        self.shared.stats()
    }

    /// Makes it take no more, and end once what it has is settled.
    pub fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    async fn stopped(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|it| *it).await;
    }

    /// Runs until it is stopped or empty, and waits out every outage.
    ///
    /// # Errors
    /// If a setting is wrong, another process has one of its partitions, or an output fails for good.
    pub async fn run(&self) -> Result<()> {
        let mut last_warning = String::new();
        loop {
            let claimed = tokio::select! {
                claimed = self.claim() => claimed,
                () = self.stopped() => return Ok(()),
            };
            let ended = match claimed {
                Ok((site, partitions)) => {
                    last_warning.clear();
                    self.spell(site, partitions).await
                }
                Err(error) => Err(error),
            };
            let Err(Error::Outage(why)) = ended else { return ended };
            if *self.is_stopping.borrow() {
                return Ok(());
            }
            if std::mem::replace(&mut last_warning, why.clone()) != why {
                let said = format!("{}: {why}; trying again", self.settings.address);
                tracing::warn!("{}", self.shared.served.file().redact(&said));
            }
            *lock(&self.shared.unreadable) = Some(why);
            sleep(PAUSE).await;
        }
    }

    async fn claim(&self) -> Result<(Site, Vec<Arc<Partition>>)> {
        let RunSettings { address, partitions, .. } = &self.settings;
        let nats = Connection::open(address).await?;
        let stream = nats.ensure_stream().await?;
        let numbers = partitions.clone().unwrap_or_else(|| (0..stream.partitions).collect());
        if let Some(number) = numbers.last().filter(|last| **last >= stream.partitions) {
            let last = stream.partitions - 1;
            let why = format!("there is no partition {number}; --partitions takes 0 to {last}");
            return Err(Error::Fatal(why));
        }
        if !stream.keeps_messages {
            let why = "the stream drops messages with their consumer; give it `retention: limits`";
            return Err(Error::Fatal(why.into()));
        }
        let (site, lease) = (Site::open(nats, stream).await?, address.lease());
        let names =
            Vec::from_iter(numbers.iter().map(|it| Names::new(&site, &self.shared.token, *it)));
        let free =
            try_join_all(names.iter().map(|it| it.wait_for(&site, &self.holder, lease))).await?;
        let claimed = names.into_iter().zip(free).map(async |(names, free)| {
            Partition::claim(site.clone(), names, free, lease).await.map(Arc::new)
        });
        let partitions = try_join_all(claimed).await?;
        Ok((site, partitions))
    }

    async fn spell(&self, site: Site, partitions: Vec<Arc<Partition>>) -> Result<()> {
        let (give, loads) = mpsc::channel(1);
        let (mut keepers, mut readers) = (JoinSet::new(), JoinSet::new());
        for partition in partitions.iter().map(Arc::clone) {
            let reader = Reader::new(Arc::clone(&partition), Arc::clone(&self.shared));
            readers.spawn(reader.run(give.clone()));
            keepers.spawn(async move { partition.keep().await });
        }
        drop(give);
        let (shared, runtime, is_over) =
            (Arc::clone(&self.shared), Handle::current(), false.into());
        let feed =
            Arc::new(Feed { shared, site, partitions, loads: loads.into(), runtime, is_over });
        let (mut ran, mut failure) = (start_runner(Arc::clone(&feed))?, None);
        let steer = async {
            loop {
                tokio::select! {
                    Some(Ok(Err(error))) = readers.join_next() => failure = Some(error),
                    () = sleep(PAUSE) => continue,
                    () = self.stopped() => {
                        readers.abort_all();
                        sleep(DRAIN).await;
                    }
                }
                break feed.is_over.store(true, Relaxed);
            }
        };
        let ran = tokio::select! {
            ran = &mut ran => ran,
            () = steer => ran.await,
        };
        feed.is_over.store(true, Relaxed);
        tokio::join!(readers.shutdown(), keepers.shutdown());
        let _ = timeout(RELEASE, join_all(feed.partitions.iter().map(|it| it.release()))).await;
        note_progress(&feed, None);
        lock(&self.shared.stats).pending = 0;
        match (failure, ran.unwrap_or(Err(RunError::Panicked))) {
            (Some(error), _) => Err(error),
            (None, Ok(())) => Ok(()),
            (None, Err(RunError::Stopped)) => {
                Err(Error::Outage("its claims could not be renewed in time".into()))
            }
            (None, Err(error)) => Err(Error::Fatal(error.to_string())),
        }
    }
}

fn start_runner(feed: Arc<Feed>) -> Result<oneshot::Receiver<std::result::Result<(), RunError>>> {
    let (done, ran) = oneshot::channel();
    let run = move || {
        let runner = Runner::new(Arc::clone(&feed.shared.served));
        drop(done.send(runner.run(Arc::clone(&feed), |outage| note_progress(&feed, outage))));
    };
    let thread = std::thread::Builder::new().name("runner".into()).stack_size(8 << 20).spawn(run);
    thread.map(|_| ran).map_err(|why| Error::Fatal(format!("cannot start a thread: {why}")))
}

fn note_progress(feed: &Feed, outage: Option<String>) {
    let mut stats = lock(&feed.shared.stats);
    stats.unstarted = feed.partitions.iter().map(|it| it.backlog.load(Relaxed)).sum();
    stats.problem = outage;
}
