//! From a run's log and state to its record. Only a run that is kept pays for this.

use std::collections::BTreeSet;

use super::log::{Fault, Log, Logged, Retried};
use super::shown::message;
use super::{
    CallError, CallRecord, MOST, ResultRecord, RetryRecord, RunError, RunRecord, Shown, started_at,
};
use crate::build::plan::Plan;
use crate::results::output::Run;
use crate::run::objects::Objects;
use crate::{Error, Origin, Output, PipelineTag, Source, Stored, Tags};

/// All that was noted of a run.
pub(super) struct Ended<'a> {
    clock: &'a quanta::Clock,
    log: &'a Log,
    retries: Vec<Retried>,
    end: u64,
}

impl<'a> Ended<'a> {
    #[inline]
    pub fn new(clock: &'a quanta::Clock, log: &'a Log, end: u64, output: &Output) -> Self {
        Self { clock, log, retries: output.run.retries.take(), end }
    }

    #[inline]
    pub fn is_troubled(&self) -> bool {
        self.log.is_troubled() || !self.retries.is_empty()
    }

    pub fn record(&self, run: &Run, shown: &Shown) -> RunRecord {
        let own = run.store.len().min(MOST as u32);
        RunRecord {
            input: shown.text(&run.input),
            results: results(run, own, shown),
            ..self.outline(&run.tag, &run.tags, &run.objects, run.store.len() - own)
        }
    }

    /// The record without its input and results.
    pub fn outline(
        &self,
        tag: &PipelineTag,
        tags: &Tags,
        objects: &Objects,
        results_left_out: u32,
    ) -> RunRecord {
        let failed = self.log.failed.iter().map(|(call, fault)| (call, Some(fault)));
        let others = self.log.retried.iter().chain(&self.log.plain).map(|call| (call, None));
        let mut calls = Vec::from_iter(failed.chain(others).take(MOST));
        calls.sort_unstable_by_key(|(call, _)| call.number);
        let describe = |&(call, fault)| self.call(tag.plan(), objects, call, fault);
        RunRecord {
            uid: tag.uid().clone(),
            started_at: started_at(tag),
            seconds: self.seconds(self.log.start, self.end),
            author: tag.author.as_deref().map(String::from),
            tags: tags.clone(),
            failed: false,
            troubled: self.is_troubled(),
            error: None,
            input: None,
            calls: calls.iter().map(describe).collect(),
            calls_left_out: self.log.count - calls.len() as u64,
            results: Vec::new(),
            results_left_out: results_left_out.into(),
        }
    }

    fn call(
        &self,
        plan: &Plan,
        objects: &Objects,
        call: &Logged,
        fault: Option<&Fault>,
    ) -> CallRecord {
        let node = &plan.nodes[call.node];
        // Earlier retries are those of a call that overlap threw away and made again.
        let retries = self.retries.iter().filter(|retry| {
            (retry.node, retry.object) == (call.node, call.object) && retry.at >= call.start
        });
        let retries = retries.map(|retry| RetryRecord {
            at: self.seconds(self.log.start, retry.at),
            wait: retry.wait.as_secs_f64(),
            message: retry.error.as_ref().map_or("its results were not wanted".into(), message),
        });
        let object = call.object.filter(|_| objects.are_indexed());
        CallRecord {
            component: node.id.to_string(),
            family: node.family,
            object: object.map(|object| objects.uid(object).clone()),
            start: self.seconds(self.log.start, call.start),
            seconds: self.seconds(call.start, call.end),
            attempts: call.attempts,
            error: fault.map(|Fault { error, .. }| CallError {
                kind: error.kind().as_str(),
                message: message(error),
            }),
            recovered: fault.is_some_and(|fault| fault.recovered),
            retries: retries.collect(),
        }
    }

    fn seconds(&self, from: u64, to: u64) -> f64 {
        self.clock.delta_as_nanos(from, to) as f64 / 1e9
    }
}

impl RunRecord {
    pub(super) fn fail(&mut self, error: &Error) {
        self.failed = true;
        self.error = Some(RunError {
            kind: error.kind().as_str(),
            component: error.component().map(String::from),
            message: message(error),
        });
    }
}

/// The run's first results, which can have read no later ones, and the inherited ones they read.
fn results(run: &Run, own: u32, shown: &Shown) -> Vec<ResultRecord> {
    let ledger = run.inherited().followed_by_first(run, own);
    let mut wanted = BTreeSet::from_iter(run.inherited_len()..ledger.len());
    let mut results = Vec::new();
    while results.len() < MOST
        && let Some(id) = wanted.pop_last()
    {
        let stored = Stored::recorded(run, &ledger, id);
        let origin = Origin::of(stored, run, &ledger, MOST);
        for source in &origin.read {
            if let Source::Result { id } = source {
                wanted.insert(*id);
            }
        }
        let value = stored.entry.value.as_ref().and_then(|value| shown.text(value));
        results.push(ResultRecord { origin, value });
    }
    results.reverse();
    results
}
