//! Compiles a script, and finds the mistakes that Rhai would leave until it runs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rhai::{AST, ASTNode, Expr, FnCallExpr, Position, Scope, Stmt};

use super::engine::ENGINE;
use super::{html, regex};
use crate::file::closest;

/// Those that the interpreter answers itself.
const BUILT_IN: [&str; 7] =
    ["Fn", "call", "curry", "is_def_fn", "is_def_var", "is_shared", "type_of"];

static FUNCTIONS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let names = ENGINE.collect_fn_metadata(None, |it| Some(it.metadata.name.to_string()), true);
    names.into_iter().chain(BUILT_IN.map(String::from)).collect()
});

pub(crate) fn compile(source: &str) -> Result<AST, (String, Position)> {
    let mut scope = Scope::new();
    scope.push("doc", ());
    let script =
        ENGINE.compile_with_scope(&scope, source).map_err(|error| match error.err_type() {
            rhai::ParseErrorType::ExprTooDeep => {
                let why = "it nests past 64 levels, or 32 in a function; split it with `let`";
                (why.to_owned(), error.position())
            }
            other => (other.to_string(), error.position()),
        })?;
    let mut found = None;
    script.walk(&mut |nodes| {
        let (call, at, is_method) = match nodes.last() {
            Some(ASTNode::Expr(Expr::MethodCall(call, at))) => (call, at, true),
            Some(ASTNode::Expr(Expr::FnCall(call, at)) | ASTNode::Stmt(Stmt::FnCall(call, at))) => {
                (call, at, false)
            }
            _ => return true,
        };
        found = check_call(call, is_method, &script).err().map(|message| (message, *at));
        found.is_none()
    });
    found.map_or(Ok(script), Err)
}

fn check_call(call: &FnCallExpr, is_method: bool, script: &AST) -> Result<(), String> {
    let name = call.name.as_str();
    if call.is_operator_call() || script.iter_functions().any(|own| own.name == name) {
        return Ok(());
    }
    if ["print", "debug", "sleep"].contains(&name) {
        return Err(format!("a script cannot `{name}`; to see a value, set a field to it"));
    }
    if name.starts_with(char::is_alphabetic) && !FUNCTIONS.contains(name) {
        let near = closest(name, FUNCTIONS.iter().map(String::as_str));
        let hint = near.map_or("define it with `fn`".into(), |it| format!("did you mean `{it}`?"));
        return Err(format!("unknown function `{name}`; {hint}"));
    }
    match call.args.get(usize::from(!is_method)) {
        Some(Expr::StringConstant(text, _)) if name.starts_with("regex_") => {
            regex::compile(text).map(drop)
        }
        Some(Expr::StringConstant(text, _)) if name == "select" => html::selector(text).map(drop),
        _ => Ok(()),
    }
}
