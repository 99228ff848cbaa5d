//! The commands that talk to a server.

mod apply;
mod dead;
mod letters;
mod send;
mod shown;
mod status;

use clap::{Args, Subcommand};
use weirline_client::{Connection, Error, RemotePipeline};
use weirline_server::stream::Address;

use crate::{Status, fail};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Send files of documents to a server, in input order
    Send(send::SendArguments),
    /// Show the counts of a server's pipelines, or what has become of one id
    Status(status::StatusArguments),
    /// Make a pipeline start and hand out nothing; it still accepts documents
    Pause(Target),
    /// Let a paused pipeline go on
    Resume(Target),
    /// Make a pipeline file the next version on a server, or roll back to an earlier one
    Apply(apply::ApplyArguments),
    /// List, show, replay or remove the documents that kept failing
    #[command(subcommand)]
    Dead(dead::Command),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The pipeline's name on the server [default: its only one]
    pipeline: Option<String>,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
pub(crate) struct Server {
    /// The server, whose token is taken from WEIRLINE_TOKEN; `send` and `dead` also take nats://... [default: WEIRLINE_SERVER, or http://127.0.0.1:7340]
    #[arg(long = "server", value_name = "URL")]
    address: Option<String>,
}

pub(crate) fn run(command: Command) -> Result<Status, Status> {
    // A wait for input blocks this thread, while NATS wants its pings answered.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| fail(format_args!("cannot start a runtime: {error}")))?;
    runtime.block_on(async {
        match command {
            Command::Send(arguments) => send::send(arguments).await,
            Command::Status(arguments) => status::status(arguments).await,
            Command::Pause(target) => status::set_paused(target, true).await,
            Command::Resume(target) => status::set_paused(target, false).await,
            Command::Apply(arguments) => apply::apply(arguments).await,
            Command::Dead(command) => dead::run(command).await,
        }
    })
}

impl Server {
    /// The URLs of NATS, if it is that.
    fn nats(&self) -> Option<String> {
        let address = self.address.clone().or_else(|| std::env::var("WEIRLINE_SERVER").ok());
        address.filter(|it| Address::is_url(it))
    }

    fn connect(&self) -> Result<Connection, Status> {
        if self.nats().is_some() {
            return Err(usage("only `send` and `dead` work on a stream; name a Weirline server"));
        }
        Connection::from_env(self.address.as_deref()).map_err(usage)
    }
}

impl Target {
    async fn pipeline(self) -> Result<RemotePipeline, Status> {
        named_or_only(&self.server.connect()?, self.pipeline).await
    }
}

async fn named_or_only(
    server: &Connection,
    name: Option<String>,
) -> Result<RemotePipeline, Status> {
    match name {
        Some(name) => Ok(server.pipeline(name)),
        None => only(server, &names(server).await.map_err(failed)?),
    }
}

async fn names(server: &Connection) -> Result<Vec<String>, Error> {
    Ok(server.pipelines().await?.into_iter().map(|stats| stats.name).collect())
}

fn only(server: &Connection, names: &[String]) -> Result<RemotePipeline, Status> {
    match names {
        [name] => Ok(server.pipeline(name)),
        _ => Err(usage(format_args!("name one of the pipelines `{}`", names.join("`, `")))),
    }
}

/// What a server says may quote a document, whose control characters must not reach a terminal.
fn printable(text: impl ToString) -> String {
    text.to_string().replace(char::is_control, " ")
}

fn failed(error: impl ToString) -> Status {
    fail(printable(error))
}

fn usage(message: impl ToString) -> Status {
    fail(printable(message));
    Status::Usage
}
