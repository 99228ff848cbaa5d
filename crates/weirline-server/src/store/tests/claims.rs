//! Which tasks a worker gets, and what it can do to them.

use weirline_documents::Query;
use weirline_documents::serve::{Answer, Change};

use super::*;

/// Documents with these ids at the `remote` stage, and the sequence number of the first.
fn offered(ids: &[&str]) -> (Bench, i64) {
    let bench = fresh();
    let first = bench.send_ids(ids);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    (bench, first)
}

/// Names the task of a document, whoever has it.
fn handle_of(bench: &Bench, sequence: i64) -> Handle {
    let task = block_on(bench.first_task(sequence)).unwrap().flatten().unwrap();
    Handle { claim: None, ..task.handle() }
}

pub fn lease_by(bench: &Bench, query: Value, most: usize, seen: &mut i64) -> Vec<i64> {
    let query = Query::from_json(&query.to_string()).unwrap();
    let terms = Terms {
        pipeline: bench.pipeline,
        worker: "w".into(),
        most,
        lease: Duration::from_millis(LEASE_MS as u64),
        needs_action: query.names_action(),
        query: Some(query),
    };
    leased(&block_on(bench.claim(&Arc::new(terms), &Line::Remote("w".into()), seen)).unwrap())
}

#[test]
fn only_a_document_that_is_still_in_its_batch_is_yet_to_get_a_task() {
    let (bench, first) = offered(&["a"]);
    let unstarted = bench.send_ids(&["b"]);
    let has_task = |sequence| block_on(bench.first_task(sequence)).unwrap().map(|it| it.is_some());
    assert_eq!([first, unstarted].map(has_task), [Some(true), None]);
}

#[test]
fn a_query_gets_its_matches_in_order_and_leaves_the_rest() {
    let bench = fresh();
    let documents = (0..12).map(|at| json!({ "id": at.to_string(), "is_wanted": at > 2 }));
    let first = bench.send(&Vec::from_iter(documents), None);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    let mut seen = 0;
    for (most, wanted) in [(2, 3..5), (1, 5..6), (4, 6..10), (9, 10..12), (9, 12..12)] {
        let got = lease_by(&bench, json!({ "equals": { "is_wanted": true } }), most, &mut seen);
        assert_eq!(got, Vec::from_iter(wanted.map(|at| first + at)));
    }
    assert_eq!(leased(&bench.lease_remote(2)), [first, first + 1]);
}

#[test]
fn a_document_without_an_action_meets_only_queries_that_name_none() {
    let (bench, first) = offered(&["a", "b"]);
    assert!(bench.answer(handle_of(&bench, first), |task| task.notes.part.action = None));
    assert_eq!(lease_by(&bench, json!({ "action": "add" }), 9, &mut 0), [first + 1]);
    assert_eq!(lease_by(&bench, json!({ "exists": "id" }), 9, &mut 0), [first]);
}

#[test]
fn a_lease_is_over_once_it_is_released_even_if_the_task_is_leased_again() {
    let (bench, _) = offered(&["a"]);
    let holds = |handle| block_on(bench.task(bench.pipeline, handle)).unwrap().is_some();
    let old = bench.lease_remote(1)[0].handle();
    assert!(Verdict::Release.give(&bench, "w", old));
    assert!(!holds(old));
    let new = bench.lease_remote(1)[0].handle();
    assert_eq!([holds(old), holds(new)], [false, true]);
    assert!(!Verdict::Done.give(&bench, "w", old));
}

#[test]
fn of_two_answers_for_a_task_in_one_request_the_first_counts() {
    let (bench, _) = offered(&["a", "b", "c"]);
    let tasks = bench.lease_remote(3);
    let items = Vec::from([2, 0, 1, 0].map(|at| (tasks[at].handle(), ())));
    let revised = bench.revise(bench.pipeline, items, |task, ()| {
        task.map(|task| task.done("w", Change::default()).unwrap()).is_some()
    });
    assert_eq!(block_on(revised).unwrap(), [true, true, true, false]);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    assert_eq!(bench.totals(), [3, 0, 0, 0]);
}

#[test]
fn a_last_attempt_that_lapses_in_company_is_repeated_alone() {
    let (bench, first) = offered(&["a", "b"]);
    let lapse = |millis| {
        bench.pass(millis);
        assert!(block_on(bench.lapse()).unwrap());
    };
    bench.answer_all(Verdict::Fail);
    lapse(legs::REST_MS);
    assert_eq!(bench.lease_remote(9).len(), 2);
    lapse(LEASE_MS);
    assert_eq!(leased(&bench.lease_remote(9)), [first]);
    bench.answer_all(Verdict::Done);
    lapse(LEASE_MS);
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    assert_eq!(bench.totals(), [1, 0, 1, 0]);
    assert!(bench.letters()[0].cause.contains("the lease of `w` ran out at attempt 3"));
}

#[test]
fn a_held_version_can_be_neither_finished_nor_released() {
    let (bench, first) = offered(&["a", "a"]);
    assert!(bench.answer(handle_of(&bench, first + 1), |task| {
        assert!(task.finish("w", Change::default(), Answer::Done).is_err());
        task.release();
    }));
    assert_eq!(leased(&bench.lease_remote(9)), [first]);
}

#[test]
fn an_extension_starts_a_lease_over_at_its_length_or_that_for_which_it_is_kept() {
    let (bench, _) = offered(&["a"]);
    let (handle, length) = (bench.lease_remote(1)[0].handle(), 3 * LEASE_MS);
    let extend_after = |millis| {
        bench.pass(millis);
        Verdict::Extend.give(&bench, "w", handle)
    };
    assert_eq!([LEASE_MS - 1; 2].map(extend_after), [true; 2]);
    bench.answer(handle, move |task| task.keep("w", Duration::from_millis(length as u64)));
    assert_eq!([length - 1, length - 1, length].map(extend_after), [true, true, false]);
}

