//! The commands and their arguments. The doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

const EXIT_STATUS: &str = "Exit status: 0 all well, 1 could not run or finish, 2 wrong usage, \
                           3 finished with rejects.";

/// Runs documents through a pipeline of small stages
#[derive(Parser)]
#[command(name = "weirline", version, after_help = EXIT_STATUS)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a pipeline over JSON Lines, on all cores and in input order
    #[command(after_help = EXIT_STATUS)]
    Run(RunArguments),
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
