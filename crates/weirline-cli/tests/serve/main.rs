//! `weirline serve`, as its users meet it: a real process on a real socket.

#![cfg(unix)]

mod commands;
mod documents;
mod support;
mod workers;
