//! Versions of one id, where a replay or a new pipeline could mix them up.

use serde_json::json;
use weirline_documents::serve::End;

use super::*;

/// Makes a dead letter of a new document, and gives its sequence number.
pub fn bury(bench: &Bench, taker: Taker, id: &str) -> i64 {
    let sequence = bench.send(&[json!({ "id": id })], None);
    let mut load = Shape::Local.run(bench.next(taker).unwrap());
    load.passages[0].end = End::at_outputs("refused".into());
    bench.finish(taker, load);
    sequence
}

#[test]
fn a_replay_that_a_running_version_overtakes_is_discarded() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Local);
    let letter = bury(&bench, taker, "a");
    bench.send(&[json!({ "id": "a" })], None);
    let running = bench.next(taker).unwrap();
    assert_eq!(block_on(bench.replay(bench.pipeline, vec![letter])).unwrap(), (1, 0));
    assert!(bench.next(taker).is_none());
    bench.finish(taker, Shape::Local.run(running));
    bench.work(taker, Shape::Local);
    assert_eq!(bench.totals(), [1, 1, 0, 0]);
}

#[test]
fn a_replay_waits_to_see_which_ids_the_stages_give() {
    for (given, totals) in [("x", [1, 1, 0, 0]), ("y", [2, 0, 0, 0])] {
        let bench = fresh();
        let taker = bench.runner(1, Shape::Local);
        let letter = bench.send(&[json!({ "id": "a" })], None);
        let mut load = Shape::Local.run(bench.next(taker).unwrap());
        load.passages[0].end = End::at_outputs("refused".into());
        load.passages[0].later_id = Some("x".into());
        bench.finish(taker, load);

        bench.send(&[json!({ "id": "b" })], None);
        let mut running = Shape::Local.run(bench.next(taker).unwrap());
        running.passages[0].later_id = Some(given.into());
        assert_eq!(block_on(bench.replay(bench.pipeline, vec![letter])).unwrap(), (1, 0));
        bench.work(taker, Shape::Local);
        bench.finish(taker, running);
        bench.work(taker, Shape::Local);
        assert_eq!(bench.totals(), totals);
    }
}

#[test]
fn a_pipeline_without_stations_waits_for_an_id_at_an_old_one() {
    let bench = fresh();
    let old = bench.runner(1, Shape::Remote);
    bench.send(&[json!({ "id": "a" })], None);
    bench.work(old, Shape::Remote);
    assert!(block_on(bench.apply(bench.pipeline, 1, "api".into(), "local".into())).unwrap());
    let new = bench.runner(2, Shape::Local);
    bench.send(&[json!({ "id": "a" }), json!({ "id": "b" })], None);
    bench.work(new, Shape::Local);
    assert_eq!(bench.totals(), [1, 0, 0, 2]);

    let task = bench.lease("w", &Line::Remote("w".into()), 9, &mut 0).remove(0);
    assert!(visits::Verdict::Done.give(&bench, "w", task.handle()));
    bench.work(old, Shape::Remote);
    bench.work(new, Shape::Local);
    assert_eq!(bench.totals(), [3, 0, 0, 0]);
}

#[test]
fn a_look_up_gives_the_latest_versions_in_whatever_order_they_finished() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Remote);
    bench.send(&vec![json!({ "id": "a" }); 22], None);
    let last = bench.send(&[json!({ "id": "a", "drop": true })], None);
    bench.work(taker, Shape::Remote);
    while let Some(task) = bench.lease("w", &Line::Remote("w".into()), 1, &mut 0).pop() {
        assert!(visits::Verdict::Done.give(&bench, "w", task.handle()));
        bench.work(taker, Shape::Remote);
    }
    let history = block_on(bench.history(bench.pipeline, "a".into())).unwrap();
    let sequences = Vec::from_iter(history.iter().map(|it| it.sequence));
    assert_eq!(sequences, Vec::from_iter((last - 19..=last).rev()));
}

#[test]
fn a_held_version_cannot_jump_its_turn_by_failing() {
    for is_lasting in [false, true] {
        let bench = fresh();
        let taker = bench.runner(1, Shape::Remote);
        let first = bench.send(&[json!({ "id": "a" }), json!({ "id": "a" })], None);
        bench.work(taker, Shape::Remote);
        let held = block_on(bench.first_task(first + 1)).unwrap().flatten().unwrap();
        bench.answer(Handle { claim: None, ..held.handle() }, move |it| it.fail("no", is_lasting));
        bench.pass(legs::REST_MS);
        block_on(bench.lapse()).unwrap();
        assert!(bench.next(taker).is_none());
        let offered = bench.lease("w", &Line::Remote("w".into()), 9, &mut 0);
        assert_eq!(Vec::from_iter(offered.iter().map(|it| it.sequence)), [first]);
    }
}
