//! The bundled example, as the docs show it.

use crate::support::Folder;

const PIPELINE: &str = include_str!("../../../../examples/news/pipeline.yaml");
const ARTICLES: &str = include_str!("../../../../examples/news/articles.jsonl");
const MANUAL: &str = include_str!("../../../../docs/command-line.md");

#[test]
fn the_news_example_gives_what_the_manual_shows() {
    let folder = Folder::new(PIPELINE).with("articles.jsonl", ARTICLES);
    let ran = folder.run("run p.yaml articles.jsonl").exits(0);
    assert_eq!(ran.stdout.lines().count(), 3);
    assert!(MANUAL.contains(&ran.stdout), "{}", ran.stdout);

    let (counts, time_and_stages) = ran.stderr.split_once(", in ").unwrap();
    let (_, stages) = time_and_stages.split_once('\n').unwrap();
    assert!(MANUAL.contains(counts) && MANUAL.contains(stages), "{}", ran.stderr);
}

#[test]
fn the_manual_shows_a_real_reject() {
    let folder = Folder::new(PIPELINE).with("in.jsonl", "{\"id\":\"a\"}\n{\"id\":\"b\",\"t\":\n");
    folder.run("run p.yaml in.jsonl --rejects r.jsonl").exits(3);
    let manual = include_str!("../../../../docs/inputs-and-outputs.md");
    assert!(manual.contains(&folder.read("r.jsonl")), "{}", folder.read("r.jsonl"));
}

#[test]
fn the_benchmarks_pipeline_is_valid() {
    Folder::new(include_str!("../../../../bench/articles.yaml")).run("check p.yaml").exits(0);
}
