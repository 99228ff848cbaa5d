//! `weirline import-hydra`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use tracing::Level;
use weirline_documents::hydra::{self, Configuration};

use crate::messages::say;
use crate::report::print_text;
use crate::{Status, fail};

#[derive(Args)]
pub(crate) struct ImportArguments {
    /// One configuration a file, each named after its stage
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Keep the Java stages, as the workers of one `pool` in `weirline serve`
    #[arg(long)]
    pool: bool,
    /// The pipeline's name, which is Hydra's stage group [default: main with --pool]
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
}

pub(crate) fn hydra(arguments: ImportArguments) -> Result<Status, Status> {
    let ImportArguments { files, pool, name } = arguments;
    let configurations: Result<Vec<_>, _> =
        files.iter().map(|it| Configuration::read(it)).collect();
    let import = if pool { hydra::import_pool } else { hydra::import };
    let mut imported = configurations.and_then(|all| import(&all)).map_err(fail)?;
    if let Some(name) = name.as_deref().or(pool.then_some("main")) {
        imported = imported.named(name);
    }
    imported.notes.iter().for_each(|note| say(Level::WARN, note));
    print_text(&imported.yaml)
}
