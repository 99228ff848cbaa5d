//! Documents, queries, stages and the pipeline file, through the public API.

mod allowance;
mod children;
mod dates;
#[cfg(feature = "http")]
mod fetch;
mod fields;
#[cfg(feature = "html")]
mod html;
#[cfg(feature = "hydra")]
mod hydra;
mod limits;
mod load_errors;
mod logins;
mod manual;
mod properties;
mod queries;
mod reading;
#[cfg(feature = "script")]
mod scripts;
#[cfg(feature = "http")]
mod service;
mod stages;
mod wrappers;
mod writing;

use weirline_documents::{Document, Fate, LoadError, PipelineFile, Registry};

const SECRET: &str = "plum-7-kettle";

fn try_load(yaml: &str) -> Result<PipelineFile, LoadError> {
    PipelineFile::parse_with_environment(
        yaml,
        "test.yaml",
        &Registry::standard(),
        |name| match name {
            "TOKEN" => Some(SECRET.to_owned()),
            "BROKEN" => Some(format!("(\"{SECRET}..")),
            _ => None,
        },
    )
}

fn load(yaml: &str) -> PipelineFile {
    try_load(yaml).unwrap_or_else(|error| panic!("{error}"))
}

/// The line that comes out, or what became of the document instead.
fn fate(file: &PipelineFile, line: &str) -> String {
    words(file.pipeline().process(Document::parse(line.as_bytes()).unwrap()))
}

/// Children come one to a line.
fn words(fate: Fate) -> String {
    match fate {
        Fate::Kept(document) => {
            let mut out = Vec::new();
            document.write(&mut out);
            String::from_utf8(out).unwrap()
        }
        Fate::Discarded { stage } => format!("discarded by {stage}"),
        Fate::Rejected { stage, cause } => format!("rejected by {stage}: {cause}"),
        Fate::Split(children) => Vec::from_iter(children.into_iter().map(words)).join("\n"),
    }
}

/// Runs one line through `stages`, the inside of a YAML list.
fn run(stages: &str, line: &str) -> String {
    fate(&load(&format!("stages: [{stages}]")), line)
}
