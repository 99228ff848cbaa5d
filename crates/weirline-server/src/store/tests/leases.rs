//! What the death of a server does to the work that was handed out.

use serde_json::json;

use super::visits::Verdict;
use super::*;

#[test]
fn a_lease_outlives_the_server_and_ends_on_time() {
    let mut bench = fresh();
    bench.send(&[json!({ "id": "a" }), json!({ "id": "b" })], None);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    let line = Line::Remote("w".into());
    let tasks = bench.lease("w", &line, 9, &mut 0);
    bench.reopen().unwrap();
    bench.pass(LEASE_MS - 1);
    assert!(bench.lease("w", &line, 9, &mut 0).is_empty());
    assert!(Verdict::Done.give(&bench, "w", tasks[0].handle()));
    bench.pass(1);
    assert!(!Verdict::Done.give(&bench, "w", tasks[1].handle()));
    assert!(block_on(bench.lapse()).unwrap());
    assert_eq!(bench.lease("w", &line, 9, &mut 0)[0].sequence, tasks[1].sequence);
}

#[test]
fn a_load_is_suspect_after_two_deaths_but_not_after_releases() {
    let mut bench = fresh();
    bench.send(&[json!({ "id": "a" })], None);
    for _ in 0..3 {
        let taker = bench.runner(1, Shape::Local);
        assert!(!bench.next(taker).unwrap().is_suspect);
        block_on(bench.release_runner(taker.runner)).unwrap();
    }
    for is_suspect in [false, false, true] {
        assert_eq!(bench.next(bench.runner(1, Shape::Local)).unwrap().is_suspect, is_suspect);
        bench.reopen().unwrap();
    }
}
