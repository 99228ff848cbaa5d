//! From a builder's parts to a plan.

use std::sync::atomic::Ordering::SeqCst;

use foldhash::HashMap;
use smol_str::{ToSmolStr, format_smolstr};

use super::plan::{Node, Plan, Product};
use super::{Defaults, Parts, wiring};
use crate::component::Draft;
use crate::metrics::Counters;
use crate::results::store::Made;
use crate::run::background::Queue;
use crate::uid::Ksuid;
use crate::value::Type;
use crate::{Error, Family, Result, Uids};

const QUEUE: u32 = 1024;
const THREADS: usize = 4;
const MOST_TAG_SETS: usize = 100;

impl Parts {
    pub(super) fn assemble(self, input: Type) -> Result<Plan> {
        let made = self.initializers.first().and_then(|draft| draft.signature.makes.first());
        let payload = made.copied().unwrap_or(input);
        let mut objects = Vec::from_iter(self.indexers.iter().map(|indexer| indexer.types().1));
        if objects.is_empty() {
            objects.push(payload);
        }

        let steps = self.initializers.len()..self.initializers.len() + self.steps.len();
        let mut nodes = Vec::new();
        for (family, drafts, defaults) in [
            (Family::Initializer, self.initializers, None),
            (Family::Step, self.steps, self.step_defaults),
            (Family::Sink, self.sinks, self.sink_defaults),
        ] {
            for (number, draft) in (1..).zip(drafts) {
                nodes.push(node(draft, defaults.as_ref(), family, number, nodes.len(), &objects));
            }
        }

        let (mut products, mut slots) = (Vec::new(), HashMap::default());
        for node in &mut nodes[steps.clone()] {
            node.products = products.len()..products.len() + node.signature.makes.len();
            for &ty in &node.signature.makes {
                let next = slots.len() as u32;
                let (slot, type_name) = (*slots.entry(ty.id).or_insert(next), ty.to_smolstr());
                let name = node.name.clone().unwrap_or_else(|| type_name.clone());
                products.push(Product { node: node.index, ty, type_name, name, slot });
            }
        }
        for read in nodes.iter_mut().flat_map(|node| &mut node.signature.reads) {
            read.slot = slots.get(&read.ty.id).copied();
        }

        let mut types = Vec::from_iter(slots.keys().copied());
        types.sort_by_key(|ty| slots[ty]);
        if products.len() > Made::MOST_PRODUCTS {
            let most = Made::MOST_PRODUCTS;
            return Err(Error::wiring(format!(
                "a pipeline's steps make at most {most} kinds of result"
            )));
        }
        let (capacity, threads) = (self.queue.unwrap_or(QUEUE), self.threads.unwrap_or(THREADS));
        if capacity == 0 || threads == 0 {
            return Err(Error::wiring(format!(
                "pipeline `{}` cannot be built: `background_queue` and `background_threads` \
                 must be at least 1",
                self.id
            )));
        }
        let queue = Queue::new(nodes.len(), capacity, threads, self.executor);
        // With an executor for it, an async background sink asks nothing of the caller.
        let needs_caller = |node: &&Node| {
            node.signature.is_async && !(node.background && queue.has_own_executor())
        };
        let async_recovery =
            self.recoveries.iter().find(|inner| inner.plan().first_async.is_some());
        let first_async = (nodes.iter().find(needs_caller).map(Node::title))
            .or(async_recovery.map(|inner| format!("recovery pipeline `{}`", inner.id())))
            .or(self.has_async_handler.then(|| "an error handler".into()));

        let mut plan = Plan {
            metrics: Counters::new(
                nodes.len(),
                products.len(),
                self.tag_resolver.as_ref().map(|_| self.most_tag_sets.unwrap_or(MOST_TAG_SETS)),
            ),
            closes_async: self.has_async_close_handler
                || nodes.iter().any(|node| node.background && node.signature.is_async),
            id: self.id,
            input,
            payload,
            nodes,
            steps,
            indexers: self.indexers,
            objects,
            products,
            slots: types,
            handlers: self.handlers,
            recoveries: self.recoveries,
            first_async,
            uids: Uids(self.uids.unwrap_or_else(|| Box::new(Ksuid))),
            author_resolver: self.author_resolver,
            tag_resolver: self.tag_resolver,
            clock: self.clock,
            queue,
            close_handlers: self.close_handlers.into(),
            closed: false.into(),
            holders: 0.into(),
        };
        wiring::check(&plan)?;
        let inner_closes_async = plan.inner_pipelines().any(|inner| inner.plan().closes_async);
        plan.closes_async |= inner_closes_async;
        for inner in plan.inner_pipelines() {
            inner.plan().holders.fetch_add(1, SeqCst);
        }
        if self.timed {
            plan.metrics.start_timing();
        }
        Ok(plan)
    }
}

fn node(
    draft: Draft,
    defaults: Option<&Defaults>,
    family: Family,
    number: usize,
    index: usize,
    objects: &[Type],
) -> Node {
    let Draft { body, mut signature, modifiers, declared, nested } = draft;
    let mut modifiers = modifiers.or(declared);
    if let Some(defaults) = defaults.map(|make| make()) {
        modifiers = modifiers.or(defaults.modifiers);
        // What a default handler or wrapper gives, the step gives.
        defaults.signature.makes.into_iter().for_each(|ty| signature.make(ty));
    }
    let only = modifiers.conditions.iter().filter_map(|condition| condition.object);
    let only = Vec::from_iter(only.chain(signature.objects.iter().copied()));
    let mut object_filter =
        Vec::from_iter(objects.iter().map(|ty| only.iter().all(|only| only == ty)));
    if !object_filter.contains(&false) {
        object_filter.clear();
    }
    Node {
        index,
        id: modifiers.id.unwrap_or_else(|| format_smolstr!("{family}_{number}")),
        family,
        body,
        makes_one_type: signature.makes.len() == 1
            && !signature.returns_batch
            && modifiers.handlers.is_empty()
            && modifiers.wrappers.is_empty(),
        offloaded: modifiers.offloaded && !signature.is_async,
        signature,
        name: modifiers.name,
        products: 0..0,
        object_filter,
        conditions: modifiers.conditions,
        evaluator: modifiers.evaluator,
        handlers: modifiers.handlers,
        wrappers: modifiers.wrappers,
        pinned: modifiers.pinned.unwrap_or(false),
        background: modifiers.background,
        nested,
    }
}
