//! The examples of `--help`, and what else is made from the commands: completions and man pages.

use std::path::Path;

use clap::{Command, CommandFactory, Parser};
use clap_complete::Shell;

use crate::arguments::Arguments;
use crate::report::print_text;
use crate::{Status, fail};

/// Each is shown under the command that it starts with.
const EXAMPLES: &[&str] = &[
    "run news.yaml articles.jsonl --output clean.jsonl",
    "run news.yaml export.csv --encoding windows-1252",
    "run index.yaml reports/ --state reports.state",
    "stages date",
    "trace news.yaml articles.jsonl --id n1 --field published",
    "check news.yaml",
    "test news.yaml",
    "diff news.yaml changed.yaml articles.jsonl",
    "init export.csv --output news.yaml",
    "import-hydra copy.json solr.json --name news",
    "serve news.yaml",
    "serve news.yaml --data postgres://weirline@localhost/weirline",
    "move-store weirline-data postgres://weirline@localhost/weirline",
    "send news articles.jsonl",
    "send articles articles.jsonl --server nats://localhost:4222",
    "status news --id n1",
    "pause news",
    "resume news",
    "apply news.yaml",
    "apply --rollback news",
    "dead list news --stage date",
    "dead show news --id n1",
    "dead replay news --id n1",
    "dead remove news --stage date",
    "demo",
    "schema",
    "completions bash",
    "man ~/.local/share/man/man1",
];

const FIRST_STEPS: &[&str] =
    &["init articles.jsonl", "run pipeline.yaml articles.jsonl --output clean.jsonl", "demo"];

/// The process's arguments. The examples are added only where help may be shown.
pub(crate) fn parse() -> Result<Arguments, clap::Error> {
    Arguments::try_parse().map_err(|plain| command().try_get_matches().err().unwrap_or(plain))
}

/// All commands, with their examples.
fn command() -> Command {
    with_examples(Arguments::command(), FIRST_STEPS).mut_subcommands(|it| with_own_examples(it, ""))
}

/// `parents` are the words before the command's name, each with a space after it.
fn with_own_examples(command: Command, parents: &str) -> Command {
    let start = format!("{parents}{} ", command.get_name());
    let is_own = |line: &&str| format!("{line} ").starts_with(&start);
    let own = Vec::from_iter(EXAMPLES.iter().copied().filter(is_own));
    with_examples(command, &own).mut_subcommands(|it| with_own_examples(it, &start))
}

fn with_examples(command: Command, examples: &[&str]) -> Command {
    let lines = String::from_iter(examples.iter().map(|line| format!("\n  weirline {line}")));
    let rest = command.get_after_help().map(|it| format!("\n\n{it}")).unwrap_or_default();
    command.after_help(format!("Examples:{lines}{rest}"))
}

pub(crate) fn completions(shell: Shell) -> Result<Status, Status> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "weirline", &mut script);
    print_text(&String::from_utf8_lossy(&script))
}

pub(crate) fn man(folder: &Path) -> Result<Status, Status> {
    let mut all = command().disable_help_subcommand(true);
    all.build();
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(with_usage(all), folder));
    written.map(|()| Status::Done).map_err(|why| {
        fail(format_args!("cannot write to {}: {why}; name another folder", folder.display()))
    })
}

/// The generator's own synopsis shows options without their values, so it gets that of `--help`.
fn with_usage(mut command: Command) -> Command {
    let usage = command.render_usage().to_string().replacen("Usage: ", "", 1);
    command.override_usage(usage).mut_subcommands(with_usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_valid_usage() {
        for line in EXAMPLES.iter().chain(FIRST_STEPS) {
            let words = ["weirline"].into_iter().chain(line.split(' '));
            command().try_get_matches_from(words).unwrap_or_else(|why| panic!("{line}: {why}"));
        }
    }

    #[test]
    fn every_command_has_an_example() {
        let root = command();
        let mut waiting = vec![&root];
        while let Some(command) = waiting.pop() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.starts_with("Examples:\n  weirline "), "{}", command.get_name());
            waiting.extend(command.get_subcommands());
        }
    }
}
