//! `weirline test`.

use std::path::Path;

use weirline_documents::Registry;
use weirline_documents::testing::{Failure, Tests};

use crate::report::{counted, or_missing, print};
use crate::{Status, fail};

pub(crate) fn test(path: &Path, is_quiet: bool, registry: &Registry) -> Result<Status, Status> {
    let mut tests = Tests::load(path, registry).map_err(fail)?;
    let (mut passed, mut failed) = (0, 0);
    for verdict in tests.run() {
        if verdict.failures.is_empty() {
            passed += 1;
            print((!is_quiet).then(|| format!("ok      {}", verdict.name)))?;
        } else {
            failed += 1;
            let details = verdict.failures.iter().flat_map(lines).map(|it| format!("        {it}"));
            print([format!("FAILED  {}", verdict.name)].into_iter().chain(details))?;
        }
    }
    if passed + failed == 0 {
        return Err(fail(format_args!(
            "{} has no tests; add some, as in `tests: [{{ name: NAME, input: {{ a: 1 }}, expect: \
             {{ fields: {{ a: 1 }} }} }}]`",
            path.display()
        )));
    }
    let (name, all) = (tests.name(), counted(passed + failed, "test"));
    print(
        (failed > 0 || !is_quiet)
            .then(|| format!("{name}: {all} = {passed} passed + {failed} failed")),
    )?;
    Ok(if failed > 0 { Status::Rejects } else { Status::Done })
}

fn lines(failure: &Failure) -> Vec<String> {
    let (subject, expected, found) = match failure {
        Failure::Unfinished(why) => return vec![why.clone()],
        Failure::Fate { expected, found } => {
            ("its fate".to_owned(), expected.clone(), found.clone())
        }
        Failure::Field { child, path, expected, found, stage } => {
            let child = child.map(|number| format!(" of child {number}")).unwrap_or_default();
            let stage = stage.as_ref().map_or("which no stage changed".to_owned(), |id| {
                format!("last changed by `{id}`")
            });
            let subject = format!("field `{path}`{child}, {stage}");
            (subject, or_missing(expected.as_ref()), or_missing(found.as_ref()))
        }
    };
    vec![subject, format!("  expected  {expected}"), format!("  found     {found}")]
}
