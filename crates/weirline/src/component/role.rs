//! Types that say at compile time which part a component plays.

/// The role of an initializer.
pub enum Initializer {}

/// The role of a step.
pub enum Step {}

/// The role of a sink.
pub enum Sink {}

/// Holds for the role of an initializer.
#[diagnostic::on_unimplemented(
    message = "this component is not an initializer",
    label = "needs a component made by `#[initializer]` or `initializer_fn!`"
)]
pub trait IsInitializer {}

impl IsInitializer for Initializer {}

/// Holds for the role of a step.
#[diagnostic::on_unimplemented(
    message = "this component is not a step",
    label = "needs a component made by `#[step]` or `step_fn!`"
)]
pub trait IsStep {}

impl IsStep for Step {}

/// Holds for the role of a sink.
#[diagnostic::on_unimplemented(
    message = "this component is not a sink",
    label = "needs a component made by `#[sink]` or `sink_fn!`"
)]
pub trait IsSink {}

impl IsSink for Sink {}
