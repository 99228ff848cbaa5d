//! How a store behaves, on any database. Each test gets its store from [`fresh`], which is in
//! PostgreSQL if `WEIRLINE_POSTGRES_URL` names a database whose user may create others.

mod claims;
mod formats;
mod leases;
mod legs;
mod letters;
mod loads;
mod lookups;
mod model;
mod order;
mod pipelines;
mod random;
#[cfg(feature = "postgres")]
mod shared;
mod signals;
mod visits;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use pollster::block_on;
use serde_json::{Value, json};
use tempfile::TempDir;
use weirline_client::wire::{DeadLetter, Selection};
use weirline_documents::Action;
use weirline_documents::serve::{File, Load, Record};

use self::legs::Shape;
use self::visits::Verdict;
use super::sql::{Access, Parameter, Row, Sql, with};
use super::*;

const RETENTION: Retention = Retention { bytes: 20_000, time: Duration::from_secs(3600) };
const LEASE_MS: i64 = 10_000;

/// A store with one pipeline, and a clock that moves only when it is told to.
struct Bench {
    /// None while it is closed.
    store: Option<Store>,
    data: Data,
    folder: TempDir,
    clock: Arc<AtomicI64>,
    pipeline: i64,
}

fn fresh() -> Bench {
    #[cfg(feature = "postgres")]
    return fresh_in(shared::database());
    #[cfg(not(feature = "postgres"))]
    fresh_in(None)
}

/// By default in SQLite.
fn fresh_in(data: Option<Data>) -> Bench {
    // Syncs cost nothing in memory, and nothing here cuts the power.
    let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
    let clock = Arc::new(AtomicI64::new(1_800_000_000_000));
    let data = data.unwrap_or_else(|| Data::Folder(folder.path().into()));
    let mut bench = Bench { store: None, data, folder, clock, pipeline: 0 };
    bench.reopen().unwrap();
    bench.pipeline = block_on(bench.register("test".into(), "first".into())).unwrap().number;
    bench
}

impl std::ops::Deref for Bench {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store.as_ref().unwrap()
    }
}

impl Bench {
    fn reopen(&mut self) -> Result<()> {
        self.store = None;
        self.store = Some(self.open()?);
        // As the other servers do in time.
        self.takeover().map_or(Ok(()), |_| block_on(self.release_runners_before(Some(i64::MAX))))
    }

    fn open(&self) -> Result<Store> {
        let wrap = |sql| Box::new(Clocked(sql, Arc::clone(&self.clock))) as Box<dyn Sql>;
        Store::open_through(&self.data, RETENTION, Duration::from_millis(LEASE_MS as u64), wrap)
    }

    /// Closes the store, and gives a connection to its database.
    fn connect(&mut self) -> Box<dyn Sql> {
        self.store = None;
        match &self.data {
            Data::Folder(folder) => Box::new(sqlite::Sqlite::open(folder, 1).unwrap()),
            #[cfg(feature = "postgres")]
            Data::Postgres(url) => Box::new(shared::connect(url)),
        }
    }

    fn now(&self) -> i64 {
        self.clock.load(Ordering::SeqCst)
    }

    fn pass(&self, millis: i64) {
        self.clock.fetch_add(millis, Ordering::SeqCst);
    }

    /// Accepts one batch, and gives the sequence number of its first document.
    fn send(&self, documents: &[Value], file: Option<&[u8]>) -> i64 {
        let mut records = Vec::from_iter(documents.iter().map(|it| {
            let id = it["id"].as_str().map(String::from);
            Record::new(id, String::new, Some(Action::Add), it.to_string(), self.now())
        }));
        let contents = Vec::from_iter(file.map(|content| {
            let file = File::new("sent".into(), Some("text/plain".into()), content.len(), 7);
            records[0].files.push(file.clone());
            (file.key, content.to_vec())
        }));
        let batches = vec![Batch::new(&records, contents)];
        block_on(self.accept(self.pipeline, batches, u64::MAX)).unwrap().unwrap()
    }

    /// The same for documents that have only these ids.
    fn send_ids(&self, ids: &[&str]) -> i64 {
        self.send(&Vec::from_iter(ids.iter().map(|id| json!({ "id": id }))), None)
    }

