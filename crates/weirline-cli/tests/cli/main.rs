//! The `weirline` binary, as its users meet it.

mod children;
mod example;
mod files;
mod messages;
#[cfg(unix)]
mod process;
mod reading;
mod rejects;
mod support;
mod usage;
mod values;
