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
mod hydra_outputs;
mod init;
mod lineage;
mod messages;
#[cfg(unix)]
mod process;
mod reading;
mod reference;
mod rejects;
mod solr;
mod stand_in;
#[cfg(unix)]
mod state;
mod support;
mod tables;
mod testing;
mod trace;
#[cfg(unix)]
mod tutorial;
mod usage;
mod values;
mod warnings;
mod webhook;
