//! Where the page gets its pipelines.

use std::sync::Arc;

use weirline::record::RunRecord;
use weirline::{Counts, Description, Result};

/// Something that can describe pipelines. It is never called on an async thread of the router, so
/// it may block. Its errors are served with status 503.
pub trait Catalog: Send + Sync + 'static {
    /// Each pipeline's id and counts. It is asked every two seconds, with a page open or not.
    fn counts(&self) -> Result<Vec<(String, Counts)>>;

    /// The pipeline with this id, if there is one, or else with `None` all of them.
    fn describe(&self, id: Option<&str>) -> Result<Vec<Description>>;

    /// The recent runs of the pipeline with this id, newest first, if there is such a pipeline.
    fn runs(&self, id: &str) -> Option<Vec<Arc<RunRecord>>>;
}
