//! `run --state`.

use std::fs::{self, File};
use std::process::Stdio;
use std::sync::mpsc::channel;
use std::time::{Duration, SystemTime};

use crate::stand_in::Server;
use crate::stand_in::solr::Solr;
use crate::support::{Folder, Ran};

const RUN: &str = "run p.yaml in --state state";
const CHUNKS: &str = "chunk: { from: text, size: 5, overlap: 0 }";

fn pipeline(stages: &str, output: &str) -> String {
    format!("stages: [extract: {{}}, {stages}]\noutputs:\n- {output}\n")
}

/// With `in/a.txt` and `in/b.txt`.
fn folder(stages: &str, output: &str) -> Folder {
    let folder = Folder::new(&pipeline(stages, output));
    fs::create_dir_all(folder.path("in/sub")).unwrap();
    folder.with("in/a.txt", "one").with("in/b.txt", "two")
}

#[track_caller]
fn syncs(folder: &Folder, read: u32, skipped: u32, deleted: u32) {
    let ran = folder.run(RUN).exits(0).says(&format!(": {read} read"));
    ran.says(&format!("files: {skipped} skipped as unchanged, {deleted} deleted"));
}

fn backdate(folder: &Folder, name: &str) {
    let in_2015 = SystemTime::UNIX_EPOCH + Duration::from_secs(1_430_000_000);
    File::options().write(true).open(folder.path(name)).unwrap().set_modified(in_2015).unwrap();
}

#[test]
fn an_old_file_in_a_new_place_or_with_new_content_is_delivered() {
    let solr = Solr::start();
    let folder = folder("", &solr.output());
    backdate(&folder, "in/a.txt");
    backdate(&folder, "in/b.txt");
    syncs(&folder, 2, 0, 0);
    syncs(&folder, 0, 2, 0);
    folder.shell("mv in/a.txt in/sub").exits(0);
    syncs(&folder, 1, 1, 1);
    assert_eq!(solr.ids(), ["b.txt", "sub/a.txt"]);

    let folder = folder.with("in/b.txt", "six");
    backdate(&folder, "in/b.txt");
    syncs(&folder, 1, 1, 0);
    assert_eq!(solr.collection().searchable["b.txt"]["text"], "six");
    assert_eq!(folder.read("state").lines().count(), 3);
}

#[test]
fn a_change_of_the_pipeline_redoes_all_and_one_of_the_login_does_not() {
    let (solr, other) = (Solr::start(), Solr::start());
    let map = "map: { from: text, file: words.csv, key: k, value: v }";
    let login = |password| solr.output().replace("//", &format!("//ann:{password}@"));
    let folder = folder(map, &login("plum-7")).with("words.csv", "k,v\none,1\n");
    syncs(&folder, 2, 0, 0);
    assert!(!folder.read("state").contains("plum"));
    let folder = folder.with("p.yaml", format!("# note\n{}", pipeline(map, &login("plum-8"))));
    syncs(&folder, 0, 2, 0);
    let folder = folder.with("words.csv", "k,v\none,2\n");
    syncs(&folder, 2, 0, 0);
    let folder = folder.with("p.yaml", pipeline("", &solr.output()));
    syncs(&folder, 2, 0, 0);
    syncs(&folder.with("p.yaml", pipeline("", &other.output())), 2, 0, 0);
    assert_eq!(other.ids(), ["a.txt", "b.txt"]);
}

#[test]
fn a_rejected_file_keeps_its_old_version_and_is_tried_again() {
    let solr = Solr::start();
    let stages = "{ set: { fields: { qty: many } }, when: { equals: { text: bad } } }";
    let folder = folder(stages, &solr.output());
    syncs(&folder, 2, 0, 0);
    // The output refuses one, and a stage the other.
    let folder = folder.with("in/a.txt", "bad").with("in/b.txt", "%PDF-1.4 torn");
    for _ in 0..2 {
        folder.run(RUN).exits(3).says("2 rejected").says("0 skipped as unchanged, 0 deleted");
        assert_eq!(solr.ids(), ["a.txt", "b.txt"]);
    }
    fs::remove_file(folder.path("in/a.txt")).unwrap();
    syncs(&folder.with("in/b.txt", "two"), 1, 0, 1);
    assert_eq!(solr.ids(), ["b.txt"]);
}

