//! The pipelines of a program that uses the library.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use weirline::record::{RunRecord, Shown};
use weirline::{AnyPipeline, Counts, Description, Result};

use crate::Catalog;

type Provider = Arc<dyn Fn() -> Vec<AnyPipeline> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Program {
    pub fixed: Vec<AnyPipeline>,
    pub providers: Vec<Provider>,
    /// None includes all.
    pub included: Option<HashSet<String>>,
    pub excluded: HashSet<String>,
    pub shown: Shown,
}

impl Program {
    /// Those of this moment, each before those inside it. Of two with one id, the first counts.
    fn pipelines(&self) -> Vec<AnyPipeline> {
        let provided = self.providers.iter().flat_map(|provider| {
            catch_unwind(AssertUnwindSafe(|| provider())).unwrap_or_else(|_| {
                tracing::warn!("a provider panicked, so the admin page leaves out its pipelines");
                Vec::new()
            })
        });
        let mut waiting = Vec::from_iter(self.fixed.iter().cloned().chain(provided));
        waiting.reverse();
        let (mut listed, mut seen) = (Vec::new(), HashSet::new());
        while let Some(pipeline) = waiting.pop() {
            if !seen.insert(pipeline.id().to_owned()) {
                continue;
            }
            waiting.extend(pipeline.inner().into_iter().rev());
            if self.lists(pipeline.id()) {
                pipeline.record_runs(self.shown.clone());
                listed.push(pipeline);
            }
        }
        listed
    }

    fn lists(&self, id: &str) -> bool {
        self.included.as_ref().is_none_or(|ids| ids.contains(id)) && !self.excluded.contains(id)
    }

    /// A step that is an unlisted pipeline stays, as a plain step.
    fn prune(&self, description: &mut Description) {
        for step in &mut description.steps {
            step.pipeline.take_if(|inner| !self.lists(&inner.id));
            step.pipeline.iter_mut().for_each(|inner| self.prune(inner));
        }
    }
}

impl Catalog for Program {
    fn counts(&self) -> Result<Vec<(String, Counts)>> {
        let described = self.pipelines().into_iter().map(|pipeline| pipeline.describe());
        Ok(described.map(|it| (it.id, it.counts)).collect())
    }

    fn describe(&self, id: Option<&str>) -> Result<Vec<Description>> {
        let asked = self.pipelines().into_iter().filter(|it| id.is_none_or(|id| it.id() == id));
        let mut described = Vec::from_iter(asked.map(|pipeline| pipeline.describe()));
        described.iter_mut().for_each(|description| self.prune(description));
        Ok(described)
    }

    fn runs(&self, id: &str) -> Option<Vec<Arc<RunRecord>>> {
        self.pipelines().iter().find(|it| it.id() == id).map(AnyPipeline::recent_runs)
    }
}
