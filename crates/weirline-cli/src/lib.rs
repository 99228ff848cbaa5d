//! The `weirline` command line, as a library, so that a build with stages of your own is a few lines.
//!
//! ```no_run
//! use weirline_cli::Registry;
//!
//! fn main() -> std::process::ExitCode {
//!     let registry = Registry::standard(); // add your own stages here
//!     weirline_cli::main(&registry)
//! }
//! ```

mod arguments;
mod check;
mod demo;
mod diff;
mod help;
mod import;
mod init;
mod messages;
mod move_store;
mod progress;
mod reference;
mod remote;
mod report;
mod run;
mod serve;
mod signals;
mod stream;
mod summary;
mod test;
mod trace;

use std::fmt::Display;
use std::process::ExitCode;

use clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
use tracing::Level;
pub use weirline_documents::Registry;

use arguments::{Arguments, Command, LogFormat, Reporting};
use messages::say;

/// The exit statuses.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Rejects = 3,
    /// What a shell reports for a program that a closed pipe has ended.
    OutputClosed = 141,
}

/// Does what the process's arguments ask, with the stages of `registry`, and gives its exit status.
///
/// It takes over the process: it handles SIGINT and SIGTERM, sets the `tracing` subscriber, and
/// exits on wrong usage. The `extract` stage starts the same program as its child process, so
/// write nothing to standard output before this call.
pub fn main(registry: &Registry) -> ExitCode {
    weirline_documents::serve_extraction();
    let is_json = arguments::ask_for_json();
    let Arguments { command, reporting } = match help::parse() {
        Ok(arguments) => arguments,
        Err(error)
            if error.use_stderr()
                && (is_json || error.kind() != DisplayHelpOnMissingArgumentOrSubcommand) =>
        {
            let log_format = if is_json { LogFormat::Json } else { LogFormat::Text };
            messages::start(Reporting { log_format, quiet: false, verbose: 0 });
            fail(error.to_string().trim_end());
            return ExitCode::from(Status::Usage as u8);
        }
        Err(error) => error.exit(),
    };
    messages::start(reporting);
    let status = match command {
        Command::Stages { name, markdown } => {
            reference::stages(name.as_deref(), markdown, registry)
        }
        Command::Schema => reference::schema(registry),
        Command::Run(arguments) => run::run(*arguments, reporting, registry),
        Command::Serve(arguments) => serve::serve(*arguments, registry),
        Command::Demo(arguments) => demo::demo(arguments, registry),
        Command::MoveStore(arguments) => move_store::move_store(arguments),
        Command::Trace(arguments) => trace::trace(*arguments, registry),
        Command::Check { pipeline } => check::check(&pipeline, registry),
        Command::Test { pipeline } => test::test(&pipeline, reporting.quiet, registry),
        Command::Diff(arguments) => diff::diff(*arguments, registry),
        Command::Init(arguments) => init::init(*arguments),
        Command::ImportHydra(arguments) => import::hydra(arguments),
        Command::Remote(command) => remote::run(*command),
        Command::Completions { shell } => help::completions(shell),
        Command::Man { folder } => help::man(&folder),
    };
    ExitCode::from(status.unwrap_or_else(|failed| failed) as u8)
}

fn fail(error: impl Display) -> Status {
    let message = messages::without_logins(error.to_string());
    let label = if messages::is_json() { "" } else { "error: " };
    say(
        Level::ERROR,
        format_args!("{label}{}", message.strip_prefix("error: ").unwrap_or(&message)),
    );
    Status::Failed
}
