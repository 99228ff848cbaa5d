//! The versions of a pipeline, and several pipelines in one store.

use weirline_documents::serve::End;

use super::*;

#[test]
fn a_file_makes_a_version_only_when_it_changes_to_something_new() {
    let bench = fresh();
    let start = |file: &str| {
        let it = block_on(bench.register("test".into(), file.into())).unwrap();
        (it.version, it.text)
    };
    let apply = |newest, text: &str| {
        block_on(bench.apply(bench.pipeline, newest, "api".into(), text.into())).unwrap()
    };
    assert_eq!([apply(1, "second"), apply(1, "stale")], [true, false]);
    assert_eq!(start("first"), (2, "second".into()));
    assert_eq!(start("second"), (2, "second".into()));
    assert_eq!(start("first"), (3, "first".into()));
    let versions = block_on(bench.versions(bench.pipeline)).unwrap();
    let versions = Vec::from_iter(versions.iter().map(|it| (it.version, &*it.source)));
    assert_eq!(versions, [(3, "file"), (2, "api"), (1, "file")]);
    let text = |version| block_on(bench.version(bench.pipeline, version)).unwrap()?.text;
    assert_eq!([text(2), text(4)], [Some("second".into()), None]);
}

const IDS: [&str; 9] =
    ["done", "dead", "replayed", "renamed", "leased", "ready", "offered", "taken", "new"];

/// Leaves a document in the state that each of [`IDS`] names, and a second `leased` that is held.
/// Gives the lease.
fn fill(bench: &Bench) -> Handle {
    let (local, remote) = (bench.runner(1, Shape::Local), bench.runner(1, Shape::Remote));
    let first = bench.send_ids(&["done", "dead", "replayed", "unnamed"]);
    let mut load = Shape::Local.run(bench.next(local).unwrap());
    load.passages[1..].iter_mut().for_each(|it| it.end = End::at_outputs("refused".into()));
    load.passages[3].later_id = Some("renamed".into());
    bench.finish(local, load);
    bench.send_ids(&["leased", "ready", "offered", "leased"]);
    bench.work(remote, Shape::Remote);
    bench.send_ids(&["taken"]);
    bench.next(local).unwrap();
    let tasks = bench.lease_remote(2);
    assert!(Verdict::Done.give(bench, "w", tasks[1].handle()));
    bench.send_ids(&["new"]);
    block_on(bench.replay(bench.pipeline, vec![first + 2, first + 3])).unwrap();
    tasks[0].handle()
}

/// All that can be asked about the pipeline.
fn described(bench: &Bench) -> Value {
    let pipeline = bench.pipeline;
    let counts = block_on(bench.counts(pipeline)).unwrap();
    json!({
        "setup": (counts.version, counts.is_paused),
        "versions": block_on(bench.versions(pipeline)).unwrap(),
        "text": block_on(bench.version(pipeline, 1)).unwrap().unwrap().text,
        "totals": bench.totals(),
        "look-ups": IDS.map(|id| bench.look_up(id)),
        "letters": bench.letters(),
        "groups": block_on(bench.groups(pipeline)).unwrap(),
        "leases": block_on(bench.leases(pipeline)).unwrap(),
        "recent": block_on(bench.recent(pipeline, 50)).unwrap(),
    })
}

/// Two pipelines of which the first is filled, the lease in that, and the second as it was before.
fn neighbours() -> (Bench, [i64; 2], Handle, Value) {
    let mut bench = fresh();
    let other = block_on(bench.register("other".into(), "its own".into())).unwrap().number;
    let full = std::mem::replace(&mut bench.pipeline, other);
    let empty = described(&bench);
    bench.pipeline = full;
    let lease = fill(&bench);
    (bench, [full, other], lease, empty)
}

#[test]
fn a_pipeline_sees_and_reaches_nothing_of_another() {
    let (mut bench, [_, other], lease, empty) = neighbours();
    let (sequences, letter) = (IDS.map(|id| bench.look_up(id)[0]), bench.letters().remove(0));
    bench.pipeline = other;
    assert_eq!(described(&bench), empty);
    assert_eq!(empty["text"], "its own");
    assert_eq!(empty["versions"].as_array().unwrap().len(), 1);
    assert_eq!(block_on(bench.backlogs()).unwrap(), [("test".into(), 8)]);

    assert!(bench.next(bench.runner(1, Shape::Remote)).is_none());
    assert!(bench.lease_remote(9).is_empty());
    assert!(claims::lease_by(&bench, json!({ "exists": "id" }), 9, &mut 0).is_empty());
    assert!(block_on(bench.task(other, lease)).unwrap().is_none());
    assert!(!Verdict::Done.give(&bench, "w", lease));
    assert_eq!(block_on(bench.replay(other, sequences.into())).unwrap(), (0, 0));
    assert_eq!(block_on(bench.remove(other, sequences.into())).unwrap(), 0);
    for (id, sequence) in IDS.into_iter().zip(sequences) {
        assert!(block_on(bench.sighting(other, id.into(), sequence)).unwrap().is_none(), "{id}");
    }
    for selection in [
        Selection { sequences: vec![letter.sequence], ..Selection::default() },
        Selection { id: Some(letter.id), ..Selection::default() },
        Selection { stage: Some(letter.stage), ..Selection::default() },
        Selection { group: Some(letter.group), ..Selection::default() },
    ] {
        let filter = Arc::new(Filter { selection, query: None, most: 9 });
        assert!(block_on(bench.search(other, filter)).unwrap().letters.is_empty());
    }
}

#[test]
fn the_same_ids_in_two_pipelines_neither_wait_for_nor_supersede_each_other() {
    let (mut bench, [full, other], lease, _) = neighbours();
    let drain = |bench: &Bench| {
        let taker = bench.runner(1, Shape::Remote);
        for _ in 0..3 {
            bench.work(taker, Shape::Remote);
            bench.answer_all(Verdict::Done);
        }
    };
    let before = described(&bench);
    assert_eq!(before["text"], "first");
    bench.pipeline = other;
    order::bury(&bench, bench.runner(1, Shape::Local), "own");
    bench.send_ids(&[IDS, IDS].concat());
    drain(&bench);
    assert_eq!(bench.totals(), [18, 0, 1, 0]);
    block_on(bench.register("other".into(), "changed".into())).unwrap();
    block_on(bench.pause(other, true)).unwrap();

    bench.pipeline = full;
    assert_eq!(described(&bench), before);
    assert!(Verdict::Done.give(&bench, "w", lease));
    bench.reopen().unwrap();
    drain(&bench);
    assert_eq!(bench.totals(), [9, 0, 1, 0]);
    assert!(block_on(bench.backlogs()).unwrap().is_empty());

    assert!(block_on(bench.apply(full, 1, "api".into(), "second".into())).unwrap());
    assert_eq!(block_on(bench.register("test".into(), "first".into())).unwrap().text, "second");
}
