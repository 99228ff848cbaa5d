//! The pipelines that the APIs are adapters over.

use std::sync::Arc;

use crate::pipeline::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::shared::Core;

pub(crate) struct Service {
    pub core: Arc<Core>,
    /// In the order in which they were given, and at least one.
    pub pipelines: Vec<Arc<Pipeline>>,
}

impl Service {
    pub fn pipeline(&self, name: &str) -> Result<&Arc<Pipeline>> {
        self.pipelines.iter().find(|pipeline| pipeline.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.pipelines.iter().map(|it| &*it.name)).join("`, `");
            Refusal::not_found(format!("there is no pipeline `{name}`; this server has `{names}`"))
        })
    }
}
