//! The `script` stage.

mod check;
mod engine;
mod fields;
mod functions;
mod html;
mod operators;
mod regex;
mod values;

use std::time::Duration;

use rhai::{AST, EvalAltResult, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use self::engine::{ENGINE, Stop};
use self::fields::Fields;
#[cfg(feature = "hydra")]
pub(crate) use self::{check::compile, html::selector, regex::compile as compile_regex};
use crate::{Editor, Needs, Outcome, ParameterError, Stage, StageError};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// What a function gives back to a script.
type Fallible<T> = Result<T, Box<EvalAltResult>>;

/// Runs a script in [Rhai](https://rhai.rs/book/language/) that reads and changes the fields of
/// `doc`. It may also `discard()` the document, or `throw` a message to fail.
///
/// The script is compiled when the file is loaded, and cannot reach files or the network. It is
/// stopped at the stage's `timeout`, which is 10 s by default. Its functions are in
/// [scripts.md](scripts.md).
///
/// ```yaml
/// stages:
///   - script:
///       source: |
///         if doc.stock == 0 { discard(); }
///         doc.value = doc.stock * doc.price;
///         doc.sizes = doc.remove("note").regex_find_all("[SML]");
/// ```
/// ```jsonl
/// {"stock":4,"price":2.50,"note":"in S and L"}
/// {"stock":0,"price":9.90,"note":"in M"}
/// ```
/// ```jsonl
/// {"stock":4,"price":2.50,"value":10.0,"sizes":["S","L"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Script {
    /// The script.
    source: String,
    #[serde(skip)]
    compiled: AST,
}

impl Stage for Script {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        self.compiled = check::compile(&self.source).map_err(|(message, at)| {
            let (line, column) = (at.line().unwrap_or(1), at.position().unwrap_or(1));
            ParameterError::new("source", format!("in line {line} of the script: {message}"))
                .within(line, column)
        })?;
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { timeout: Some(DEFAULT_TIMEOUT), ..Needs::default() }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let fields = Fields::of(document);
        let mut scope = Scope::new();
        scope.push("doc", fields.clone());
        engine::allow(document.remaining().unwrap_or(DEFAULT_TIMEOUT));
        let ended = ENGINE.run_ast_with_scope(&mut scope, &self.compiled);
        values::forget();
        let Err(error) = ended else {
            if scope.get_value::<Fields>("doc").is_none() {
                return Err("the script replaces `doc`; set its fields one by one".into());
            }
            return fields.apply(document).map(|()| Outcome::Done);
        };
        match error.unwrap_inner() {
            EvalAltResult::ErrorTerminated(why, _) => match why.clone().try_cast() {
                Some(Stop::Discard) => Ok(Outcome::Discard),
                _ => Err("the script was stopped at its time limit; raise `timeout`".into()),
            },
            cause => Err(explain(cause).into()),
        }
    }
}

fn explain(error: &EvalAltResult) -> String {
    let line = error.position().line().map(|line| format!(" (line {line} of the script)"));
    let what = match error {
        EvalAltResult::ErrorRuntime(thrown, _) => thrown.to_string(),
        EvalAltResult::ErrorFunctionNotFound(call, _) => {
            format!(
                "`{call}` does not take these types; a missing field is `()`, and a number in quotes is text"
            )
        }
        EvalAltResult::ErrorDataTooLarge(..) => {
            "a value has grown past the limit of size, 128 MiB of text or 1,000,000 items".into()
        }
        EvalAltResult::ErrorTooManyVariables(_) => {
            "it has over 256 variables; use a list or a map".into()
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            "functions call each other too deeply, past 32 calls".into()
        }
        EvalAltResult::ErrorDataRace(..) => {
            "a closure uses the variable that its call starts from; split the call with `let`"
                .into()
        }
        other => return other.to_string(),
    };
    what + &line.unwrap_or_default()
}
