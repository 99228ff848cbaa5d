//! From a builder's parts to a plan.

use std::mem::take;
use std::sync::atomic::Ordering::SeqCst;

use foldhash::HashMap;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::plan::{Node, Plan, Product};
use super::{Defaults, Parts, wiring};
use crate::component::Draft;
use crate::component::modifiers::Modifiers;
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
    pub(super) fn assemble(mut self, input: Type) -> Result<Plan> {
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
                let draft = settled(draft, defaults.as_ref(), family, number, &mut self.stand_ins);
                nodes.push(node(draft, family, nodes.len(), &objects));
            }
        }
        if let Some((family, id, _)) = self.stand_ins.first() {
            let ids = nodes
                .iter()
                .filter(|node| node.family == *family)
                .map(|node| format!("`{}`", node.id));
            return Err(Error::wiring(format!(
                "pipeline `{}` cannot be built: it has no {family} `{id}` to replace; its {family}s are: {}",
                self.id,
                Vec::from_iter(ids).join(", ")
            )));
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

        for at in steps.clone() {
            let (earlier, [node, ..]) = nodes[steps.start..].split_at_mut(at - steps.start) else {
                continue;
            };
            let is_read = |step: &Node| node.signature.reads.iter().any(|read| step.can_make(read));
            node.reads_from = (0..earlier.len()).filter(|&step| is_read(&earlier[step])).collect();
            node.after = (0..earlier.len())
                .filter(|&step| node.after_ids.contains(&earlier[step].id))
                .collect();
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
        let sizes = [
            ("background_queue", capacity as usize),
            ("background_threads", threads),
            ("overlap", self.overlap.unwrap_or(1)),
        ];
        if let Some((setting, _)) = sizes.iter().find(|(_, size)| *size == 0) {
            let id = &self.id;
            return Err(Error::wiring(format!(
                "pipeline `{id}` cannot be built: `{setting}` must be at least 1"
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
            overlap: self.overlap,
            clock: self.clock,
            recorder: Default::default(),
            has_factory: self.has_factory,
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

/// The draft with its id, its modifiers from all three places, and any stand-in's code.
fn settled(
    mut draft: Draft,
    defaults: Option<&Defaults>,
    family: Family,
    number: usize,
    stand_ins: &mut Vec<(Family, SmolStr, Draft)>,
) -> Draft {
    let mut modifiers = take(&mut draft.modifiers).or(take(&mut draft.declared));
    let id = modifiers.id.take().unwrap_or_else(|| format_smolstr!("{family}_{number}"));
    if let Some((.., mut stand_in)) =
        stand_ins.extract_if(.., |(of, replaced, _)| (*of, &*replaced) == (family, &id)).last()
    {
        stand_in.signature.objects.append(&mut draft.signature.objects);
        // One that only fails or makes nothing must not leave the readers of those types unwired.
        if stand_in.signature.makes.is_empty() {
            stand_in.signature.makes = take(&mut draft.signature.makes);
        }
        modifiers = take(&mut stand_in.modifiers).or(take(&mut stand_in.declared)).or(modifiers);
        draft = stand_in;
    }
    if let Some(defaults) = defaults.map(|make| make()) {
        modifiers = modifiers.or(defaults.modifiers);
        // What a default handler or wrapper gives, the step gives.
        defaults.signature.makes.into_iter().for_each(|ty| draft.signature.make(ty));
    }
    Draft { modifiers: Modifiers { id: Some(id), ..modifiers }, ..draft }
}

fn node(draft: Draft, family: Family, index: usize, objects: &[Type]) -> Node {
    let Draft { body, signature, modifiers, nested, .. } = draft;
    let only = modifiers.conditions.iter().filter_map(|condition| condition.object);
    let only = Vec::from_iter(only.chain(signature.objects.iter().copied()));
    let mut object_filter =
        Vec::from_iter(objects.iter().map(|ty| only.iter().all(|only| only == ty)));
    if !object_filter.contains(&false) {
        object_filter.clear();
    }
    Node {
        index,
        id: modifiers.id.unwrap_or_default(),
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
        optional: modifiers.optional.unwrap_or(false),
        reads_from: Vec::new(),
        after_ids: modifiers.after.unwrap_or_default(),
        after: Vec::new(),
        peeks: false.into(),
        background: modifiers.background,
        nested,
    }
}