#[test]
fn what_has_vanished_or_is_now_discarded_goes_with_its_children() {
    let solr = Solr::start();
    let stages = format!("{{ discard: {{}}, when: {{ equals: {{ text: draft }} }} }}, {CHUNKS}");
    let folder = folder(&stages, &solr.output()).with("in/c.txt", "one two six");
    syncs(&folder, 3, 0, 0);
    assert_eq!(solr.ids(), ["a.txt#0", "b.txt#0", "c.txt#0", "c.txt#1", "c.txt#2"]);
    fs::remove_file(folder.path("in/c.txt")).unwrap();
    let folder = folder.with("in/a.txt", "draft");
    syncs(&folder, 1, 1, 2);
    assert_eq!(solr.ids(), ["b.txt#0"]);
    syncs(&folder, 0, 2, 0);
    // A pipeline that makes no children any more still removes those it made.
    syncs(&folder.with("p.yaml", pipeline("", &solr.output())), 2, 0, 0);
    assert_eq!(solr.ids(), ["a.txt", "b.txt"]);
}

#[test]
fn deletes_name_the_id_that_was_indexed_unless_another_file_has_it() {
    let solr = Solr::start();
    let stages = "copy: { from: id, to: path }, copy: { from: text, to: id }";
    let folder = folder(stages, &solr.output()).with("in/c.txt", "two");
    syncs(&folder, 3, 0, 0);
    assert_eq!(solr.collection().searchable["two"]["path"], "c.txt");
    folder.shell("rm in/c.txt && printf six > in/a.txt").exits(0);
    syncs(&folder, 2, 0, 1);
    assert_eq!(solr.ids(), ["six", "two"]);
    assert_eq!(solr.collection().searchable["two"]["path"], "b.txt");
}

#[test]
fn a_file_that_ceases_to_meet_a_when_leaves_that_output() {
    let (all, some) = (Solr::start(), Solr::start());
    let outputs =
        format!("{}\n- {}\n  when: {{ equals: {{ text: one }} }}", all.output(), some.output());
    let folder = folder("", &outputs);
    syncs(&folder, 2, 0, 0);
    syncs(&folder.with("in/a.txt", "two").with("in/b.txt", "one"), 2, 0, 0);
    assert_eq!(all.ids(), ["a.txt", "b.txt"]);
    assert_eq!(some.ids(), ["b.txt"]);
}

#[test]
fn a_vanished_file_leaves_an_index_whose_when_names_the_action() {
    let solr = Solr::start();
    let folder = folder("", &format!("{}\n  when: {{ action: add }}", solr.output()));
    syncs(&folder, 2, 0, 0);
    fs::remove_file(folder.path("in/a.txt")).unwrap();
    syncs(&folder, 0, 1, 1);
    assert_eq!(solr.ids(), ["b.txt"]);
}

