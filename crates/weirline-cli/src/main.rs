//! The `weirline` command, with the standard stages.

use std::process::ExitCode;

use weirline_cli::Registry;

// Delivery frees on one thread what another allocated, which halves its speed under glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    weirline_cli::main(&Registry::standard())
}
