//! The commands and their arguments. The doc comments are the text of `--help`.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser as OneOf, TypedValueParser};
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use weirline_documents::run::{Delimiter, Encoding, InputFormat, OutputFormat, ReadSettings};

const INPUT_FORMATS: [&str; 6] = ["jsonl", "json", "csv", "tsv", "xlsx", "files"];
const EXIT_STATUS: &str = "Exit status: 0 all well, 1 could not run or finish, 2 wrong usage, \
                           3 finished with rejects or failed tests.";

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
    /// Run a pipeline over files of documents, on all cores and in input order
    #[command(after_help = EXIT_STATUS)]
    Run(Box<RunArguments>),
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
    /// Show what each stage does to one document, or why a field has its value
    Trace(Box<crate::trace::TraceArguments>),
    /// Validate a pipeline file without reading any data, and warn of what is surely a mistake
    Check {
        /// The pipeline file (YAML)
        pipeline: PathBuf,
    },
    /// Run the tests of a pipeline file, without contacting any input, output or service
    #[command(after_help = EXIT_STATUS)]
    Test {
        /// The pipeline file (YAML)
        pipeline: PathBuf,
    },
    /// Show which documents and fields a change of the pipeline would alter
    Diff(Box<DiffArguments>),
    /// Write a starter pipeline with a test, from a sample of your documents
    Init(Box<InitArguments>),
    /// Print a pipeline file for the stage configurations of Findwise Hydra
    ImportHydra(crate::import::ImportArguments),
    /// Serve pipelines durably, to senders and remote workers
    Serve(Box<crate::serve::ServeArguments>),
    /// Serve a sample pipeline and feed it, to see the admin page alive
    Demo(crate::demo::DemoArguments),
    /// Move a server's store from its folder into PostgreSQL
    MoveStore(crate::move_store::MoveArguments),
    #[command(flatten)]
    Remote(Box<crate::remote::Command>),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// Where they go, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct DiffArguments {
    /// The pipeline file before the change
    pub old: PathBuf,
    /// The pipeline file after the change
    pub new: PathBuf,
    /// Any input that `run` reads; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print the report as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub(crate) struct InitArguments {
    /// A file or folder of your documents, in any format that `run` reads
    pub sample: Option<PathBuf>,
    /// The new pipeline file; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "pipeline.yaml")]
    pub output: PathBuf,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub(crate) struct RunArguments {
    /// The pipeline file (YAML)
    pub pipeline: PathBuf,
    /// JSON Lines, JSON, CSV, XLSX or rejects files, folders or globs; - is standard input [default: the pipeline's inputs, or -]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Where documents go; - is standard output [default: the pipeline's outputs, or -]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// A new file for rejected documents [default: a free name, given in the summary]
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Also write what each stage did to each document [default: OUTPUT.lineage.jsonl]
    #[arg(long, value_name = "FILE", require_equals = true)]
    pub lineage: Option<Option<PathBuf>>,
    /// Keep an index in step with a folder: skip unchanged files, and delete what has vanished
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// The format of --output, or else of standard output [default: by the extension]
    #[arg(long, value_name = "FORMAT")]
    #[arg(value_parser = OneOf::new(["jsonl", "csv", "tsv"]).try_map(|it| it.parse::<OutputFormat>()))]
    pub output_format: Option<OutputFormat>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub streaming: crate::stream::Streaming,
}

#[derive(Args)]
#[command(next_help_heading = "Reading inputs")]
pub(crate) struct Reading {
    /// The format of the inputs [default: by the extension]
    #[arg(long, value_parser = OneOf::new(INPUT_FORMATS).try_map(|it| it.parse::<InputFormat>()))]
    format: Option<InputFormat>,
    /// What separates cells: a character, or tab [default: what the header shows]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// The encoding of text with no byte order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The line or row of the header, or 0 for none [default: the first below any title]
    #[arg(long, value_name = "NUMBER")]
    header_row: Option<u64>,
    /// Take quotes in CSV for ordinary characters
    #[arg(long)]
    no_quoting: bool,
    /// The sheet of a workbook, by name or number [default: the only one with data]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Also read the hidden files of a folder
    #[arg(long)]
    hidden: bool,
    /// Also follow links that lead out of a folder
    #[arg(long)]
    follow_links: bool,
    /// How many times its size a compressed file may swell to [default: 500]
    #[arg(long, value_name = "TIMES")]
    max_expansion: Option<NonZero<u64>>,
    /// Where the files of a rejects file are [default: where they were, if a run of yours wrote it]
    #[arg(long, value_name = "FOLDER")]
    reattach: Option<PathBuf>,
}

impl From<Reading> for ReadSettings {
    fn from(reading: Reading) -> Self {
        Self {
            format: reading.format,
            delimiter: reading.delimiter,
            encoding: reading.encoding,
            header_row: reading.header_row,
            no_quoting: reading.no_quoting,
            sheet: reading.sheet,
            hidden: reading.hidden,
            follow_links: reading.follow_links,
            max_expansion: reading.max_expansion,
            reattach: reading.reattach,
        }
    }
}
