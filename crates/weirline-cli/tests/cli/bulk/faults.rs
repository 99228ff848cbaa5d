//! What an engine may answer, and what becomes of each document.

use std::io::Write;
use std::process::Stdio;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use super::engine::Engine;
use super::{RUN, folder, lines};
use crate::support::{Folder, numbered};

#[test]
fn only_the_item_that_got_429_is_sent_again() {
    let engine = Engine::start();
    engine.state().once = vec![("b", 429)];
    let ran = folder("", &engine.url, "", &lines("a b c")).run(RUN).exits(0);
    ran.says("3 read = 3 delivered + 0 discarded + 0 rejected").says("1 retry");
    assert_eq!(engine.batches(), ["a b c", "b"]);
}

#[test]
fn a_batch_that_is_too_large_is_split_until_the_parts_fit() {
    let engine = Engine::behind(false, |request, _, pass| match request.body.len() {
        ..10_000 => pass(),
        _ => Some((413, String::new())),
    });
    let sizes = [("a", 4), ("b", 4), ("c", 20), ("d", 4), ("e", 4)];
    let input =
        sizes.map(|(id, kb)| format!("{}\n", json!({ "id": id, "t": "x".repeat(kb * 1000) })));
    let folder = folder("", &engine.url, "", &input.concat());
    folder.run(RUN).exits(3).says("4 delivered + 0 discarded + 1 rejected").says("413");
    assert_eq!(engine.ids(), "a b d e");
    assert_eq!(engine.batches(), ["a b c d e", "a b", "c d e", "c", "d e"]);
    assert_eq!(folder.json_lines("p.rejects.jsonl")[0]["original"], input[2].trim_end());
}

#[test]
fn a_large_request_that_is_always_hung_up_on_is_halved() {
    let engine = Engine::behind(false, |request, _, pass| match request.body.len() {
        ..400_000 => pass(),
        _ => None,
    });
    let input = ["a", "b"].map(|id| format!("{}\n", json!({ "id": id, "t": "x".repeat(300_000) })));
    folder("", &engine.url, "batch_wait: 1m", &input.concat()).run(RUN).exits(0);
    assert_eq!(engine.ids(), "a b");
}

#[test]
fn a_blocked_index_rejects_its_documents_and_holds_up_no_other() {
    let engine = Engine::start();
    engine.state().once = vec![("a", 403)];
    let url = &engine.url;
    let file = format!(
        "outputs:
  - {{ elasticsearch: {{ url: '{url}', index: blocked }}, when: {{ equals: {{ id: a }} }} }}
  - {{ when: {{ not_equals: {{ id: a }} }}, opensearch: {{ url: '{url}', index: open }} }}"
    );
    let folder = Folder::new(&file).with("in.jsonl", lines("a b c"));
    folder.run(RUN).exits(3).says("elasticsearch index blocked").says("FORBIDDEN/8/index write");
    assert_eq!((engine.ids().as_str(), engine.batches().len()), ("b c", 2));
}

#[test]
fn a_refused_item_is_a_reject_with_the_reason_and_runs_again() {
    let engine = Engine::start();
    let input = "{\"id\":\"a\",\"qty\":2}\n{\"id\":\"b\", \"qty\":\"many\"}\n";
    let first = folder("", &engine.url, "", input);
    first.run(RUN).exits(3).says("mapper_parsing_exception: failed to parse field [qty]");
    assert_eq!(engine.batches(), ["a b"]);
    let reject = &first.json_lines("p.rejects.jsonl")[0];
    assert_eq!((&reject["line"], &reject["original"]), (&json!(2), &json!(input.lines().last())));

    let mended = "stages: [remove: { fields: [qty] }]";
    folder(mended, &engine.url, "", &first.read("p.rejects.jsonl")).run(RUN).exits(0);
    assert_eq!(engine.ids(), "a b");
}

#[test]
fn neither_a_lost_reply_nor_a_second_run_makes_duplicates() {
    let engine = Engine::behind(false, |_, number, pass| pass().filter(|_| number > 0));
    let folder = folder("", &engine.url, "", "{\"t\":\"x\"}\n{\"t\":\"y\"}\n");
    folder.run(RUN).exits(0).says("2 delivered");
    folder.run(RUN).exits(0);
    let batches = engine.batches();
    assert_eq!(batches, [&*batches[0]; 3]);
    assert_eq!(engine.state().stored.len(), 2);
}

