//! `weirline apply`.

use std::path::PathBuf;

use clap::Args;
use tracing::Level;
use weirline_client::Error;
use weirline_client::wire::{Checked, Draft, Problem};
use weirline_documents::UncheckedFile;

use super::{Server, failed, named_or_only, printable};
use crate::messages::{is_json, say};
use crate::report::print;
use crate::{Status, fail};

#[derive(Args)]
pub(crate) struct ApplyArguments {
    /// The pipeline file (YAML); with --rollback, the pipeline's name on the server
    #[arg(value_name = "FILE", required_unless_present = "rollback")]
    file: Option<PathBuf>,
    /// Have the server validate the file, and change nothing
    #[arg(long, conflicts_with = "rollback")]
    check: bool,
    /// Apply the file of an earlier version again [default: the one before the newest]
    #[arg(long, value_name = "VERSION", require_equals = true)]
    rollback: Option<Option<u32>>,
    #[command(flatten)]
    server: Server,
}

pub(super) async fn apply(arguments: ApplyArguments) -> Result<Status, Status> {
    let ApplyArguments { file, check, rollback, server } = arguments;
    let server = server.connect()?;
    if let Some(to) = rollback {
        let pipeline = named_or_only(&server, file.map(|name| name.display().to_string())).await?;
        let checked = pipeline.admin().roll_back(to).await.map_err(failed)?;
        checked.warnings.iter().for_each(|warning| warn(printable(&warning.error)));
        return print([applied(pipeline.name(), &checked)]).map(|()| Status::Done);
    }
    let path = file.unwrap_or_default();
    let file = UncheckedFile::read(&path).map_err(fail)?;
    let placed = |it: &Problem| file.blame(&printable(&it.error), it.line.zip(it.column));
    let (pipeline, name) = (server.pipeline(file.name()), file.name());
    let draft = Draft { text: file.text().into(), based_on: None };
    let checked = match check {
        true => pipeline.admin().check(&draft).await,
        false => pipeline.admin().apply(&draft).await,
    };
    let checked = checked.map_err(|error| match error {
        Error::Refused { status: 422, problem, .. } => fail(placed(&problem)),
        other => failed(other),
    })?;
    checked.warnings.iter().for_each(|warning| warn(placed(warning)));
    let line = match (check, checked.changed) {
        (true, true) => format!("{} is valid, and would change {name}", path.display()),
        (true, false) => format!("{} is valid, and is what {name} runs", path.display()),
        (false, _) => applied(name, &checked),
    };
    print([line]).map(|()| Status::Done)
}

fn applied(name: &str, checked: &Checked) -> String {
    let version = checked.version.map(|it| format!(" version {it}")).unwrap_or_default();
    match checked.changed {
        true => format!("{name} now runs{version}"),
        false => format!("{name} is unchanged, and runs{version}"),
    }
}

fn warn(warning: impl std::fmt::Display) {
    say(Level::WARN, format_args!("{}{warning}", if is_json() { "" } else { "warning: " }));
}