#[test]
fn a_killed_run_is_put_right_and_shuts_out_a_second_while_it_lives() {
    let ((arrived, has_arrived), (release, is_released)) = (channel(), channel::<()>());
    let server = Server::start(move |_| {
        let _ = (arrived.send(()), is_released.recv());
        (200, String::new())
    });
    let folder = folder("", &format!("http: {{ url: '{}' }}", server.url));
    let mut first = folder.command(RUN).stderr(Stdio::null()).spawn().unwrap();
    let waited = has_arrived.recv_timeout(Duration::from_secs(60));
    let second = waited.map(|()| folder.run(RUN));
    first.kill().unwrap();
    first.wait().unwrap();
    second.unwrap().exits(1).says("another run is using");
    drop(release);

    folder.shell("rm in/a.txt && printf '[[0,\"torn' >> state").exits(0);
    syncs(&folder, 1, 0, 1);
    assert_eq!(server.requests().pop().unwrap().body, r#"[{"id":"a.txt","action":"delete"}]"#);
}

#[test]
fn what_a_failed_run_did_not_deliver_or_delete_is_left_to_the_next() {
    let solr = Solr::start();
    let folder = folder("", &solr.output());
    solr.collection().false_answers = vec![401];
    folder.run(RUN).exits(1);
    syncs(&folder, 2, 0, 0);
    fs::remove_file(folder.path("in/a.txt")).unwrap();
    solr.collection().false_answers = vec![401, 401];
    folder.run(RUN).exits(1);
    syncs(&folder, 0, 1, 1);
}

#[test]
fn a_file_that_the_index_has_lost_is_delivered_again() {
    let solr = Solr::start();
    let folder = folder(CHUNKS, &solr.output());
    syncs(&folder, 2, 0, 0);
    solr.collection().lose("a.txt#0");
    solr.collection().false_answers = vec![403];
    folder.run(RUN).exits(0).says("did not say whether").says("2 skipped");
    folder.run(RUN).exits(0).says("lacks 1 of the files").says("1 skipped");
    assert_eq!(solr.ids(), ["a.txt#0", "b.txt#0"]);
    syncs(&folder, 0, 2, 0);
}

#[test]
fn a_doubtful_folder_is_never_a_mass_delete() {
    let solr = Solr::start();
    let folder = folder("", &solr.output()).with("in/sub/c.txt", "six");
    syncs(&folder, 3, 0, 0);
    let (state, _) = (folder.read("state"), solr.server.requests());
    for (before, input, message) in [
        ("true", "in/sub", "follows another folder (in)"),
        ("true", "'in/*.txt'", "leaves out sub/c.txt"),
        ("true", "in/a.txt", "is neither"),
        ("mv in/sub away && ln -s nowhere in/sub", "in", "in/sub: it cannot be read"),
        ("rm -r in", "in", "cannot read in"),
        ("mkdir in", "in", "holds no files"),
    ] {
        folder
            .shell(&format!("{before} && $W run p.yaml {input} --state state"))
            .exits(1)
            .says(message);
        assert_eq!(folder.read("state"), state);
    }
    assert!(solr.server.requests().is_empty());
}

#[test]
fn an_unreadable_subfolder_stops_the_run() {
    use std::os::unix::fs::MetadataExt;
    use std::os::unix::process::CommandExt;

    let folder = Folder::new("stages: []");
    let setup =
        "mkdir -p in/sub && echo > in/a && cp $W weirline && chmod -R a+rwX . && chmod 0 in/sub";
    folder.shell(setup).exits(0);
    let mut command = std::process::Command::new(folder.path("weirline"));
    // Root can read any folder.
    if fs::metadata(folder.path("in")).unwrap().uid() == 0 {
        command.uid(65534);
    }
    let ran = Ran::of(command.args(RUN.split(' ')).current_dir(folder.path("")));
    folder.shell("chmod 700 in/sub").exits(0);
    assert_eq!(ran.exits(1).says("in/sub: it cannot be read").stdout, "");
}

#[test]
fn no_other_file_is_harmed_and_the_state_is_no_input() {
    let folder = folder("", "'-'").with("new", "{\"weirline_state\":2,\"x\":1}\n");
    folder.run("run p.yaml in --state state -o out.jsonl").exits(1).says("changed files alone");
    folder.run("run p.yaml in --state state --rejects state").exits(1).says("cannot hold");
    folder.run("run p.yaml in/sub --state state").exits(1).says("holds no files");
    folder.run("run p.yaml in --state in/a.txt").exits(1).says("is no state file");
    folder.run("run p.yaml in --state new").exits(1).says("another version");
    assert_eq!(folder.read("in/a.txt"), "one");
    assert_eq!(folder.names(), ["in", "new", "p.yaml"]);
    folder.run("run p.yaml in --state x --lineage=x").exits(1).says("cannot hold");
    folder.run("run p.yaml in --state in/state --lineage").exits(0).says("2 read");
    folder.run("run p.yaml in --state in/state --lineage").exits(0).says(" 0 read");
    assert_eq!(folder.read("p.lineage.jsonl").lines().count(), 2);
    assert_eq!(folder.run("run p.yaml in --state in/state").exits(0).stdout, "");
}

#[test]
fn no_output_or_lineage_replaces_a_file_of_the_folder() {
    let solr = Solr::start();
    let folder = folder("", &solr.output()).with("mapping.json", "{}");
    folder.run("run p.yaml in -o in/a.txt").exits(1).says("is one of the files of the input");
    folder.run(&format!("{RUN} --lineage=in/a.txt")).exits(1).says("one of the files of the input");
    folder.run(&format!("{RUN} --lineage=mapping.json")).exits(1).says("no earlier run's lineage");
    assert_eq!((folder.read("in/a.txt"), folder.read("mapping.json")), ("one".into(), "{}".into()));
}

#[test]
fn a_file_never_takes_the_id_of_another_folders() {
    let solr = Solr::start();
    let folder =
        folder("", &solr.output()).with("in/sub/a.txt", "other").with("in/sub/c.txt", "new");
    for state in ["", "--state state"] {
        let ran = folder.run(&format!("run p.yaml in/*.txt in/sub {state}")).exits(3);
        ran.says("4 read = 3 delivered + 0 discarded + 1 rejected").says("same relative path");
    }
}

#[test]
fn an_id_or_action_in_another_letter_case_is_rejected() {
    let solr = Solr::start();
    let pipeline = format!("id_field: sku\naction_field: op\noutputs:\n- {}\n", solr.output());
    for (csv, cause) in
        [("sku,Op\na,delete\n", "`Op` but no `op`"), ("SKU,op\na,update\n", "`SKU` but no `sku`")]
    {
        Folder::new(&pipeline).with("in.csv", csv).run("run p.yaml in.csv").exits(3).says(cause);
    }
}

#[test]
fn a_starter_for_a_folder_that_is_named_like_a_format_runs() {
    let folder = folder("", "out.jsonl");
    fs::rename(folder.path("in"), folder.path("files")).unwrap();
    folder.run("init files").exits(0);
    folder.run("run pipeline.yaml").exits(0).says("2 read = 2 delivered");
}
