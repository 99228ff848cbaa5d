//! Builds the pipeline that a case describes, from the public API alone.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use weirline::prelude::*;
use weirline::wrapper::around;
use weirline::{Builder, Error, Stored};

use crate::case::{self, Act, Emit, Handler, Indexer, Input, Kind, Script, Type};

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Value>>>);

impl Log {
    fn push(&self, entry: Value) {
        self.0.lock().unwrap().push(entry);
    }

    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

struct Payload(Vec<String>);
struct X(String);
struct Y(String);
struct A(i64);
struct B(i64);
struct C(i64);

impl Indexable for X {
    fn uid(&self) -> Uid {
        (&self.0).into()
    }
}

impl Indexable for Y {
    fn uid(&self) -> Uid {
        (&self.0).into()
    }
}

/// The cases call the payload `p`.
pub fn object_id(uid: &Uid) -> String {
    if *uid == Uid::PAYLOAD { "p".into() } else { uid.to_string() }
}

pub fn value(stored: &Stored<'_>) -> i64 {
    let interruption = || stored.get::<Interruption>().unwrap().message().parse().unwrap();
    (stored.get::<A>().map(|a| a.0).or(stored.get::<B>().map(|b| b.0)))
        .or(stored.get::<C>().map(|c| c.0))
        .unwrap_or_else(interruption)
}

fn values(results: Results<'_>, ty: Type) -> Vec<i64> {
    match ty {
        Type::A => results.all::<A>().map(|a| a.0).collect(),
        Type::B => results.all::<B>().map(|b| b.0).collect(),
        Type::C => results.all::<C>().map(|c| c.0).collect(),
        Type::Interruption => results.stored::<Interruption>().map(|s| value(&s)).collect(),
    }
}

fn last(results: Results<'_>, ty: Type) -> Option<i64> {
    match ty {
        Type::A => results.get::<A>().map(|a| a.0),
        Type::B => results.get::<B>().map(|b| b.0),
        Type::C => results.get::<C>().map(|c| c.0),
        Type::Interruption => results.get::<Interruption>().map(|i| i.message().parse().unwrap()),
    }
}

fn object(call: &Call<'_>) -> String {
    object_id(call.object_uid().unwrap())
}

fn emit(emit: &Emit, call: &Call<'_>) -> weirline::Result<Batch> {
    let results = match emit {
        Emit::Throw => return Err(Error::new(format!("{}/{}", call.id(), object(call)))),
        Emit::One(result) => vec![*result],
        Emit::Many(results) => results.clone(),
        Emit::Optional(result) => Vec::from_iter(*result),
        Emit::Interrupt(value) => vec![(Type::Interruption, *value)],
    };
    let offset = 1000 * call.input::<Input>().unwrap().n as i64;
    Ok(results.into_iter().fold(Batch::new(), |batch, (ty, value)| match ty {
        Type::A => batch.with(A(value + offset)),
        Type::B => batch.with(B(value + offset)),
        Type::C => batch.with(C(value + offset)),
        Type::Interruption => batch.with(Interruption::new((value + offset).to_string())),
    }))
}

/// Does what the step's script says for this call.
fn follow(script: &HashMap<String, Vec<Emit>>, call: &Call<'_>) -> weirline::Result<Batch> {
    emit(call.input::<Input>().unwrap().pick(&script[&object(call)]), call)
}

fn handle<T>(handler: &Handler<T>, error: Error) -> weirline::Result<&T> {
    match handler {
        Handler::Rethrow => Err(error),
        Handler::Replace => Err(Error::new(format!("{}!", error.cause()))),
        Handler::Recover(with) => Ok(with),
    }
}

/// A step that logs what it sees, then follows its script.
pub fn watching(step: &case::Step, log: &Log) -> Step {
    let (log, watch, script) = (log.clone(), step.watch, step.script.clone());
    Step::from_fn(move |call| {
        let (own, all) = (call.results(), call.results().across_objects());
        let seen = json!({
            "current": last(own, watch),
            "latest": last(own.latest(), watch),
            "own_run": values(own, watch),
            "own_all": values(own.latest(), watch),
            "n_run": values(all, watch).len(),
            "n_all": values(all.latest(), watch).len(),
        });
        log.push(json!(["step", call.id(), object(call), seen]));
        follow(&script, call)
    })
}

fn evaluate(evaluator: &case::Evaluator, batch: &Batch, object: &str) -> (String, Strategy) {
    let has = |ty| match ty {
        Type::A => batch.has::<A>(),
        Type::B => batch.has::<B>(),
        Type::C => batch.has::<C>(),
        Type::Interruption => batch.has::<Interruption>(),
    };
    let rule = evaluator.rules.iter().find(|rule| {
        rule.object.as_ref().is_none_or(|wanted| wanted == object)
            && rule.has.is_none_or(has)
            && (!rule.empty || batch.is_empty())
    });
    let name = rule.map_or(&evaluator.otherwise, |rule| &rule.then);
    let strategy = match name.as_str() {
        "CONTINUE" => Strategy::Continue,
        "SKIP" => Strategy::Skip,
        "DISCARD_AND_CONTINUE" => Strategy::DiscardAndContinue,
        "STOP" => Strategy::Stop,
        "ABORT" => Strategy::Abort,
        "EXIT" => Strategy::Exit,
        other => panic!("unknown strategy {other}"),
    };
    (name.clone(), strategy)
}

fn modified(body: Step, script: &Script, spec: &case::Step, log: &Log) -> Step {
    let mut step =
        body.with_id(&spec.id).makes::<A>().makes::<B>().makes::<C>().makes::<Interruption>();
    step = match spec.only {
        None => step,
        // Without indexers the object is the payload, whose Rust type is neither.
        Some(kind) if script.indexers.is_empty() => {
            let holds = script.types["p"] == kind;
            step.when(move |_| holds)
        }
        Some(Kind::X) => step.only::<X>(),
        Some(Kind::Y) => step.only::<Y>(),
    };
    if spec.pinned {
        step = step.pinned();
    }
    for name in spec.wrappers.clone() {
        let log = log.clone();
        step = step.wrap(around(name.clone(), move |next| {
            let (id, object) = (next.call().id(), object(next.call()));
            log.push(json!(["enter", id, object, name]));
            let (log, name) = (log.clone(), name.clone());
            next.run().then(move |outcome| {
                log.push(json!([
                    "exit",
                    id,
                    object,
                    name,
                    if outcome.is_ok() { "ok" } else { "error" }
                ]));
                outcome
            })
        }));
    }
    for (number, handler) in spec.handlers.clone().into_iter().enumerate() {
        let log = log.clone();
        step = step.on_error(move |error, call| {
            log.push(json!(["handler", call.id(), number, error.cause()]));
            emit(handle(&handler, error)?, call)
        });
    }
    if let Some(evaluator) = spec.evaluator.clone() {
        let log = log.clone();
        step = step.evaluator(move |batch, call| {
            let (name, strategy) = evaluate(&evaluator, batch, &object(call));
            log.push(json!(["eval", call.id(), object(call), batch.len(), name]));
            strategy
        });
    }
    step
}

fn initialized(script: &Script, log: &Log) -> Builder<Input> {
    let (own_log, acts) = (log.clone(), script.initializer.script.clone());
    let mut initializer = initializer_fn!(move |#[input] input: &Input| {
        own_log.push(json!(["init"]));
        if *input.pick(&acts) == Act::Ok { Ok(Payload(input.items.clone())) } else { Err("init") }
    });
    if let Some(handler) = script.initializer.handler.clone() {
        let log = log.clone();
        initializer = initializer.on_error(move |error, _| {
            log.push(json!(["handler", "init", 0, error.cause()]));
            Ok(Batch::of(Payload(handle(&handler, error)?.clone())))
        });
    }
    let mut builder = Pipeline::builder("case").initializer(initializer);
    for indexer in &script.indexers {
        let ids = match indexer {
            Indexer::One(id) => std::slice::from_ref(id),
            Indexer::Many(ids) => ids,
        };
        // An indexer gives one type, so a mixed list becomes an indexer for each id.
        for id in ids.iter().cloned() {
            let kind = script.types[&id];
            let held =
                move |payload: &Payload| (id == "p" || payload.0.contains(&id)).then(|| id.clone());
            builder = match kind {
                Kind::X => builder.index_owned(move |payload| Vec::from_iter(held(payload).map(X))),
                Kind::Y => builder.index_owned(move |payload| Vec::from_iter(held(payload).map(Y))),
            };
        }
    }
    if !script.indexers.is_empty() {
        // `build` refuses a step for a type that no indexer gives, which the cases allow.
        builder = builder
            .index_owned(|_: &Payload| Vec::<X>::new())
            .index_owned(|_: &Payload| Vec::<Y>::new());
    }
    builder
}

