//! Finds the record to trace.

use std::sync::Arc;

use super::Trace;
use crate::PipelineFile;
use crate::run::{Documents, InputSpec, RunError};

/// Which record of an input to trace.
#[derive(Debug, Clone)]
pub enum Selection {
    /// The first.
    First,
    /// The first that has this id, or gets it from a stage, or has a child with it.
    Id(String),
    /// The one that starts on this line or row.
    Line(u64),
}

/// Traces one record of `input`.
///
/// # Errors
/// If the input cannot be read, or has no such record.
pub fn find(
    file: &Arc<PipelineFile>,
    input: &InputSpec,
    selection: &Selection,
) -> Result<Trace, RunError> {
    let (pipeline, name) = (file.pipeline(), file.redact(&input.name()));
    let open = || Documents::open(std::slice::from_ref(input), file);
    let trace = |read| Trace::of(pipeline, read).map_err(RunError::Refused);
    let refuse = |why: String| Err(RunError::Refused(why));
    let (mut count, mut before, mut after) = (0_u64, None, None);
    for read in open()? {
        let read = read?;
        count += 1;
        match selection {
            Selection::First => return trace(read),
            Selection::Line(line) if read.line == *line => return trace(read),
            Selection::Line(line) if read.line < *line => before = before.max(Some(read.line)),
            Selection::Line(_) => after = after.or(Some(read.line)),
            Selection::Id(id) => {
                let own = read.document.as_ref().ok().and_then(|it| pipeline.id_for_children(it));
                let rest = own.and_then(|own| id.strip_prefix(&own));
                if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#')) {
                    let trace = trace(read)?;
                    if rest == Some("") || trace.descent_to(id).is_some() {
                        return Ok(trace);
                    }
                }
            }
        }
    }
    match selection {
        Selection::Line(line) if count > 0 => {
            let near = Vec::from_iter([before, after].iter().flatten().map(u64::to_string));
            refuse(format!(
                "no document of {name} starts on line {line}; try --line {}, or --id",
                near.join(" or ")
            ))
        }
        Selection::Id(id) if count > 0 => {
            // A stage may set the id. Trying all is no option if each would call a service.
            let tries_all = !pipeline.calls_out() && input.can_be_read_again();
            for read in tries_all.then(open).transpose()?.into_iter().flatten() {
                let trace = trace(read?)?;
                if trace.descent_to(id).is_some() {
                    return Ok(trace);
                }
            }
            refuse(format!(
                "no document of {name} {} the id `{}` in `{}` ({count} read); check the id, or \
                 use --line",
                if tries_all { "has or gets" } else { "comes with" },
                id.escape_debug(),
                file.redact(&pipeline.ids().id.to_string()),
            ))
        }
        _ => refuse(format!("{name} holds no document; name another input")),
    }
}
