use weirline::prelude::*;

struct Tokens;

#[step]
fn owned(tokens: Tokens) {}

#[step]
fn owned_option(tokens: Option<Tokens>) {}

#[step]
fn owned_context(context: Context) {}

#[step]
fn forgot_input(sentence: &str) {}

#[step]
fn slice(tokens: &[Tokens]) {}

#[step]
fn changes(tokens: &mut Tokens) {}

#[sink]
fn object_in_sink(#[object] tokens: &Tokens) {}

#[initializer]
fn payload_in_initializer(#[payload] tokens: &Tokens) {}

#[step]
fn two_sources(#[input] #[latest] tokens: &Tokens) {}

#[step]
fn no_key(#[context] limit: &usize) {}

#[step(pined)]
fn unknown_modifier() {}

#[sink(pinned)]
fn modifier_of_a_step() {}

struct Counter;

#[step]
impl Counter {
    fn run(&mut self) {}
}

#[step]
impl Counter {
    fn count(&self) {}
}

fn main() {
    let _ = step_fn!(|tokens| 1);
    // A refused component causes no second error where it is used.
    let _ = Pipeline::<()>::builder("demo").step(owned).sink(object_in_sink);
}

#[step]
fn words(#[input] text: &str) -> Vec<&str> {
    text.split(' ').collect()
}
