//! Finding the versions of an id, wherever they are.

use weirline_client::wire::State;
use weirline_documents::serve::End;

use super::*;

#[test]
fn a_look_up_gives_the_latest_twenty_versions_in_any_state_among_other_ids() {
    for state in ["unstarted", "waiting", "delivered", "dead"] {
        let bench = fresh();
        let shape = if state == "waiting" { Shape::Remote } else { Shape::Local };
        let taker = bench.runner(1, shape);
        let send = |id| match state {
            "dead" => order::bury(&bench, taker, id),
            _ => bench.send_ids(&[id]),
        };
        let sent = Vec::from_iter([["a"; 21], ["b"; 21]].concat().into_iter().map(send));
        if state != "unstarted" {
            bench.work(taker, shape);
        }
        assert_eq!(
            bench.look_up("a"),
            Vec::from_iter(sent[1..21].iter().rev().copied()),
            "{state}"
        );
    }
}

#[test]
fn a_document_is_found_under_its_own_id_and_the_one_that_a_stage_gave() {
    let bench = fresh();
    let first = bench.send_ids(&["a", "a", "b", "c"]);
    let sighted = |id: &str| {
        let at = (first - 1..first + 9).filter_map(|sequence| {
            block_on(bench.sighting(bench.pipeline, id.into(), sequence)).unwrap()
        });
        let sequences = Vec::from_iter(at.rev().map(|it| it.sequence));
        assert_eq!(sequences, bench.look_up(id));
        Vec::from_iter(sequences.iter().map(|it| it - first))
    };
    assert_eq!(["a", "b", "x"].map(sighted), [vec![1, 0], vec![2], vec![]]);

    let taker = bench.runner(1, Shape::Local);
    let mut load = Shape::Local.run(bench.next(taker).unwrap());
    load.passages[2].later_id = Some("x".into());
    bench.finish(taker, load);
    assert_eq!(["a", "b", "x"].map(sighted), [vec![1, 0], vec![2], vec![2]]);

    let dead = bench.send_ids(&["d"]) - first;
    let mut load = Shape::Local.run(bench.next(taker).unwrap());
    load.passages[0].later_id = Some("y".into());
    load.passages[0].end = End::at_outputs("refused".into());
    bench.finish(taker, load);
    assert_eq!(["d", "y"].map(sighted), [[dead], [dead]]);
    block_on(bench.replay(bench.pipeline, vec![first + dead])).unwrap();
    assert_eq!(["d", "y"].map(sighted), [[dead], [dead]]);
}

#[test]
fn each_version_is_found_by_its_number_in_its_batch_and_after_a_station() {
    for shape in [Shape::Local, Shape::Remote] {
        let bench = fresh();
        let (sent, taker) = (["a"; 3].map(|id| bench.send_ids(&[id])), bench.runner(1, shape));
        let progress = |at| block_on(bench.sighting(bench.pipeline, "a".into(), at)).unwrap();
        let all = || sent.map(|at| progress(at).unwrap().progress);
        assert!(all().iter().all(|it| matches!(it, Progress::Unstarted { is_held: false })));
        for _ in 0..=sent.len() {
            bench.work(taker, shape);
            bench.answer_all(Verdict::Done);
        }
        assert!(all().iter().all(|it| matches!(it, Progress::Finished { is_delivered: true, .. })));
    }
}

#[test]
fn a_look_up_says_whether_a_worker_still_has_to_answer() {
    let bench = fresh();
    bench.send_ids(&["a", "b", "c"]);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    assert!(Verdict::Done.give(&bench, "w", bench.lease_remote(3)[1].handle()));
    let is_open = ["a", "b", "c"].map(|id| {
        match block_on(bench.history(bench.pipeline, id.into())).unwrap()[0].progress {
            Progress::AtStation { is_open, .. } => is_open,
            _ => panic!("`{id}` is not at its station"),
        }
    });
    assert_eq!(is_open, [true, false, true]);
}

#[test]
fn the_recent_documents_are_the_last_to_end_in_any_way() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Local);
    let mut ended = Vec::new();
    for _ in 0..3 {
        let first = bench.send(&[json!({ "id": "b" }), json!({ "id": "c", "drop": true })], None);
        bench.work(taker, Shape::Local);
        ended.extend([(first, State::Delivered), (first + 1, State::Discarded)]);
        ended.extend(["d", "e"].map(|id| (bench.send_ids(&[id]), State::Delivered)));
        bench.work(taker, Shape::Local);
        ended.extend(["f", "g"].map(|id| (order::bury(&bench, taker, id), State::Dead)));
        bench.pass(1);
    }
    ended.reverse();
    for most in 1..=ended.len() {
        let recent = block_on(bench.recent(bench.pipeline, most)).unwrap();
        assert_eq!(Vec::from_iter(recent.iter().map(|it| (it.sequence, it.state))), ended[..most]);
    }
}

#[test]
fn past_either_limit_only_the_oldest_documents_are_forgotten() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Local);
    let deliver = |id| {
        bench.send(&[json!({ "id": id, "text": "x".repeat(RETENTION.bytes as usize / 4) })], None);
        bench.work(taker, Shape::Local);
        bench.pass(1);
    };
    let ids = ["a", "b", "c", "d"];
    let kept = || ids.map(|id| bench.look_up(id).len());
    ids.into_iter().for_each(deliver);
    assert_eq!(kept(), [0, 1, 1, 1]);
    bench.pass(RETENTION.time.as_millis() as i64 - 2);
    assert!(block_on(bench.expire()).unwrap());
    assert_eq!(kept(), [0, 0, 1, 1]);
}
