//! Asks an index whether it still holds the files that are done, as it may have been emptied.

use std::collections::HashSet;

use super::journal::{Entry, Journal};
use crate::PipelineFile;
use crate::delivery::Service;

const IDS_PER_REQUEST: usize = 1000;

/// Marks as not done each file whose first id the index lacks. `key` is its name in the journal.
pub(super) fn audit(journal: &mut Journal, index: &dyn Service, key: &str, file: &PipelineFile) {
    let done = || journal.entries().iter().filter(|(_, entry)| entry.stamp.is_some());
    let ids = Vec::from_iter(done().filter_map(|(_, entry)| first_id(entry, key)));
    let warn =
        |what: String| tracing::warn!("{}", file.redact(&format!("{} {what}", index.name())));
    let lacking = match lacking(index, &ids, file) {
        Ok(lacking) if lacking.is_empty() => return,
        Ok(lacking) => lacking,
        // A login may be allowed only to write. Otherwise the next run asks again.
        Err(why) => return warn(format!("did not say whether it still has the done files: {why}")),
    };
    warn(format!("lacks {} of the files that were done, which are run again", lacking.len()));
    // One that left nothing in any output may be a delete, which has to follow them again.
    let is_undone = |entry: &Entry| {
        entry.sent.is_empty() || first_id(entry, key).is_some_and(|id| lacking.contains(id))
    };
    let undone = Vec::from_iter(done().filter(|it| is_undone(it.1)).map(|it| it.0.clone()));
    undone.iter().for_each(|key| journal.change(key, |entry| entry.stamp = None));
}

fn first_id<'a>(entry: &'a Entry, key: &str) -> Option<&'a str> {
    entry.sent.get(key)?.first().map(String::as_str)
}

fn lacking(
    index: &dyn Service,
    ids: &[&str],
    file: &PipelineFile,
) -> Result<HashSet<String>, String> {
    let mut lacking = HashSet::new();
    if !ids.is_empty() {
        let output = index.output(file.name(), file.pipeline().ids())?;
        for ids in ids.chunks(IDS_PER_REQUEST) {
            let answer = crate::pipeline::runtime()?.block_on(output.lacking(ids));
            lacking.extend(answer.map_err(|why| why.to_string())?);
        }
    }
    Ok(lacking)
}
