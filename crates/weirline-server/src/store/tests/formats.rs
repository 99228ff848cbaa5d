//! Opening stores that other builds have written.

use std::fs;

use serde_json::json;

use super::format::{MIGRATIONS, migrate};
use super::visits::Verdict;
use super::*;

/// What [`filled`] leaves, as compressed SQLite. Once its format is released it never changes.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/store/tests/format-1.db.zst");

/// With a finished batch, a dead letter, an entry with children and a batch.
fn filled() -> Bench {
    let bench = fresh();
    let local = bench.runner(1, Shape::Local);
    bench.send(&[json!({ "id": "done" }), json!({ "id": "dropped", "drop": true })], None);
    bench.work(local, Shape::Local);
    order::bury(&bench, local, "dead");
    assert!(block_on(bench.apply(bench.pipeline, 1, "api".into(), "second".into())).unwrap());
    bench.send(&[json!({ "id": "family", "items": ["a", "b", "c", "d", "e"] })], Some(b"text"));
    bench.work(bench.runner(2, Shape::Remote), Shape::Remote);
    let tasks = bench.lease("w", &Line::Remote("w".into()), 4, &mut 0);
    let verdicts = [Verdict::Done, Verdict::Discard, Verdict::Save, Verdict::Fail];
    for (task, verdict) in tasks.iter().zip(verdicts) {
        assert!(verdict.give(&bench, "w", task.handle()));
    }
    bench.send(&[json!({ "id": "new" })], None);
    bench
}

fn assert_whole(bench: &Bench) {
    assert_eq!(bench.totals(), [1, 1, 1, 2]);
    let only = |id: &str| {
        let [sighting] =
            block_on(bench.history(bench.pipeline, id.into())).unwrap().try_into().ok()?;
        let Sighting { record, .. } = &sighting;
        assert_eq!((&*record.id, record.action), (id, Some(Action::Add)));
        assert_eq!(record.accepted_at, bench.now());
        assert_eq!(serde_json::from_str::<Value>(&record.body).unwrap()["id"], id);
        Some(sighting)
    };
    let [done, dropped, dead, family, new] =
        ["done", "dropped", "dead", "family", "new"].map(|id| only(id).unwrap());
    let Progress::Finished { is_delivered: true, version: 1, lineage, .. } = done.progress else {
        panic!("it is not delivered");
    };
    Shape::Local.served().trace(&done.record, &lineage).unwrap();
    assert!(matches!(dropped.progress, Progress::Finished { is_delivered: false, .. }));
    assert!(
        matches!(dead.progress, Progress::Dead { cause, version: 1, .. } if cause == "refused")
    );
    assert!(matches!(new.progress, Progress::Unstarted { is_held: false }));
    let Progress::AtStation { version: 2, checkpoint, parts, .. } = &family.progress else {
        panic!("it is not at its station");
    };
    assert_eq!((&*checkpoint.stage, parts.len(), parts[0].patience.attempts), ("w", 5, 2));
    let saved = json!({ "id": "family#2", "items": "c", "parent_id": "family", "saved": true });
    assert_eq!(serde_json::from_str::<Value>(parts[2].body()).unwrap(), saved);
    let served = Shape::Remote.served();
    served.trace_waiting((family.sequence, &family.record), checkpoint, parts).unwrap();
    let file = &family.record.files[0];
    assert_eq!((&*file.name, file.bytes, file.saved_at), ("sent", 4, 7));
    assert_eq!(block_on(bench.file(family.sequence, file.key)).unwrap().unwrap(), b"text");

    assert_eq!(block_on(bench.replay(bench.pipeline, vec![dead.sequence])).unwrap(), (1, 0));
    bench.pass(LEASE_MS);
    block_on(bench.lapse()).unwrap();
    let (taker, mut answered) = (bench.runner(2, Shape::Remote), 0);
    bench.work(taker, Shape::Remote);
    while let Some(task) = bench.lease("w", &Line::Remote("w".into()), 1, &mut 0).pop() {
        answered += u32::from(Verdict::Done.give(bench, "w", task.handle()));
    }
    bench.work(taker, Shape::Remote);
    assert_eq!((answered, bench.totals()), (5, [4, 1, 0, 0]));
}

fn and_then(steps: &[&'static str]) -> Vec<&'static str> {
    [&MIGRATIONS, steps].concat()
}

#[test]
fn a_stored_file_of_format_1_opens_whole() {
    if std::env::var_os("WEIRLINE_WRITE_FIXTURE").is_some() {
        let mut bench = filled();
        drop(bench.connect());
        let database = fs::read(bench.folder.path().join("weirline.db")).unwrap();
        fs::write(FIXTURE, zstd::encode_all(&*database, 19).unwrap()).unwrap();
    }
    let mut bench = fresh_in(None);
    drop(bench.connect());
    let database = zstd::decode_all(&*fs::read(FIXTURE).unwrap()).unwrap();
    fs::write(bench.folder.path().join("weirline.db"), database).unwrap();
    #[cfg(feature = "postgres")]
    if let Some(Data::Postgres(url)) = shared::database() {
        assert_eq!(move_store(bench.folder.path(), &url).unwrap(), 5);
        bench.data = Data::Postgres(url);
    }
    bench.reopen().unwrap();
    assert_whole(&bench);
}

#[test]
fn a_newer_format_is_refused() {
    let mut bench = fresh();
    migrate(&mut *bench.connect(), &and_then(&["CREATE TABLE later (n INTEGER)"])).unwrap();
    let (refusal, known) = (bench.reopen().unwrap_err().0, MIGRATIONS.len());
    assert!(refusal.contains(&format!("has format {}", known + 1)), "{refusal}");
    assert!(refusal.contains(&format!("only up to {known}")), "{refusal}");
}

#[test]
fn a_migration_runs_once_and_keeps_the_data() {
    let mut bench = filled();
    let steps = and_then(&["CREATE TABLE later AS SELECT sequence FROM letters"]);
    let mut sql = bench.connect();
    migrate(&mut *sql, &steps).unwrap();
    migrate(&mut *sql, &steps).unwrap();
    // Lets this build open what the next one has made.
    assert_eq!(sql.run("UPDATE store SET format = format - 1", with![]).unwrap(), 1);
    bench.reopen().unwrap();
    assert_eq!(bench.number("SELECT count(*) FROM later"), 1);
    assert_whole(&bench);
}

#[test]
fn a_failing_migration_changes_nothing() {
    let mut bench = filled();
    let steps = and_then(&["DROP TABLE letters", "DELETE FROM tasks; DELETE FROM missing"]);
    let mut sql = bench.connect();
    assert!(migrate(&mut *sql, &steps).unwrap_err().0.contains("missing"));
    bench.reopen().unwrap();
    assert_eq!(bench.number("SELECT format FROM store"), MIGRATIONS.len() as i64);
    assert_whole(&bench);
}
