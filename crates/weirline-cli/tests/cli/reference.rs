//! `weirline stages`, `weirline schema`, and a build with a stage of one's own.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran};

const WEIRLINE: &str = env!("CARGO_BIN_EXE_weirline");
const FILES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../weirline-documents/tests/documents/files");

fn print(binary: &Path, arguments: &[&str]) -> String {
    Ran::of(Command::new(binary).args(arguments)).exits(0).stdout
}

/// The fenced blocks of a page that are in this language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Answers the one request of the example of `fetch`, and gives its address.
fn language_service() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        BufReader::new(&client).read_until(b'}', &mut Vec::new()).unwrap();
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 13";
        write!(client, "{head}\r\n\r\n{{\"code\":\"de\"}}").unwrap();
    });
    address
}

fn run_example(binary: &Path, kind: &str) {
    let page = print(binary, &["stages", kind]);
    let (files, lines) = (blocks(&page, "yaml"), blocks(&page, "jsonl"));
    // Only a worker can give this one's output, so its example is a file that must load.
    if matches!(kind, "remote" | "pool") {
        Folder::new(files[0]).run("check p.yaml").exits(0);
        return;
    }
    assert!(!files.is_empty() && lines.len() == 2 * files.len(), "`{kind}` has no whole example");
    for (file, lines) in files.iter().zip(lines.chunks(2)) {
        assert!(file.contains(&format!("{kind}:")), "the example of `{kind}` does not use it");
        let folder = Folder::new(file).with("in.jsonl", lines[0]);
        let mut command = Command::new(binary);
        if file.contains("${SERVICE}") {
            command.env("SERVICE", language_service());
        }
        command
            .current_dir(FILES)
            .arg("run")
            .args(["p.yaml", "in.jsonl"].map(|it| folder.path(it)));
        let ran = Ran::of(command.arg("--rejects").arg(folder.path("rejects.jsonl")));
        assert_eq!(ran.stdout, lines[1], "{kind}: {}", ran.stderr);
        ran.exits(0);
    }
}

#[test]
fn every_stage_has_an_example_that_gives_the_output_it_shows() {
    let list = print(WEIRLINE.as_ref(), &["stages"]);
    for kind in weirline_cli::Registry::standard().kinds() {
        assert!(list.lines().any(|line| line.starts_with(&format!("{kind} "))), "{list}");
        run_example(WEIRLINE.as_ref(), kind);
    }
}

#[test]
fn the_page_of_stages_is_current() {
    assert!(
        print(WEIRLINE.as_ref(), &["stages", "--markdown"])
            == include_str!("../../../../docs/stages.md"),
        "renew it: cargo run -p weirline-cli -- stages --markdown > docs/stages.md"
    );
}

#[test]
fn an_unknown_stage_gets_a_suggestion() {
    Folder::new("").run("stages renam").exits(1).says("did you mean `rename`");
}

fn validator(binary: &Path) -> impl Fn(&str) -> Result<(), String> + use<> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let schema = serde_json::from_str(&print(binary, &["schema"])).unwrap();
    compiler.add_resource("urn:weirline:schema", schema).unwrap();
    let schema = compiler.compile("urn:weirline:schema", &mut schemas).unwrap();
    move |yaml| {
        let file: Value = serde_norway::from_str(yaml).unwrap();
        schemas.validate(&file, schema).map_err(|error| format!("{yaml}\n{error:#}"))
    }
}

#[test]
fn the_schema_accepts_every_example() {
    let validate = validator(WEIRLINE.as_ref());
    let stages = print(WEIRLINE.as_ref(), &["stages", "--markdown"]);
    let pages = [&stages, include_str!("../../../../docs/pipeline-file.md")];
    let files = [
        include_str!("../../../../bench/articles.yaml"),
        include_str!("../../../../examples/news/pipeline.yaml"),
        "stages: [{ discard: , when: { exists: 2025 } }]",
        "stages: [chunk: { from: a, size: '${SIZE}' }, hash: { from: a, algorithm: '${HASH}' }]",
        "{ id_field: key, inputs: [jsonl: { path: a }], outputs: [jsonl: { path: b }] }",
    ];
    for file in pages.iter().flat_map(|page| blocks(page, "yaml")).chain(files) {
        validate(file).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn the_schema_refuses_the_mistakes_that_check_refuses() {
    let validate = validator(WEIRLINE.as_ref());
    for file in [
        "stage: []",
        "stages: [regx: {}]",
        "stages: [id: a]",
        "stages: [{ trim: { from: a }, lowercase: { from: a } }]",
        "stages: [trim: {}]",
        "stages: [trim: { from: a, too: b }]",
        "stages: [trim: { from: a, to: }]",
        "stages: [trim: { from: a, collapse: often }]",
        "stages: [hash: { from: a, algorithm: crc }]",
        "stages: [{ discard: {}, when: { any: [equal: { a: 1 }] } }]",
        "stages: [{ discard: {}, on_error: ignore }]",
        "stages: [{ discard: {}, timeout: 30 }]",
        "stages: [{ discard: {}, retry: { backoff: 1s } }]",
        "inputs: [jsonl: { file: a }]",
    ] {
        assert!(validate(file).is_err(), "{file}");
        Folder::new(file).run("check p.yaml").exits(1);
    }
}

#[test]
fn the_schema_has_every_key_of_the_file() {
    let schema: Value = serde_json::from_str(&print(WEIRLINE.as_ref(), &["schema"])).unwrap();
    let stage = &schema["properties"]["stages"]["items"];
    for (file, schema) in [("zzzzzz: 1", &schema), ("stages: [{ discard: {}, zzzzzz: 1 }]", stage)]
    {
        let message = Folder::new(file).run("check p.yaml").exits(1).stderr;
        let (_, keys) = message.lines().next().unwrap().split_once("use one of").unwrap();
        for key in keys.split('`').skip(1).step_by(2) {
            assert!(schema["properties"].get(key).is_some(), "{key}");
        }
    }
}

/// Cargo builds no examples for a run of one test. With these flags it reuses the tests' build.
fn own_build() -> PathBuf {
    let build =
        "build --quiet --workspace --all-features --example own_stage --message-format json";
    let messages = Ran::of(Command::new(env!("CARGO")).args(build.split(' '))).exits(0).stdout;
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).unwrap()
}

#[test]
fn a_stage_of_ones_own_runs_and_is_in_the_reference_and_the_schema() {
    let binary = own_build();
    run_example(&binary, "reading_time");
    let file = "stages: [reading_time: { from: a, to: b }]";
    validator(&binary)(file).unwrap();
    assert!(validator(&binary)(&file.replace("to: b", "to: b, speed: 1")).is_err());
    assert!(validator(WEIRLINE.as_ref())(file).is_err());
}
