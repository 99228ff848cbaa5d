//! `weirline serve`, as its users meet it: a real process on a real socket.

#![cfg(unix)]

mod admin;
mod commands;
mod crash;
mod demo;
mod documents;
mod faults;
mod fuzz;
mod hydra;
mod hydra_client;
mod hydra_refusals;
mod hydra_values;
mod leases;
mod manual;
mod postgres;
mod safety;
mod sources;
#[path = "../cli/stand_in/server.rs"]
mod stand_in;
mod support;
mod turns;
mod versions;
mod workers;
