//! The `weirline` command, with the standard stages.

use std::process::ExitCode;

use weirline_cli::Registry;

fn main() -> ExitCode {
    weirline_cli::main(&Registry::standard())
}
