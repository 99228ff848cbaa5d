//! Pipes and signals.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use crate::support::{A, Folder, PASS_THROUGH, numbered};

fn start(folder: &Folder, arguments: &str) -> Child {
    let mut command = folder.command(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Sends one document, and waits for it to come back.
fn echo(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(A.as_bytes()).unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, A);
}

/// Standard output shows how far the run is, while it also replaces `out.jsonl`.
fn with_two_outputs() -> Folder {
    let outputs = "outputs:\n  - jsonl: { path: out.jsonl }\n  - jsonl: { path: '-' }\n";
    Folder::new(&[PASS_THROUGH, outputs].concat()).with("out.jsonl", "old")
}

#[test]
fn a_slow_stream_flows_through_line_by_line() {
    let folder = Folder::new(PASS_THROUGH);
    let mut child = start(&folder, "run p.yaml");
    for _ in 0..3 {
        echo(&mut child);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_slow_stream_is_not_held_up_by_a_first_line_that_looks_like_an_array() {
    for first in ["[INFO] starting", "[{}]"] {
        let folder = Folder::new(PASS_THROUGH);
        let mut child = start(&folder, "run p.yaml");
        writeln!(child.stdin.as_mut().unwrap(), "{first}").unwrap();
        echo(&mut child);
        assert_eq!(child.wait().unwrap().code(), Some(3));
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_while_its_input_is_still_open() {
    let folder = Folder::new(PASS_THROUGH);
    let mut child = start(&folder, "run p.yaml");
    echo(&mut child);
    drop(child.stdout.take());
    let mut stdin = child.stdin.take().unwrap();
    // A process that another test is starting may hold the pipe open for a moment.
    while stdin.write_all(A.as_bytes()).is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &b""[..]));
}

#[test]
fn a_closed_pipe_that_costs_another_output_is_an_error() {
    let folder = with_two_outputs().with("in.jsonl", numbered(20_000));
    folder.shell("$W run p.yaml in.jsonl | head -n 1").says("cannot write standard output");
    assert_eq!(folder.read("out.jsonl"), "old");
}

#[test]
fn a_signal_leaves_the_old_output_and_nothing_else() {
    for (signal, input_ends_too) in [(2, false), (15, false), (2, true)] {
        let folder = with_two_outputs();
        let mut child = start(&folder, "run p.yaml");
        echo(&mut child);
        let stdin = child.stdin.take();
        folder.shell(&format!("kill -{signal} {}", child.id())).exits(0);
        let _still_open = stdin.filter(|_| !input_ends_too);

        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(folder.read("out.jsonl"), "old");
        assert_eq!(folder.names(), ["out.jsonl", "p.yaml"]);
    }
}

#[test]
fn a_signal_ends_a_run_whose_output_is_stalled() {
    let folder = with_two_outputs().with("in.jsonl", numbered(20_000));
    let mut child = start(&folder, "run p.yaml in.jsonl");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    folder.shell(&format!("kill -TERM {}", child.id())).exits(0);
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    assert_eq!(folder.names(), ["in.jsonl", "out.jsonl", "p.yaml"]);
}
