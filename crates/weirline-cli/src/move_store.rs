//! `weirline move-store`.

use std::path::PathBuf;

use clap::Args;
use tracing::Level;

use crate::messages::say;
use crate::report::counted;
use crate::{Status, fail};

#[derive(Args)]
pub(crate) struct MoveArguments {
    /// The folder of the store, whose server has been stopped
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A database with no store yet, as postgres://user@host/database
    url: String,
}

pub(crate) fn move_store(MoveArguments { folder, url }: MoveArguments) -> Result<Status, Status> {
    let received = weirline_server::move_store(&folder, &url).map_err(fail)?;
    let (folder, received) = (folder.display(), counted(received, "document"));
    say(
        Level::INFO,
        format_args!(
            "moved the store in {folder}, which has received {received}; serve it with --data and that URL"
        ),
    );
    Ok(Status::Done)
}
