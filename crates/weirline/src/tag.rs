//! What identifies a run and a call, and the labels of a run.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use serde::Serialize;
use smol_str::SmolStr;

use crate::Uid;
use crate::build::plan::{Plan, ThreadPlan};

/// Identifies one run.
#[derive(Clone)]
pub struct PipelineTag {
    plan: Arc<ThreadPlan>,
    started: SystemTime,
    uid: OnceLock<Uid>,
    pub(crate) author: Option<SmolStr>,
}

impl PipelineTag {
    #[inline]
    pub(crate) fn new(plan: Arc<ThreadPlan>) -> Self {
        Self { plan, started: SystemTime::now(), uid: OnceLock::new(), author: None }
    }

    /// The run's uid. It is made on first use, for the time at which the run started.
    pub fn uid(&self) -> &Uid {
        self.uid.get_or_init(|| self.plan().uids.generate_at(self.started))
    }

    /// The pipeline's id.
    pub fn pipeline(&self) -> &str {
        &self.plan().id
    }

    /// What the author resolver gave, or `anonymous`.
    pub fn author(&self) -> &str {
        self.author.as_deref().unwrap_or("anonymous")
    }

    /// When the run started.
    pub fn started(&self) -> SystemTime {
        self.started
    }

    /// A copy that has the same uid, which a plain clone has only once the uid was made.
    pub(crate) fn fixed(&self) -> Self {
        self.uid();
        self.clone()
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        &self.plan.0
    }
}

impl fmt::Debug for PipelineTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PipelineTag")
            .field("uid", self.uid())
            .field("pipeline", &self.pipeline())
            .field("author", &self.author())
            .finish()
    }
}

/// The part that a component plays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Turns the input into the payload.
    Initializer,
    /// Makes results.
    #[default]
    Step,
    /// Has side effects.
    Sink,
}

impl Family {
    /// The family as metrics and logs spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Initializer => "initializer",
            Self::Step => "step",
            Self::Sink => "sink",
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Identifies one call of a component.
#[derive(Clone, Debug)]
pub struct ComponentTag {
    pub(crate) uid: Uid,
    pub(crate) id: SmolStr,
    pub(crate) family: Family,
    pub(crate) pipeline: PipelineTag,
}

impl ComponentTag {
    /// The call's uid.
    pub fn uid(&self) -> &Uid {
        &self.uid
    }

    /// The component's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The part that the component plays.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The tag of the run.
    pub fn pipeline_tag(&self) -> &PipelineTag {
        &self.pipeline
    }
}

/// The labels that the tag resolver gave a run, for its metrics and logs. Displays as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tags(Vec<(&'static str, SmolStr)>);

impl Tags {
    /// No tags.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a tag, in place of any with that key.
    #[must_use]
    pub fn with(mut self, key: &'static str, value: impl AsRef<str>) -> Self {
        let value = value.as_ref().into();
        match self.0.binary_search_by_key(&key, |(key, _)| key) {
            Ok(at) => self.0[at].1 = value,
            Err(at) => self.0.insert(at, (key, value)),
        }
        self
    }

    /// The value of a tag.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(other, _)| *other == key).map(|(_, value)| value)
    }

    /// The tags, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(key, value)| (*key, value.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Tags {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
