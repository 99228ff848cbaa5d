//! The library as its users call it.

mod arguments;
mod background;
mod deadlines;
mod dependencies;
mod errors;
mod forms;
mod inheritance;
mod lineage;
mod logs;
mod modifiers;
mod output;
mod overlap;
mod overlap_order;
mod overlap_property;
mod panics;
mod record;
mod returns;
mod support;
mod telemetry;
mod test_kit;
mod uids;
mod wiring;
mod wrappers;
