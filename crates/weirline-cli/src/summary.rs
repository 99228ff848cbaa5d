//! The summary of a run, as text, as a table or as log lines.

use tracing::{Level, info, warn};
use weirline_documents::StageCounts;
use weirline_documents::run::{Counts, StateCounts, Summary};

use crate::messages::{is_json, say};

pub(crate) fn report(summary: &Summary, as_table: bool) {
    if is_json() {
        return log(summary);
    }
    // Even a quiet run says that documents were rejected.
    let level = if summary.counts.rejected > 0 { Level::WARN } else { Level::INFO };
    say(level, summary.totals());
    if as_table {
        say(Level::INFO, table(&summary.stages));
    } else {
        summary.stage_lines().for_each(|line| say(Level::INFO, line));
    }
    summary.reject_lines().for_each(|line| say(level, line));
}

fn table(stages: &[StageCounts]) -> String {
    let head =
        ["stage", "ran", "changed", "missing", "discarded", "failed", "went on", "ms", "µs each"];
    let mut rows = vec![Vec::from(head.map(String::from))];
    for stage in stages {
        let StageCounts { ran, changed, missing, discarded, failed, skipped, .. } = *stage;
        let seconds = stage.time.unwrap_or_default().as_secs_f64();
        let mut row = vec![stage.id.clone()];
        row.extend([ran, changed, missing, discarded, failed, skipped].map(|n| n.to_string()));
        row.extend([seconds * 1e3, seconds * 1e6 / ran.max(1) as f64].map(|t| format!("{t:.2}")));
        rows.push(row);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..head.len()).filter_map(width));
    let line = |row: &Vec<String>| {
        let numbers =
            row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("  {:1$}{2}", row[0], widths[0], String::from_iter(numbers))
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

fn log(summary: &Summary) {
    let (pipeline, Counts { delivered, discarded, rejected, .. }) = (&summary.name, summary.counts);
    for stage in &summary.stages {
        let StageCounts { ran, changed, missing, discarded, failed, skipped, .. } = *stage;
        let seconds = stage.time.map(|time| time.as_secs_f64());
        info!(
            target: "weirline",
            pipeline, step = stage.id, ran, changed, missing, discarded, failed, skipped, seconds,
            "stage finished"
        );
    }
    let (read, seconds) = (summary.counts.read(), summary.elapsed.as_secs_f64());
    let retries = summary.counts.retries;
    info!(target: "weirline", pipeline, read, delivered, discarded, rejected, retries, seconds, "run finished");
    if summary.counts.children() > 0 {
        let Counts {
            children_delivered: delivered,
            children_discarded: discarded,
            children_rejected: rejected,
            ..
        } = summary.counts;
        let children = summary.counts.children();
        info!(target: "weirline", pipeline, children, delivered, discarded, rejected, "children finished");
    }
    if let Some(StateCounts { skipped, deleted, .. }) = summary.state {
        info!(target: "weirline", pipeline, skipped, deleted, "state saved");
    }
    if rejected > 0 {
        let (first, rejects) = (summary.first_reject.as_deref(), summary.rejects_name.as_deref());
        warn!(target: "weirline", pipeline, rejected, first, rejects, "documents were rejected");
    }
}
