//! A built pipeline: its components, with every argument resolved.

use std::any::TypeId;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use smol_str::SmolStr;

use crate::component::body::Body;
use crate::component::modifiers::{Condition, Evaluator, Handler};
use crate::component::signature::{Read, Signature};
use crate::metrics::Counters;
use crate::record::recorder::Recorder;
use crate::run::background::Queue;
use crate::run::close::CloseHandler;
use crate::run::failure::PipelineHandler;
use crate::run::objects::Indexer;
use crate::value::{Type, Value};
use crate::wrapper::Wrapper;
use crate::{AnyPipeline, Context, Family, ManualClock, Output, Tags, Uids};

pub(crate) type Resolver<T> = Box<dyn Fn(&Value, &Context) -> Option<T> + Send + Sync>;

pub(crate) struct Plan {
    pub id: SmolStr,
    pub input: Type,
    pub payload: Type,
    /// The initializer, the steps, then the sinks.
    pub nodes: Vec<Node>,
    pub steps: Range<usize>,
    pub indexers: Vec<Box<dyn Indexer>>,
    /// The type of each indexer's objects, or the payload's.
    pub objects: Vec<Type>,
    pub products: Vec<Product>,
    /// The types that steps make. The store keeps each in the slot of its position.
    pub slots: Vec<TypeId>,
    pub handlers: Vec<PipelineHandler>,
    pub recoveries: Vec<AnyPipeline>,
    /// What keeps the pipeline from being run without an executor, in words.
    pub first_async: Option<String>,
    pub uids: Uids,
    pub author_resolver: Option<Resolver<SmolStr>>,
    pub tag_resolver: Option<Resolver<Tags>>,
    pub overlap: Option<usize>,
    pub clock: Option<ManualClock>,
    pub metrics: Counters,
    pub recorder: OnceLock<Box<Recorder>>,
    /// The user's code turns the output into what a run returns, and may fail.
    pub has_factory: bool,
    pub queue: Queue,
    pub close_handlers: Mutex<Vec<CloseHandler>>,
    /// Whether closing needs an executor that a drop cannot count on.
    pub closes_async: bool,
    pub closed: AtomicBool,
    /// How many open pipelines hold this one as a step or for recovery.
    pub holders: AtomicUsize,
}

/// One thread's hold on a plan. Outputs count their references here, so that runs on different
/// threads write to no common cache line.
#[repr(align(128))]
pub(crate) struct ThreadPlan(pub Arc<Plan>);

/// A component of a built pipeline.
pub(crate) struct Node {
    pub index: usize,
    pub id: SmolStr,
    pub family: Family,
    pub body: Box<dyn Body>,
    pub signature: Signature,
    pub name: Option<SmolStr>,
    pub products: Range<usize>,
    /// The compiler has shown that all its results are of its one type.
    pub makes_one_type: bool,
    /// For each of the plan's object types, whether the step is called on it. Empty means all.
    pub object_filter: Vec<bool>,
    pub conditions: Vec<Condition>,
    pub evaluator: Option<Evaluator>,
    pub handlers: Vec<Handler>,
    pub wrappers: Vec<Box<dyn Wrapper>>,
    pub pinned: bool,
    pub optional: bool,
    /// The steps whose results its arguments read, by position among the steps.
    pub reads_from: Vec<usize>,
    /// The steps that it was told to wait for: their ids, and their positions among the steps.
    pub after_ids: Vec<SmolStr>,
    pub after: Vec<usize>,
    /// One of its conditions or wrappers has been seen to read results, which overlap must allow for.
    pub peeks: AtomicBool,
    pub offloaded: bool,
    pub background: bool,
    pub nested: Option<AnyPipeline>,
}

/// A type of result that one step makes.
pub(crate) struct Product {
    pub node: usize,
    pub ty: Type,
    pub type_name: SmolStr,
    pub name: SmolStr,
    pub slot: u32,
}

impl Plan {
    #[inline]
    pub fn initializer(&self) -> Option<&Node> {
        self.nodes[..self.steps.start].first()
    }

    #[inline]
    pub fn steps(&self) -> &[Node] {
        &self.nodes[self.steps.clone()]
    }

    #[inline]
    pub fn sinks(&self) -> &[Node] {
        &self.nodes[self.steps.end..]
    }

    /// The steps before `reader` that can make what it reads.
    pub fn makers<'a>(
        &'a self,
        read: &'a Read,
        reader: &'a Node,
    ) -> impl Iterator<Item = &'a Node> {
        self.steps().iter().filter(move |step| step.index < reader.index && step.can_make(read))
    }

    pub fn inner_pipelines(&self) -> impl Iterator<Item = &AnyPipeline> {
        self.nodes.iter().filter_map(|node| node.nested.as_ref()).chain(&self.recoveries)
    }
}

impl Node {
    pub fn can_make(&self, read: &Read) -> bool {
        let has_name = |name| match &self.name {
            _ if self.signature.returns_batch => true,
            Some(own) => own == name,
            None => read.ty.to_string() == name,
        };
        self.signature.makes.contains(&read.ty) && read.name.is_none_or(has_name)
    }

    /// Which of the plan's products a value of this step is.
    #[inline(always)]
    pub fn product_of(&self, value: &Value) -> Option<usize> {
        let find = |ty| self.signature.makes.iter().position(|makes| makes.id == ty);
        Some(self.products.start + if self.makes_one_type { 0 } else { find(value.type_id())? })
    }

    #[inline]
    pub fn takes_type(&self, object_type: usize) -> bool {
        self.object_filter.get(object_type) != Some(&false)
    }

    #[inline]
    pub fn takes(&self, output: &Output, object: u32) -> bool {
        self.object_filter.is_empty() || self.takes_type(output.run.objects.indexer(object))
    }

    /// The component as messages name it.
    pub fn title(&self) -> String {
        format!("{} `{}`", self.family, self.id)
    }
}
