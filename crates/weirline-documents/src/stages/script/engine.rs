//! The interpreter that all scripts share, and its limits.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rhai::packages::{Package, StandardPackage};
use rhai::{Dynamic, Engine, EvalAltResult, Position};

use super::{Fallible, fields, functions, html, operators, regex, values};

/// The most bytes of text in one value.
pub(super) const MAX_TEXT: usize = 128 << 20;
/// The most items of lists, or entries of maps, in one value.
pub(super) const MAX_ITEMS: usize = 1_000_000;

/// Why a script ends early. Unlike an error, it cannot be caught.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Discard,
    OutOfTime,
}

impl Stop {
    fn now<T>(self) -> Fallible<T> {
        Err(EvalAltResult::ErrorTerminated(Dynamic::from(self), Position::NONE).into())
    }
}

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Gives the next script on this thread so much time.
pub(super) fn allow(time: Duration) {
    DEADLINE.set(Instant::now().checked_add(time));
}

fn is_late() -> bool {
    DEADLINE.get().is_some_and(|deadline| Instant::now() >= deadline)
}

/// For a function that works long between two steps of the script.
pub(super) fn check_time() -> Fallible<()> {
    if is_late() { Stop::OutOfTime.now() } else { Ok(()) }
}

pub(super) fn check_size(bytes: usize, items: usize) -> Fallible<()> {
    match bytes > MAX_TEXT || items > MAX_ITEMS {
        true => Err(EvalAltResult::ErrorDataTooLarge(String::new(), Position::NONE).into()),
        false => Ok(()),
    }
}

pub(super) static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    // A raw engine prints nowhere and has no way to load a file.
    let mut engine = Engine::new_raw();
    StandardPackage::new().register_into_engine(&mut engine);
    engine
        .set_strict_variables(true)
        .set_max_string_size(MAX_TEXT)
        .set_max_array_size(MAX_ITEMS)
        .set_max_map_size(MAX_ITEMS)
        .set_max_variables(256)
        .set_max_call_levels(32)
        .set_max_expr_depths(64, 32)
        // The table of interned strings is behind one lock for all threads.
        .set_max_strings_interned(0)
        .disable_symbol("eval")
        // What it binds is not counted towards the size of a value.
        .disable_symbol("curry")
        .on_progress(|steps| (steps % 16 == 0 && is_late()).then(|| Dynamic::from(Stop::OutOfTime)))
        .register_fn("discard", || Stop::Discard.now::<()>());
    // Rhai's own would sleep through the time limit.
    let no_sleep = || -> Fallible<()> { Err("a script cannot sleep".into()) };
    engine.register_fn("sleep", move |_: i64| no_sleep());
    engine.register_fn("sleep", move |_: f64| no_sleep());
    fields::register(&mut engine);
    values::register(&mut engine);
    functions::register(&mut engine);
    operators::register(&mut engine);
    regex::register(&mut engine);
    html::register(&mut engine);
    engine
});
