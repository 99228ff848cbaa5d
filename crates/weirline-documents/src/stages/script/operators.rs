//! Operators that Rhai would answer without a word where a script surely means something else.

use rhai::Engine;

use super::Fallible;

const HINT: &str = "`convert` the field first, or use `parse_int()` or `parse_float()`";

pub(super) fn register(engine: &mut Engine) {
    // Or Rhai's own answers for unlike types would come before these.
    engine.set_fast_operators(false);
    text_beside::<i64>(engine);
    text_beside::<f64>(engine);
    let missing = || -> Fallible<String> {
        Err("a missing field cannot be joined to text; check its name, or give a default with `??`"
            .into())
    };
    engine.register_fn("+", move |_: &str, (): ()| missing());
    engine.register_fn("+", move |(): (), _: &str| missing());
}

/// Every cell of CSV is text, and no text equals or exceeds a number.
fn text_beside<N: Clone + Send + Sync + 'static>(engine: &mut Engine) {
    for operator in ["<", "<=", ">", ">=", "==", "!="] {
        let compare = move |text: &str| -> Fallible<bool> {
            let is_digits = text.trim().parse().is_ok_and(f64::is_finite);
            match operator {
                "==" | "!=" if !is_digits => Ok(operator == "!="),
                _ => Err(format!("`{operator}` is given text and a number; {HINT}").into()),
            }
        };
        engine.register_fn(operator, move |text: &str, _: N| compare(text));
        engine.register_fn(operator, move |_: N, text: &str| compare(text));
    }
}
