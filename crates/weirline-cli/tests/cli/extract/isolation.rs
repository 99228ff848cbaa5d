//! A file that hangs, swells or crashes the extractor costs only its own document.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::files::{endless_pdf, swelling_pdf};
use super::{RUN, folder};
use crate::support::Folder;

fn around(stage: &str, pdf: &[u8]) -> Folder {
    folder(stage, &[("1.html", b"<p>one"), ("2.pdf", pdf), ("3.html", b"<p>three")])
}

/// The living extractors that were started in `folder`, and their processor time in ticks.
fn extractors(folder: &Folder) -> Vec<(String, u64)> {
    let home = folder.path("").canonicalize().unwrap();
    let describe = |entry: fs::DirEntry| {
        let read = |name| fs::read_to_string(entry.path().join(name)).ok();
        (fs::read_link(entry.path().join("cwd")).ok()? == home).then_some(())?;
        read("cmdline")?.contains("--weirline-extractor").then_some(())?;
        let ticks = read("stat")?.rsplit(')').next()?.split_whitespace().nth(11)?.parse().ok()?;
        Some((entry.file_name().into_string().ok()?, ticks))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

#[track_caller]
fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(30), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Starts a run, and gives it with the id of its extractor once that is stuck.
fn stuck(folder: &Folder) -> (Child, String) {
    let run = folder.command(RUN).stderr(Stdio::null()).spawn().unwrap();
    (run, eventually(|| extractors(folder).into_iter().find(|(_, ticks)| *ticks > 30)).0)
}

#[track_caller]
fn only_the_pdf_is_rejected(folder: &Folder, cause: &str) {
    let texts: Vec<_> =
        folder.json_lines("out.jsonl").iter().map(|it| it["text"].clone()).collect();
    assert_eq!(texts, ["one", "three"]);
    let rejects = folder.read("r.jsonl");
    assert!(rejects.contains("2.pdf") && rejects.contains(cause), "{rejects}");
    eventually(|| extractors(folder).is_empty().then_some(()));
}

#[test]
fn a_hang_times_out_and_is_killed_while_the_run_goes_on() {
    let folder = around("extract: {}, timeout: 2s", &endless_pdf());
    folder.run(RUN).exits(3);
    only_the_pdf_is_rejected(&folder, "timed out");
}

#[test]
fn a_swell_meets_the_memory_limit() {
    let folder = around("extract: { max_memory_mib: 64 }", &swelling_pdf());
    folder.run(RUN).exits(3);
    only_the_pdf_is_rejected(&folder, "more than 64 MiB of memory");
}

#[test]
fn a_crash_is_told() {
    let folder = around("extract: {}", &endless_pdf());
    let (mut run, extractor) = stuck(&folder);
    assert!(Command::new("sh").args(["-c", "kill -9 $0", &extractor]).status().unwrap().success());
    assert_eq!(run.wait().unwrap().code(), Some(3));
    only_the_pdf_is_rejected(&folder, "the extractor crashed");
}

#[test]
fn stuck_work_ends_when_the_run_is_killed() {
    let folder = around("extract: {}", &endless_pdf());
    let (mut run, _) = stuck(&folder);
    run.kill().unwrap();
    run.wait().unwrap();
    eventually(|| extractors(&folder).is_empty().then_some(()));
}