    fn runner(&self, version: u32, shape: Shape) -> Taker {
        let (runner, has_stations) = (block_on(self.add_runner()).unwrap(), shape != Shape::Local);
        Taker {
            pipeline: self.pipeline,
            version,
            runner,
            most: 100,
            most_bytes: 512 << 10,
            has_stations,
        }
    }

    fn next(&self, taker: Taker) -> Option<Load<Taken>> {
        block_on(self.take(taker)).unwrap()
    }

    fn finish(&self, taker: Taker, load: Load<Taken>) {
        block_on(self.settle(taker, Arc::new([Settlement::new(taker, load)]))).unwrap();
    }

    /// Runs and settles all that there is to take.
    fn work(&self, taker: Taker, shape: Shape) {
        while let Some(load) = self.next(taker) {
            self.finish(taker, shape.run(load));
        }
    }

    fn lease(&self, worker: &str, line: &Line, most: usize, seen: &mut i64) -> Vec<Task> {
        let (worker, lease) = (worker.to_owned(), Duration::from_millis(LEASE_MS as u64));
        let pipeline = self.pipeline;
        let terms = Terms { pipeline, worker, most, lease, query: None, needs_action: false };
        block_on(self.claim(&Arc::new(terms), line, seen)).unwrap()
    }

    /// Leases tasks at the `remote` stage.
    fn lease_remote(&self, most: usize) -> Vec<Task> {
        self.lease("w", &Line::Remote("w".into()), most, &mut 0)
    }

    /// Gives `verdict` on all that is offered at the `remote` stage.
    fn answer_all(&self, verdict: Verdict) {
        for task in self.lease_remote(100) {
            assert!(verdict.give(self, "w", task.handle()));
        }
    }

    /// Whether the handle still named a task.
    fn answer(&self, handle: Handle, change: impl FnOnce(&mut Task) + Send + 'static) -> bool {
        let items = vec![(handle, change)];
        let revised = self.revise(self.pipeline, items, |task, change| task.map(change).is_some());
        block_on(revised).unwrap()[0]
    }

    fn letters(&self) -> Vec<DeadLetter> {
        let filter = Filter { selection: Selection::default(), query: None, most: 1000 };
        block_on(self.search(self.pipeline, Arc::new(filter))).unwrap().letters
    }

    /// The sequence numbers that a look-up of `id` gives.
    fn look_up(&self, id: &str) -> Vec<i64> {
        let history = block_on(self.history(self.pipeline, id.into())).unwrap();
        history.iter().map(|it| it.sequence).collect()
    }

    /// How many are delivered, discarded, dead and pending.
    fn totals(&self) -> [u64; 4] {
        let counts = block_on(self.counts(self.pipeline)).unwrap();
        let totals = ["delivered", "discarded", "dead", "pending"].map(|name| counts.of(name));
        assert_eq!(counts.of("received"), totals.iter().sum::<u64>());
        totals
    }

    fn number(&self, sql: &'static str) -> i64 {
        let row = block_on(self.transact(Access::Read, move |tx| tx.sql.row(sql, with![])));
        row.unwrap().unwrap().number()
    }
}

fn loaded(load: &Load<Taken>) -> Vec<i64> {
    load.passages.iter().map(|it| it.sequence).collect()
}

fn leased(tasks: &[Task]) -> Vec<i64> {
    tasks.iter().map(|it| it.sequence).collect()
}

struct Clocked(Box<dyn Sql>, Arc<AtomicI64>);

impl Sql for Clocked {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.0.begin(access)
    }

    fn commit(&mut self, signals: &[Signal]) -> Result<()> {
        self.0.commit(signals)
    }

    fn roll_back(&mut self) {
        self.0.roll_back();
    }

    fn call(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
        width: usize,
        found: &mut dyn FnMut(usize, Row),
    ) -> Result<u64> {
        self.0.call(sql, parameters, width, found)
    }

    fn define(&mut self, script: &str) -> Result<()> {
        self.0.define(script)
    }

    fn now(&mut self) -> Result<i64> {
        Ok(self.1.load(Ordering::SeqCst))
    }
}
