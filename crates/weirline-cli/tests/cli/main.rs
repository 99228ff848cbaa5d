//! The `weirline` binary, as its users meet it.

mod attach;
mod bulk;
mod children;
mod diff;
mod example;
mod extract;
mod files;
#[cfg(unix)]
mod folders;
mod hydra;
mod init;
mod messages;
#[cfg(unix)]
mod process;
mod reading;
mod reference;
mod rejects;
mod support;
mod tables;
mod testing;
mod usage;
mod values;