pub fn builder(script: &Script, log: &Log, body: impl Fn(&case::Step) -> Step) -> Builder<Input> {
    let mut builder = initialized(script, log);
    for spec in &script.steps {
        builder = builder.step(modified(body(spec), script, spec, log));
    }
    for spec in script.sinks.clone() {
        let own_log = log.clone();
        let mut sink =
            sink_fn!(move |#[input] input: &Input, tag: &ComponentTag, all: Results<'_>| {
                own_log.push(json!(["sink", tag.id(), all.len(), all.latest().len()]));
                if *input.pick(&spec.script) == Act::Ok { Ok(()) } else { Err(tag.id().to_owned()) }
            })
            .with_id(spec.id);
        for (number, handler) in spec.handlers.into_iter().enumerate() {
            let log = log.clone();
            sink = sink.on_error(move |error, call| {
                log.push(json!(["handler", call.id(), number, error.cause()]));
                handle(&handler.into(), error).map(|()| Batch::new())
            });
        }
        builder = builder.sink(sink);
    }
    for (number, handler) in script.handlers.clone().into_iter().enumerate() {
        let log = log.clone();
        builder = builder.on_error(move |failure| {
            let current = failure.output().map(|output| output.results().len());
            log.push(json!(["pipeline_handler", number, failure.error().cause(), current]));
            handle(&handler.into(), failure.error().clone())?;
            Ok(failure.into_output())
        });
    }
    builder
}

