//! docs/tutorial.md, as a reader would follow it.

use std::path::Path;
use std::process::Command;

use crate::support::{Folder, Ran};

const PAGE: &str = include_str!("../../../../docs/tutorial.md");
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/folder");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_tutorial_shows_the_bundled_files() {
    for (language, name) in [("yaml", "pipeline.yaml"), ("json", "mapping.json")] {
        let file = std::fs::read_to_string(Path::new(EXAMPLE).join(name)).unwrap();
        assert_eq!(Vec::from_iter(blocks(language)), [file]);
    }
}

#[test]
#[ignore = "needs curl, and OpenSearch at WEIRLINE_OPENSEARCH_URL"]
fn the_commands_of_the_tutorial_print_what_it_shows() {
    let url = std::env::var("WEIRLINE_OPENSEARCH_URL").expect("WEIRLINE_OPENSEARCH_URL is not set");
    let folder = Folder::new("");
    // An index of its own, so that a reader's is safe.
    let own = format!("handbook-{}", std::process::id());
    folder.shell(&format!("cp -R '{EXAMPLE}'/* . && mkdir bin && ln -s $W bin/weirline")).exits(0);
    let pipeline =
        folder.read("pipeline.yaml").replace("index: handbook", &format!("index: {own}"));
    let folder = folder.with("pipeline.yaml", pipeline);
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    let timeless = |text: &str| {
        Vec::from_iter(text.lines().map(|line| line.split(", in ").next().unwrap())).join("\n")
    };
    let session = format!("\n{}", String::from_iter(blocks("console")));
    let steps = Vec::from_iter(session.split("\n$ ").skip(1));
    assert!(steps.len() > 5);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let command = format!("exec 2>&1; {}", command.replace("/handbook", &format!("/{own}")));
        let mut shell = Command::new("sh");
        shell.args(["-c", &command]).current_dir(folder.path(""));
        let ran = Ran::of(shell.envs([("OPENSEARCH", &*url), ("PATH", &path), ("no_proxy", "*")]));
        assert_eq!((timeless(&ran.stdout), ran.status), (timeless(shown), Some(0)), "{command}");
    }
}
