//! `weirline diff`.

use weirline_documents::Registry;
use weirline_documents::diff::{
    Diff, Difference, MAX_FIELDS, Report, Side, StageChange, Through, Totals,
};
use weirline_documents::run::InputSpec;

use crate::arguments::DiffArguments;
use crate::report::{counted, or_missing, print};
use crate::{Status, fail};

pub(crate) fn diff(arguments: DiffArguments, registry: &Registry) -> Result<Status, Status> {
    let diff = Diff::load(&arguments.old, &arguments.new, registry).map_err(fail)?;
    let settings = arguments.reading.into();
    let input = |path| InputSpec::for_path(path).with_settings(&settings);
    let report =
        diff.run(&Vec::from_iter(arguments.inputs.into_iter().map(input))).map_err(fail)?;
    match arguments.json {
        true => print([serde_json::to_string(&report).map_err(fail)?])?,
        false => print(lines(&report))?,
    }
    Ok(Status::Done)
}

fn lines(report: &Report) -> Vec<String> {
    let verb = if report.changed == 1 { "changes" } else { "change" };
    let mut lines = vec![
        format!("{} of {} {verb}", report.changed, counted(report.documents, "document")),
        format!("  old  {}", totals(report.old)),
        format!("  new  {}", totals(report.new)),
    ];
    if let Some(first) = &report.first_unreadable {
        lines.push(format!(
            "{} could not be read, first {first}",
            counted(report.unreadable, "record")
        ));
    }
    for id in &report.passed_over {
        lines.push(format!("the remote stage `{id}` has no worker here, and was passed over"));
    }
    lines.extend(report.fates.iter().flat_map(|it| section(&it.name, it)));
    lines.extend(report.fields.iter().flat_map(|it| section(&format!("field `{}`", it.name), it)));
    if report.unlisted_changes > 0 {
        let more = counted(report.unlisted_changes, "more change");
        lines.extend([String::new(), format!("{more} in fields beyond the first {MAX_FIELDS}")]);
    }
    lines
}

fn totals(Totals { delivered, discarded, rejected, children }: Totals) -> String {
    let children = match children {
        0 => String::new(),
        1 => "; 1 child delivered".to_owned(),
        _ => format!("; {children} children delivered"),
    };
    format!("{delivered} delivered + {discarded} discarded + {rejected} rejected{children}")
}

fn section(title: &str, difference: &Difference) -> Vec<String> {
    let mut lines =
        vec![String::new(), format!("{title}: {}", counted(difference.documents, "document"))];
    for Through { stage, change, via, documents } in &difference.through {
        let change = match change {
            StageChange::Added => "added",
            StageChange::Removed => "removed",
            StageChange::Changed => "changed",
            StageChange::Moved => "moved",
            StageChange::Unchanged => "itself unchanged",
        };
        let via = via.as_ref().map(|via| format!(", then `{via}`")).unwrap_or_default();
        let share = (*documents != difference.documents).then(|| format!(", in {documents}"));
        lines.push(format!("  through `{stage}` ({change}){via}{}", share.unwrap_or_default()));
    }
    for example in &difference.examples {
        let id = example.id.as_ref().map(|id| format!(", id {id}")).unwrap_or_default();
        lines.push(format!("  {}:{}{id}", example.file, example.line));
        for (label, side) in [("old", &example.old), ("new", &example.new)] {
            let text = side.as_ref().map(|side| match side {
                Side::Value(value) => value.to_string(),
                Side::Fate(words) => words.clone(),
            });
            lines.push(format!("    {label}  {}", or_missing(text)));
        }
    }
    lines
}
