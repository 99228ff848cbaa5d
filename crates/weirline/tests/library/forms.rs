//! Functions, methods and closures, blocking and async.

use std::thread;

use weirline::prelude::*;

use crate::support::*;

struct Add<T>(T);

#[initializer]
fn length(#[input] text: &str) -> usize {
    text.len()
}

#[step]
impl<T> Add<T>
where
    T: Copy + Into<u32> + Send + Sync + 'static,
{
    fn run(&self, a: &A) -> A {
        A(a.0 + self.0.into())
    }
}

struct WriteLog(Log);

#[sink]
impl WriteLog {
    fn run(&self, a: &A) {
        self.0.push(a.0);
    }
}

#[test]
fn blocking_forms_run_without_a_runtime() -> Outcome {
    let log = Log::default();
    let pipeline = Pipeline::builder("p")
        .initializer(length)
        .step(step_fn!(|#[payload] length: &usize| A(*length as u32)))
        .step(Add(4_u8))
        .sink(WriteLog(log.clone()))
        .sink(log.sink("last"))
        .build()?;
    pipeline.run("abc".to_owned())?;
    assert_eq!(log.lines(), ["7", "last"]);
    let ids = ["length", "step_1", "add", "write_log", "sink_2"];
    assert_eq!(ids.map(|id| pipeline.describe().component(id).is_some()), [true; 5]);
    Ok(())
}

struct Load(u32);

#[initializer]
impl Load {
    async fn run(&self, #[input] number: &u32) -> Result<u32, String> {
        tokio::task::yield_now().await;
        Ok(self.0 + number)
    }
}

#[step]
async fn fetch(#[payload] number: &u32) -> Option<A> {
    tokio::task::yield_now().await;
    Some(A(*number))
}

#[tokio::test(flavor = "multi_thread")]
async fn async_forms_run_in_a_spawned_task() -> Outcome {
    let (log, factor) = (Log::default(), Box::new(2));
    let written = log.clone();
    let pipeline = Pipeline::builder("p")
        .initializer(Load(1))
        .step(fetch)
        .step(step_fn!(async move |a: &A| B(a.0 * *factor)))
        .sink(sink_fn!(async move |b: &B| written.push(b.0)))
        .build()?;
    tokio::spawn(async move { pipeline.run_async(2_u32).await }).await.unwrap()?;
    assert_eq!(log.lines(), ["6"]);
    Ok(())
}

#[test]
fn run_refuses_async_components_before_any_is_called() -> Outcome {
    let log = Log::default();
    let pipeline = plain().sink(log.sink("ran")).sink(sink_fn!(async || ())).build()?;
    assert_eq!(
        pipeline.run(()).unwrap_err().to_string(),
        "pipeline `p` cannot be called with `run`, because sink `sink_2` is async; use `run_async`"
    );
    assert!(log.lines().is_empty());
    Ok(())
}

#[tokio::test]
async fn only_an_offloaded_step_leaves_the_thread() -> Outcome {
    let place = || step_fn!(|| thread::current().id());
    let pipeline = plain().step(place()).step(place().offload()).build()?;
    let here = |output| all(&output).into_iter().map(|id| thread::current().id() == id);
    assert!(here(pipeline.run_async(()).await?).eq([true, false]));
    assert!(here(pipeline.run(())?).eq([true, true]));
    Ok(())
}

#[step]
fn show<T: std::fmt::Debug + Send + Sync + 'static, const WIDTH: usize>(value: &T) -> String {
    format!("{:.<WIDTH$}", format!("{value:?}"))
}

#[test]
fn a_function_may_be_generic() -> Outcome {
    let output = plain().step(one).step(show::<A, 6>).build()?.run(())?;
    assert_eq!(output.require::<String>()?, "A(1)..");
    Ok(())
}

#[test]
fn a_variable_may_have_the_name_of_a_step() -> Outcome {
    #[step]
    fn call(call: &A, A(signature): &A) -> B {
        B(call.0 + signature)
    }
    let call = plain().step(one).step(call).build()?.run(())?;
    assert_eq!(call.get(), Some(&B(2)));
    Ok(())
}

#[test]
fn one_pipeline_serves_many_threads() -> Outcome {
    let pipeline = Pipeline::builder("p").step(step_fn!(|#[input] n: &u32| A(*n))).build()?;
    let runs = || (0..500).for_each(|n| assert_eq!(all::<A>(&pipeline.run(n).unwrap()), [A(n)]));
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(runs))));
    assert_eq!(pipeline.describe().counts.success, 2000);
    Ok(())
}
