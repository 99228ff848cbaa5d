//! Runs on streams, against real NATS servers. `.ci/nats` gives the program for `WEIRLINE_NATS_SERVER`.

#![cfg(unix)]

mod cluster;
mod flow;
mod letters;
mod nats;
mod recovery;
mod requests;
mod service;
mod support;