#[test]
fn a_write_by_another_worker_of_a_pool_leaves_the_lease_alone() {
    let (bench, first) = offered(&["a"]);
    bench.answer_all(Verdict::Done);
    bench.work(bench.runner(1, Shape::Both), Shape::Both);
    let handle = bench.lease("x", &Line::Pool, 1, &mut 0)[0].handle();
    assert!(Verdict::Done.give(&bench, "y", handle_of(&bench, first)));
    assert!(Verdict::FailForGood.give(&bench, "x", handle));
    bench.work(bench.runner(1, Shape::Both), Shape::Both);
    assert_eq!(bench.letters()[0].cause, "`x`: no luck");
}

#[test]
fn each_file_is_kept_apart_until_its_own_document_finishes() {
    let bench = fresh();
    let [a, b] = ["a", "b"].map(|id| bench.send(&[json!({ "id": id })], Some(id.as_bytes())));
    let taker = bench.runner(1, Shape::Remote);
    bench.work(taker, Shape::Remote);
    let tasks = bench.lease_remote(2);
    assert!(Verdict::Attach.give(&bench, "w", tasks[1].handle()));
    let task = block_on(bench.task(bench.pipeline, tasks[1].handle())).unwrap().unwrap();
    let [own_a, own_b] = [&tasks[0], &task].map(|it| &it.notes.part.files);
    let read = || {
        let files = [(a, &own_a[0]), (b, &own_b[0]), (b, &own_b[1]), (a, &own_b[1])];
        files.map(|(sequence, file)| block_on(bench.file(sequence, file.key)).unwrap())
    };
    assert_eq!(read(), [Some(vec![b'a']), Some(vec![b'b']), Some(vec![1]), None]);
    assert!(Verdict::Done.give(&bench, "w", tasks[0].handle()));
    bench.work(taker, Shape::Remote);
    assert_eq!(read(), [None, Some(vec![b'b']), Some(vec![1]), None]);
}

#[test]
fn a_file_takes_the_place_only_of_one_with_its_name() {
    let (bench, first) = offered(&["a"]);
    assert!(bench.answer(handle_of(&bench, first), |task| {
        for (name, bytes) in [("x", 1), ("y", 2), ("x", 3)] {
            task.attach(File::new(name.into(), None, bytes, 0), vec![0; bytes]);
        }
        assert_eq!([task.detach("y"), task.detach("y")], [true, false]);
        assert_eq!(Vec::from_iter(task.notes.part.files.iter().map(|it| it.bytes)), [3]);
    }));
}

#[test]
fn the_last_failure_says_how_many_attempts_there_were() {
    let (bench, _) = offered(&["once", "twice"]);
    assert!(Verdict::FailForGood.give(&bench, "w", bench.lease_remote(1)[0].handle()));
    for _ in 0..legs::ATTEMPTS {
        bench.answer_all(Verdict::Fail);
        bench.pass(legs::REST_MS);
        block_on(bench.lapse()).unwrap();
    }
    bench.work(bench.runner(1, Shape::Remote), Shape::Remote);
    let causes = Vec::from_iter(bench.letters().into_iter().map(|it| it.cause));
    assert_eq!(causes, ["no luck", "after 2 attempts: no luck"]);
}

#[test]
fn children_come_back_in_their_order_with_what_each_worker_of_a_pool_wrote() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Both);
    bench.send(&[json!({ "id": "a", "items": ["p", "q"] })], None);
    bench.work(taker, Shape::Both);
    bench.answer_all(Verdict::Done);
    bench.work(taker, Shape::Both);
    for (worker, verdict) in [("x", Verdict::Done), ("y", Verdict::Processed)] {
        let tasks = bench.lease(worker, &Line::Pool, 9, &mut 0);
        assert!(tasks[0].notes.part.body().contains("a#0"));
        for task in tasks {
            assert!(verdict.give(&bench, worker, task.handle()));
        }
        assert!(bench.lease(worker, &Line::Pool, 9, &mut 0).is_empty());
    }
    let (_, parts) = bench.next(taker).unwrap().passages.remove(0).resumes.unwrap();
    assert_eq!(parts.len(), 2);
    for (part, item) in parts.iter().zip(["p", "q"]) {
        let body: Value = serde_json::from_str(part.body()).unwrap();
        assert_eq!(
            json!(["items", "w", "x", "y"].map(|it| &body[it])),
            json!([item, true, true, true])
        );
        assert!(Vec::from_iter(part.passed()).ends_with(&["x", "y"]));
    }
}

#[test]
fn versions_whose_turn_comes_at_once_are_offered_in_order_and_none_is_missed() {
    let bench = fresh();
    let taker = bench.runner(1, Shape::Remote);
    let family = |id| json!({ "id": id, "items": ["p", "skip", "q"] });
    let first = bench.send(&["a", "b", "c", "a", "b", "c"].map(family), None);
    bench.work(taker, Shape::Remote);
    let mut seen = 0;
    let mut next = || lease_by(&bench, json!({ "exists": "id" }), 1, &mut seen).pop();
    bench.answer_all(Verdict::Done);
    assert_eq!(next(), None);
    bench.work(taker, Shape::Remote);
    assert_eq!(
        Vec::from_iter(std::iter::from_fn(&mut next)),
        [3, 3, 4, 4, 5, 5].map(|at| first + at)
    );
    let late = bench.send_ids(&["d"]);
    bench.work(taker, Shape::Remote);
    assert_eq!(next(), Some(late));
}