/// Makes async steps that wait a random time, and counts those that start while another waits.
#[derive(Clone)]
pub struct Delays {
    random: Arc<Mutex<fastrand::Rng>>,
    /// Each waiting call holds a share of it, also if it is cancelled.
    waiting: Arc<tokio::sync::RwLock<()>>,
    overlaps: Arc<AtomicUsize>,
}

impl Delays {
    pub fn new(seed: u64, overlaps: &Arc<AtomicUsize>) -> Self {
        let random = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        Self { random, waiting: Arc::default(), overlaps: overlaps.clone() }
    }

    /// A step that reads no results, so that nothing but evaluators keeps calls apart.
    pub fn step(&self, step: &case::Step) -> Step {
        let (delays, script) = (self.clone(), Arc::new(step.script.clone()));
        let wait = step_fn!(async move || {
            delays.overlaps.fetch_add(usize::from(delays.waiting.try_write().is_err()), Relaxed);
            let _share = delays.waiting.read().await;
            let millis = delays.random.lock().unwrap().u64(1..100);
            tokio::time::sleep(Duration::from_millis(millis)).await;
        });
        wait.wrap(around("script", move |next| {
            let (script, call) = (script.clone(), *next.call());
            next.run().then(move |_| follow(&script, &call))
        }))
    }
}
