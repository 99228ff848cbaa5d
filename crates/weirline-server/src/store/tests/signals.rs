//! Whoever waits for work is woken when there is some.

use super::*;

#[track_caller]
fn wakes<T>(bench: &Bench, signal: fn(i64) -> Signal, change: impl FnOnce() -> T) -> T {
    let watch = bench.watch(signal(bench.pipeline));
    let result = change();
    assert!(watch.has_changed().unwrap(), "no {:?}", signal(bench.pipeline));
    result
}

#[test]
fn a_runner_is_woken_by_all_that_gives_it_work() {
    let bench = fresh();
    let (pipeline, taker) = (bench.pipeline, bench.runner(1, Shape::Local));
    let letter = order::bury(&bench, taker, "dead");
    wakes(&bench, Signal::Work, || bench.send_ids(&["a"]));
    let load = Shape::Local.run(bench.next(taker).unwrap());
    bench.send_ids(&["a"]);
    wakes(&bench, Signal::Work, || bench.finish(taker, load));
    bench.next(taker).unwrap();
    wakes(&bench, Signal::Work, || block_on(bench.release_runner(taker.runner)).unwrap());
    wakes(&bench, Signal::Work, || block_on(bench.replay(pipeline, vec![letter])).unwrap());
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    block_on(bench.pause(pipeline, true)).unwrap();
    wakes(&bench, Signal::Work, || block_on(bench.pause(pipeline, false)).unwrap());
    wakes(&bench, Signal::Work, || bench.answer_all(Verdict::Done));
    let apply = || block_on(bench.apply(pipeline, 1, "api".into(), "second".into())).unwrap();
    wakes(&bench, Signal::Setup, apply);
}

#[test]
fn a_worker_is_woken_by_all_that_offers_a_task() {
    let bench = fresh();
    let (pipeline, taker) = (bench.pipeline, bench.runner(1, Shape::Remote));
    bench.send_ids(&["a", "a"]);
    wakes(&bench, Signal::Offer, || bench.work(taker, Shape::Remote));
    wakes(&bench, Signal::Offer, || bench.answer_all(Verdict::Release));
    bench.lease_remote(1);
    bench.pass(LEASE_MS);
    wakes(&bench, Signal::Offer, || block_on(bench.lapse()).unwrap());
    block_on(bench.pause(pipeline, true)).unwrap();
    wakes(&bench, Signal::Offer, || block_on(bench.pause(pipeline, false)).unwrap());
    bench.answer_all(Verdict::Done);
    wakes(&bench, Signal::Offer, || bench.work(taker, Shape::Remote));
}
