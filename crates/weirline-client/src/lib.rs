//! The client of a Weirline server.

pub mod wire;
