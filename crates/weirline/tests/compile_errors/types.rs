#![allow(unused_variables)]

use std::rc::Rc;

use weirline::prelude::*;

struct Tokens;
struct NoError;

#[initializer]
fn result_in_initializer(tokens: &Tokens) {}

#[step]
fn output_in_step(output: &weirline::Output) {}

#[sink]
fn sink_with_value() -> Tokens {
    Tokens
}

#[step]
fn bad_error() -> Result<Tokens, NoError> {
    Err(NoError)
}

#[step]
fn result_not_send() -> Rc<Tokens> {
    Rc::new(Tokens)
}

fn main() {}
