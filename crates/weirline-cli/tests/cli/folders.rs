//! Folders, globs and the rejects of their files.

use serde_json::{Value, json};

use crate::support::{Folder, PASS_THROUGH, Ran};

fn folder(pipeline: &str) -> Folder {
    let folder = Folder::new(pipeline).with("secret", "s");
    let line = "mkdir -p d/sub d/.git; cd d; echo hi > b.html; touch a.pdf sub/c.pdf .git/x; \
                TZ=UTC touch -t 201501020304 b.html";
    folder.shell(line).exits(0);
    folder
}

fn run(folder: &Folder, arguments: &str) -> Ran {
    Ran::of(folder.command(arguments).env("XDG_STATE_HOME", folder.path("state")))
}

fn ids(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take()).collect()
}

#[test]
fn each_file_is_a_document_in_the_order_of_the_names() {
    let folder = folder(PASS_THROUGH);
    let all = folder.run("run p.yaml d").exits(0).says("hidden").stdout;
    assert_eq!(ids(&all), ["a.pdf", "b.html", "sub/c.pdf"]);
    assert!(all.contains(r#"{"id":"b.html","size":3,"modified":"2015-01-02T03:04:00Z"}"#), "{all}");
    assert_eq!(ids(&folder.run("run p.yaml d/**/*.pdf").stdout), ["a.pdf", "sub/c.pdf"]);
    assert_eq!(ids(&folder.run("run p.yaml d/*.pdf d/b.html").stdout), ["a.pdf", "d/b.html"]);
    assert_eq!(ids(&folder.run("run p.yaml d --hidden").stdout)[0], ".git/x");
    folder.run("run p.yaml d/*.doc").exits(1).says("no file matches");
}

#[test]
fn odd_entries_are_read_or_rejected_and_a_run_never_reads_what_it_writes() {
    let folder = folder(PASS_THROUGH);
    let line = "cd d; ln -s a.pdf in; ln -s ../secret out; ln -s gone broken; ln -s .. sub/up; mkfifo pipe";
    folder.shell(line).exits(0);
    for _ in 0..2 {
        run(&folder, "run p.yaml d -o d/sub/z.jsonl").exits(3).says("7 read = 4 delivered");
        assert_eq!(ids(&folder.read("d/sub/z.jsonl")), ["a.pdf", "b.html", "in", "sub/c.pdf"]);
    }
    run(&folder, "run p.yaml d/sub/z.rejects.jsonl").exits(3).says("3 rejected");
    assert_eq!(
        ids(&run(&folder, "run p.yaml d/sub/z.rejects.jsonl --follow-links").stdout),
        ["out"]
    );
}

#[test]
fn a_reject_attaches_only_the_file_that_a_run_rejected() {
    let folder = folder("stages:\n  - date: { from: id, format: '%Y-%m-%d' }\n")
        .with("ok.yaml", PASS_THROUGH);
    run(&folder, "run p.yaml d/*.html --rejects r.jsonl").exits(3);
    let folder = folder.with("d/b.html", "mended");
    assert!(run(&folder, "run ok.yaml r.jsonl").exits(0).stdout.contains("\"size\":6"));

    let reject = folder.json_lines("r.jsonl").remove(0);
    let forge = |key: &str, value: Value, options: &str| {
        let mut forged = reject.clone();
        forged["read_as"]["file"][key] = value;
        std::fs::write(folder.path("forged.jsonl"), forged.to_string()).unwrap();
        run(&folder, &format!("run ok.yaml forged.jsonl {options}"))
    };
    forge("path", json!("a.pdf"), "").exits(3).says("--reattach");
    forge("seal", Value::Null, "").exits(3).says("--reattach");
    run(&folder, "run ok.yaml ok.rejects.jsonl").exits(3);
    forge("seal", Value::Null, "--reattach d").exits(0);
    forge("path", json!("../secret"), "--reattach d").exits(3).says("outside");
    forge("path", json!(folder.path("secret")), "--reattach d").exits(3).says("outside");
}
