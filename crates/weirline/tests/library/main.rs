//! The library as its users call it.

mod arguments;
mod background;
mod dependencies;
mod errors;
mod forms;
mod inheritance;
mod lineage;
mod logs;
mod modifiers;
mod output;
mod panics;
mod returns;
mod support;
mod telemetry;
mod uids;
mod wiring;
