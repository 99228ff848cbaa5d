//! `weirline serve`, as its users meet it: a real process on a real socket.

#![cfg(unix)]

mod commands;
mod documents;
mod hydra;
mod hydra_client;
mod hydra_refusals;
mod hydra_values;
mod support;
mod workers;