#[test]
fn operations_on_one_id_take_effect_in_input_order() {
    let input = r#"{"id":"a","v":1}
{"id":"a","v":2,"op":"Update"}
{"id":"b","op":"add"}
{"id":"b","op":"DELETE"}
{"id":"never","op":"delete"}
"#;
    for settings in ["batch_size: 1, concurrency: 4", ""] {
        let engine = Engine::start();
        engine.state().once = vec![("a", 429), ("b", 429)];
        folder("action_field: op", &engine.url, settings, input)
            .run(RUN)
            .exits(0)
            .says("5 delivered");
        let state = engine.state();
        let versions = state.applied.iter().filter_map(|it| it.1.as_ref()?["v"].as_u64());
        assert_eq!(Vec::from_iter(versions), [1, 2]);
        assert_eq!(Vec::from_iter(state.stored.keys()), ["a"]);
    }
}

#[test]
fn the_counts_add_up_with_retries_apart() {
    let engine = Engine::start();
    engine.state().once = vec![("c", 400), ("d", 429)];
    let filter = "stages: [{ discard: {}, when: { matches: { id: '[ab]' } } }]";
    let ran = folder(filter, &engine.url, "", &lines("a b c d e f g h i j")).run(RUN).exits(3);
    ran.says("10 read = 7 delivered + 2 discarded + 1 rejected").says("1 retry");
    assert_eq!(engine.batches(), ["c d e f g h i j", "d"]);
}

#[test]
fn an_outage_is_said_and_waited_out_but_not_for_ever() {
    let down = || Some((503, "starting".into()));
    let engine =
        Engine::behind(false, move |_, number, pass| if number < 2 { down() } else { pass() });
    let ran = folder("", &engine.url, "", &lines("a")).run(RUN).exits(0);
    ran.says("503 Service Unavailable: starting; waiting").says("1 delivered");

    let engine = Engine::behind(false, move |_, _, _| down());
    let folder = folder("", &engine.url, "retry_for: 50ms", &lines("a"));
    folder.run(RUN).exits(1).says("gave up after 50ms");
    assert_eq!(folder.names(), ["in.jsonl", "p.yaml"]);
}

#[test]
fn batches_keep_to_their_count_and_bytes() {
    let engine = Engine::start();
    folder("", &engine.url, "batch_size: 2, concurrency: 1", &lines("a b c d e")).run(RUN).exits(0);
    assert_eq!(engine.batches(), ["a b", "c d", "e"]);

    let engine = Engine::start();
    folder("", &engine.url, "batch_bytes: 5000", &numbered(3000)).run(RUN).exits(0);
    assert!(engine.state().requests.iter().all(|request| request.body.len() <= 5000));
    assert_eq!(engine.state().stored.len(), 3000);
}

#[test]
fn a_slow_stream_flows_through() {
    let (arrived, arrivals) = mpsc::channel();
    let engine = Engine::behind(false, move |_, _, pass| arrived.send(()).ok().and(pass()));
    let folder = folder("", &engine.url, "batch_wait: 10ms", "");
    let mut command = folder.command("run p.yaml");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for id in ["a", "b"] {
        child.stdin.as_mut().unwrap().write_all(lines(id).as_bytes()).unwrap();
        arrivals.recv_timeout(Duration::from_secs(30)).unwrap();
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_stalled_engine_holds_up_the_input() {
    let (arrived, arrivals) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let engine = Engine::behind(false, move |_, _, _| {
        arrived.send(()).ok()?;
        let _ = released.lock().unwrap().recv();
        Some((401, String::new()))
    });
    let folder = folder("", &engine.url, "batch_size: 10, concurrency: 3", "");
    let mut command = folder.command("run p.yaml");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, (wrote, writes)) = (child.stdin.take().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        let line = |n| format!("{{\"id\":{n},\"t\":\"{}\"}}\n", "x".repeat(1 << 16));
        (0..)
            .map_while(|n| input.write_all(line(n).as_bytes()).ok())
            .try_for_each(|()| wrote.send(()))
    });
    assert_eq!(arrivals.iter().take(3).count(), 3, "requests are in flight together");
    let writes = std::iter::from_fn(|| writes.recv_timeout(Duration::from_millis(500)).ok());
    assert!(writes.take(500).count() < 500, "it read over 30 MiB ahead");
    drop(release);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn an_emptied_index_is_filled_again_despite_its_state_file() {
    let engine = Engine::start();
    let (folder, run) = (folder("", &engine.url, "", ""), "run p.yaml *.jsonl --state state");
    folder.run(run).exits(0);
    folder.run(run).exits(0).says("1 skipped");
    engine.state().stored.clear();
    folder.run(run).exits(0).says("0 skipped");
    assert_eq!(engine.ids(), "in.jsonl");
}
