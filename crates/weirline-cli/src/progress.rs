//! The progress bar on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use weirline_documents::run::Progress;

const WITH_TOTAL: &str = "{wide_bar} {percent:>3}%  {msg}, {decimal_bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {msg}, {decimal_bytes}, {decimal_bytes_per_sec}";

/// Appears with the first report, so a short run shows none, and is wiped when dropped.
#[derive(Default)]
pub(crate) struct Bar(Option<ProgressBar>);

impl Bar {
    pub fn show(&mut self, progress: Progress) {
        let bar = self.0.get_or_insert_with(|| {
            let (bar, template) = match progress.total_bytes {
                Some(total) => (ProgressBar::new(total), WITH_TOTAL),
                None => (ProgressBar::no_length(), WITHOUT_TOTAL),
            };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            bar.with_style(style).with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(progress.bytes);
        let counts = progress.counts;
        bar.set_message(format!("{} read, {} rejected", counts.read(), counts.rejected));
    }
}
