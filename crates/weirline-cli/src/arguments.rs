//! The commands and their arguments. The doc comments are the text of `--help`.

use std::env;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

const EXIT_STATUS: &str = "Exit status: 0 all well, 1 could not run or finish, 2 wrong usage, \
                           3 finished with rejects.";

/// Runs documents through a pipeline of small stages
#[derive(Parser)]
#[command(name = "weirline", version, after_help = EXIT_STATUS)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub reporting: Reporting,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Messages")]
pub(crate) struct Reporting {
    /// The format of all that goes to standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Report only errors and rejects
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Time each stage; given twice, also name each document that is discarded or rejected
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Whether arguments that could not be parsed ask for JSON. The parser stops at the first mistake.
pub(crate) fn ask_for_json() -> bool {
    let arguments = Vec::from_iter(env::args_os());
    arguments.iter().any(|argument| argument == "--log-format=json")
        || arguments.windows(2).any(|pair| pair == ["--log-format", "json"])
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a pipeline over JSON Lines, on all cores and in input order
    #[command(after_help = EXIT_STATUS)]
    Run(RunArguments),
    /// List the stages, or describe one with its parameters and an example
    Stages {
        /// The stage to describe
        name: Option<String>,
        /// Describe all stages, as one Markdown page
        #[arg(long, conflicts_with = "name")]
        markdown: bool,
    },
    /// Print the JSON Schema of a pipeline file, for editors
    Schema,
    /// Validate a pipeline file without reading any data
    Check {
        /// The pipeline file (YAML)
        pipeline: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct RunArguments {
    /// The pipeline file (YAML)
    pub pipeline: PathBuf,
    /// JSON Lines or rejects files; - is standard input [default: the pipeline's inputs, or -]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Where documents go; - is standard output [default: the pipeline's outputs, or -]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// A new file for rejected documents [default: a free name, given in the summary]
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
}
