//! What a runner is given at once, and what becomes of it when the runner goes.

use weirline_documents::serve::End;

use super::*;

/// Sends each document alone, and gives their sequence numbers with a runner that can take them:
/// from their batches, or from a station.
fn waiting(bench: &Bench, shape: Shape, count: usize, bytes: usize) -> (Vec<i64>, Taker) {
    let send =
        |id: usize| bench.send(&[json!({ "id": id.to_string(), "text": "x".repeat(bytes) })], None);
    let (sequences, taker) = (Vec::from_iter((0..count).map(send)), bench.runner(1, shape));
    if shape == Shape::Remote {
        bench.work(taker, shape);
        bench.answer_all(Verdict::Done);
    }
    (sequences, taker)
}

#[test]
fn loads_keep_to_their_limits_and_only_the_last_says_so() {
    for shape in [Shape::Local, Shape::Remote] {
        for (bytes, most, most_bytes, sizes) in
            [(1, 10, 50_000, &[10, 2][..]), (20_000, 10, 50_000, &[2, 2, 1]), (1, 10, 1, &[1, 1])]
        {
            let bench = fresh();
            let (sequences, taker) = waiting(&bench, shape, sizes.iter().sum(), bytes);
            let mut left = &sequences[..];
            for &size in sizes {
                let load = bench.next(Taker { most, most_bytes, ..taker }).unwrap();
                assert_eq!(loaded(&load), left.split_off(..size).unwrap(), "{shape:?}");
                assert_eq!(load.is_last, left.is_empty(), "{shape:?}");
            }
        }
    }
}

#[test]
fn a_batch_is_refused_once_the_backlog_is_full() {
    let bench = fresh();
    bench.send_ids(&["a", "b"]);
    let accept = |max_backlog| {
        let record = Record::new(Some("c".into()), String::new, None, "{}".into(), 0);
        let batches = vec![Batch::new(&[record], Vec::new())];
        block_on(bench.accept(bench.pipeline, batches, max_backlog)).unwrap().is_some()
    };
    assert_eq!([accept(2), accept(3)], [false, true]);
    assert_eq!(bench.totals(), [0, 0, 0, 3]);
}

#[test]
fn an_id_that_is_under_way_holds_back_only_the_batches_that_depend_on_it() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Local);
    bench.send_ids(&["a"]);
    bench.next(taker).unwrap();
    for _ in 0..20 {
        bench.send_ids(&["a", "b"]);
    }
    bench.send_ids(&["b"]);
    let free = bench.send_ids(&["c"]);
    assert_eq!(loaded(&bench.next(taker).unwrap()), [free]);
}

#[test]
fn only_the_deaths_of_runners_make_a_document_from_a_station_suspect() {
    let mut bench = fresh();
    bench.send_ids(&["a"]);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    bench.answer_all(Verdict::Fail);
    bench.pass(legs::REST_MS);
    block_on(bench.lapse()).unwrap();
    bench.answer_all(Verdict::Fail);
    for _ in 0..3 {
        let taker = bench.runner(1, Shape::Remote);
        assert!(!bench.next(taker).unwrap().is_suspect);
        block_on(bench.release_runner(taker.runner)).unwrap();
    }
    for is_suspect in [false, false, true] {
        assert_eq!(bench.next(bench.runner(1, Shape::Remote)).unwrap().is_suspect, is_suspect);
        bench.reopen().unwrap();
    }
}

#[test]
fn a_documents_crashes_count_until_it_is_cleared_or_dead() {
    let bench = fresh();
    let first = bench.send_ids(&["cleared", "dead", "suspect"]);
    let crashes = || [0, 1, 2].map(|at| block_on(bench.suspect(first + at)).unwrap());
    assert_eq!([crashes(), crashes()], [[0; 3], [1; 3]]);
    block_on(bench.clear(first)).unwrap();
    let taker = bench.runner(1, Shape::Local);
    let mut load = Shape::Local.run(bench.next(taker).unwrap());
    (load.is_suspect, load.passages[1].end) = (true, End::at_outputs("it crashes".into()));
    bench.finish(taker, load);
    assert_eq!(crashes(), [0, 0, 2]);
}

#[test]
fn only_a_silent_runner_loses_its_work_and_it_can_take_and_settle_no_more() {
    for shape in [Shape::Local, Shape::Remote] {
        let bench = fresh();
        let (sequences, alive) = waiting(&bench, shape, 3, 1);
        let silent = bench.runner(1, shape);
        let [_, lost, _] = [alive, silent, alive].map(|it| bench.next(Taker { most: 1, ..it }));
        bench.pass(LEASE_MS + 1);
        assert!(block_on(bench.renew_runner(alive.runner)).unwrap());
        block_on(bench.release_runners_before(None)).unwrap();

        assert!(!block_on(bench.renew_runner(silent.runner)).unwrap());
        assert!(block_on(bench.take(silent)).is_err());
        assert_eq!(loaded(&bench.next(alive).unwrap()), [sequences[1]]);
        bench.finish(silent, shape.run(lost.unwrap()));
        assert_eq!(bench.totals(), [0, 0, 0, 3]);
    }
}

#[test]
fn the_batches_of_one_request_are_numbered_on_from_each_other() {
    let bench = fresh();
    let record = |id: &str| Record::new(Some(id.into()), String::new, None, "{}".into(), 0);
    let batches = [["a", "b"], ["c", "d"]].map(|ids| Batch::new(&ids.map(record), Vec::new()));
    let first = block_on(bench.accept(bench.pipeline, batches.into(), 9)).unwrap().unwrap();
    assert_eq!(["a", "d"].map(|id| bench.look_up(id)), [[first], [first + 3]]);
}

#[test]
fn the_documents_of_one_load_count_where_each_of_them_waits() {
    let bench = fresh();
    bench.send_ids(&["a", "b"]);
    let taker = bench.runner(1, Shape::Remote);
    let mut load = Shape::Remote.run(bench.next(taker).unwrap());
    load.passages[0].end = End::Unstarted;
    bench.finish(taker, load);
    let counts = block_on(bench.counts(bench.pipeline)).unwrap();
    assert_eq!((counts.of("unstarted"), Vec::from_iter(counts.waiting())), (1, vec![("w", 1)]));
}
