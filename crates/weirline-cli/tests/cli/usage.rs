//! Arguments, `check`, and the summary.

use crate::support::{DATES, Folder, PASS_THROUGH, Ran};

#[test]
fn wrong_usage_exits_with_2() {
    for arguments in ["", "run", "walk p.yaml", "run p.yaml --fast", "check p.yaml in.jsonl"] {
        Folder::new(PASS_THROUGH).run(arguments).exits(2).says("Usage");
    }
}

#[test]
fn check_touches_no_data() {
    let lists = "inputs:\n  - jsonl: { path: absent }\noutputs:\n  - jsonl: { path: out.jsonl }\n";
    let folder = Folder::new(&[DATES, lists].concat());
    let ran = folder.run("check p.yaml").exits(0);
    assert_eq!(ran.stdout, "p.yaml is valid: pipeline test, 1 stage\n");
    assert_eq!(folder.names(), ["p.yaml"]);
}

#[test]
fn a_faulty_pipeline_file_stops_both_commands() {
    let folder = Folder::new(&DATES.replace("format", "fromat"))
        .with("o.yaml", [PASS_THROUGH, "outputs:\n  - jsonl: { path: x, pth: y }\n"].concat());
    for command in ["check", "run"] {
        folder.run(&format!("{command} p.yaml")).exits(1).says("p.yaml").says("fromat");
        folder.run(&format!("{command} o.yaml")).exits(1).says("pth");
        folder.run(&format!("{command} absent.yaml")).exits(1).says("absent.yaml");
    }
}

#[test]
fn the_summary_accounts_for_every_document() {
    let junk = "stages:\n  - id: junk\n    discard: {}\n    when: { equals: { t: junk } }\n";
    let input = "{\"t\":\"2025-07-01 12:00:00\"}\n{\"t\":\"junk\"}\n{\"t\":\"soon\"}\n{}\n\n{\n";
    let folder = Folder::new(&DATES.replace("stages:\n", junk)).with("in.jsonl", input);
    folder
        .run("run p.yaml in.jsonl")
        .exits(3)
        .says("test: 5 read = 2 delivered + 1 discarded + 2 rejected, in ")
        .says("  junk  ran on 1, 1 discarded\n")
        .says("  when  ran on 3, 1 changed, 1 left alone (`from` missing), 1 failed\n")
        .says("first reject: in.jsonl, line 3, stage when: ")
        .says("rejects are in p.rejects.jsonl\n");
}

#[test]
fn paths_from_the_environment_are_never_shown() {
    let lists = "inputs: [jsonl: { path: '${IN}' }]\noutputs: [jsonl: { path: '${OUT}' }]\n";
    let folder = Folder::new(&[PASS_THROUGH, lists].concat()).with("s3cret.jsonl", "{}\n{\n");
    for (input, output, status, shown) in [
        ("s3cret-absent", "out", 1, "cannot read ${IN}"),
        ("s3cret.jsonl", "s3cret-absent/out", 1, "cannot write ${OUT}"),
        ("s3cret.jsonl", "./s3cret.jsonl", 1, "the output (${OUT}) is the same file"),
        ("s3cret.jsonl", "s3cret-out.jsonl", 3, "rejects are in ${OUT}.rejects.jsonl"),
    ] {
        let ran = Ran::of(folder.command("run p.yaml").env("IN", input).env("OUT", output));
        assert!(!ran.stderr.contains("s3cret"), "{}", ran.stderr);
        ran.exits(status).says(shown);
    }
    assert!(!folder.read("s3cret-out.rejects.jsonl").contains("s3cret"));
}

#[test]
fn a_url_in_the_wrong_place_keeps_its_password_to_itself() {
    for url in ["postgres://me:hunter2@db/news", "postgres://db/news?password=hunter2"] {
        for arguments in ["move-store URL data", "serve p.yaml URL", "check p.yaml URL", "run URL"]
        {
            let ran = Folder::new(PASS_THROUGH).run(&arguments.replace("URL", url));
            assert!(!ran.says("postgres://(hidden)").stderr.contains("hunter2"), "{arguments}");
        }
    }
}

#[test]
fn help_and_man_pages_have_examples() {
    let folder = Folder::new(PASS_THROUGH);
    assert!(folder.run("check --help").exits(0).stdout.contains("\n  weirline check news.yaml"));
    folder.run("man man/man1").exits(0);
    assert!(folder.read("man/man1/weirline-check.1").contains("weirline check news.yaml"));
    assert!(folder.read("man/man1/weirline-dead-replay.1").contains("stage"));
    assert!(folder.read("man/man1/weirline-run.1").contains(" [OPTIONS] <PIPELINE> [INPUT]..."));
    folder.run("man p.yaml").exits(1).says("name another folder");
}

#[test]
#[cfg(unix)]
#[ignore = "needs bash"]
fn bash_completes_an_option() {
    let folder = Folder::new(PASS_THROUGH);
    let script = folder.run("completions bash").exits(0).stdout
        + "COMP_WORDS=(weirline run --rej) COMP_CWORD=2\n\
           _weirline weirline --rej run\n\
           echo ${COMPREPLY[@]}";
    assert_eq!(folder.with("try", script).shell("bash try").stdout, "--rejects\n");
}
