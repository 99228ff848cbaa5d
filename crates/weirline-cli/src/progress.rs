//! The progress bar on standard error.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use weirline_documents::run::Progress;

const WITH_TOTAL: &str = "{wide_bar} {percent:>3}%  {msg}, {decimal_bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {msg}, {decimal_bytes}, {decimal_bytes_per_sec}";

/// Appears with the first report, so a short run shows none, and is wiped when dropped.
pub(crate) struct Bar(ProgressBar);

impl Bar {
    /// Call it as the run starts, since the rate counts from here.
    pub fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        Self(bar.with_style(style(WITHOUT_TOTAL)))
    }

    pub fn show(&self, progress: Progress) {
        if let (None, Some(total)) = (self.0.length(), progress.total_bytes) {
            self.0.set_style(style(WITH_TOTAL));
            self.0.set_length(total);
        }
        let counts = progress.counts;
        self.0.set_message(format!("{} read, {} rejected", counts.read(), counts.rejected));
        self.0.set_position(progress.bytes);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
