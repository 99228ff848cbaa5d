//! What only a store with several servers does.

use serde_json::json;

use super::*;
use crate::store::postgres::{Address, Postgres};

pub(super) fn connect(url: &str) -> Postgres {
    Postgres::open(&Address::parse(url).unwrap(), 0).unwrap()
}

/// A new one, if the tests are to run on PostgreSQL.
pub(super) fn database() -> Option<Data> {
    let url = std::env::var("WEIRLINE_POSTGRES_URL").ok()?;
    let name = format!("store_{}", uuid::Uuid::now_v7().simple());
    connect(&url).call(format!("CREATE DATABASE {name}").leak(), &[], 0, &mut |_, _| {}).unwrap();
    Some(Data::Postgres(format!("{url}{}dbname={name}", if url.contains('?') { '&' } else { '?' })))
}

#[test]
#[ignore = "needs WEIRLINE_POSTGRES_URL"]
fn a_silent_runner_loses_its_work_to_another_server_and_cannot_settle_it() {
    let bench = fresh_in(Some(database().unwrap()));
    let other = bench.open().unwrap();
    let mut work = other.watch(Signal::Work(bench.pipeline));
    bench.send(&[json!({ "id": "a" })], None);
    block_on(work.changed()).unwrap();
    let silent = bench.runner(1, Shape::Local);
    let load = bench.next(silent).unwrap();
    bench.send(&[json!({ "id": "a" })], None);

    let heir = bench.runner(1, Shape::Local);
    for renewed in [vec![silent, heir], vec![heir]] {
        assert!(block_on(other.take(heir)).unwrap().is_none());
        bench.pass(LEASE_MS - 1);
        assert!(renewed.iter().all(|it| block_on(bench.renew_runner(it.runner)).unwrap()));
        bench.pass(2);
        block_on(other.release_runners_before(None)).unwrap();
    }
    assert!(!block_on(bench.renew_runner(silent.runner)).unwrap());
    let taken_over = block_on(other.take(heir)).unwrap().unwrap();
    bench.finish(silent, Shape::Local.run(load));
    assert_eq!(bench.totals(), [0, 0, 0, 2]);
    bench.finish(heir, Shape::Local.run(taken_over));
    assert_eq!(bench.totals(), [2, 0, 0, 0]);
}

#[test]
#[ignore = "needs WEIRLINE_POSTGRES_URL"]
fn a_server_writes_no_more_once_a_newer_one_has_migrated() {
    let bench = fresh_in(Some(database().unwrap()));
    let Data::Postgres(url) = &bench.data else { unreachable!() };
    let steps = [&format::MIGRATIONS[..], &["CREATE TABLE later (n INTEGER)"]].concat();
    format::migrate(&mut connect(url), &steps).unwrap();
    assert!(block_on(bench.pause(bench.pipeline, true)).unwrap_err().0.contains("run a newer one"));
}
