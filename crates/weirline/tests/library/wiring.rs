//! The wording of mistakes that `build` finds, and of those that only a run can.

use weirline::Builder;
use weirline::prelude::*;

use crate::support::*;

#[track_caller]
fn refused<I: Send + Sync + 'static>(builder: Builder<I>, mistake: &str) {
    let error = builder.build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Wiring);
    assert_eq!(error.to_string(), format!("pipeline `p` cannot be built: {mistake}"));
}

#[test]
fn a_result_that_no_earlier_step_makes() {
    mod other {
        pub struct A;
    }
    let needs =
        |builder: Builder<()>, why| refused(builder, &format!("step `tenfold` needs `A`, {why}"));
    needs(
        plain().step(tenfold),
        "which no earlier step makes; add a step that returns it, or mark the argument \
         `#[latest]` if it is inherited",
    );
    needs(
        plain().step(tenfold).step(one),
        "which step `one` makes only later; move that step before it",
    );
    needs(
        plain().step(step_fn!(|| vec![A(1)])).step(tenfold),
        "but step `step_1` makes one `Vec<A>`; ask for `&Vec<A>`, or return `Many<A>` there",
    );
    needs(
        plain().step(step_fn!(|| other::A)).step(tenfold),
        "which is `library::support::A`, but step `step_1` makes \
         `library::wiring::a_result_that_no_earlier_step_makes::other::A`; \
         import the same type in both",
    );
    needs(
        three_items().index_owned(|(): &()| vec![Label("x")]).step(number).step(tenfold),
        "but no earlier step makes it for objects of type `Label`; limit the step with \
         `.only::<T>()`, ask for `Option<&A>`, or read other objects' results through `Results`",
    );
    refused(
        plain().step(one.named("x")).sink(sink_fn!(|#[named("y")] _a: &A| ())),
        "sink `sink_1` needs `A` named \"y\", but step `one` names it \"x\"; use that name, \
         or change it with `.named(\"...\")`",
    );
}

#[test]
fn a_forgotten_attribute() {
    let forgot = |ty, what| {
        format!(
            "step `step_1` needs `{ty}`, which no earlier step makes; \
             to read the {what}, mark the argument `#[{what}]`"
        )
    };
    let reads = || step_fn!(|_a: &A| ());
    refused(Pipeline::<A>::builder("p").step(reads()), &forgot("A", "input"));
    refused(plain().initializer(initializer_fn!(|| A(1))).step(reads()), &forgot("A", "payload"));
    refused(three_items().step(step_fn!(|_item: &Item| ())), &forgot("Item", "object"));
}

#[test]
fn a_payload_or_object_of_another_type() {
    refused(
        plain().step(step_fn!(|#[payload] _a: &A| ())),
        "step `step_1` needs the payload as a `A`, but without an initializer the payload is the \
         input, a `()`; add an initializer that makes it",
    );
    refused(
        three_items().initializer(initializer_fn!(|| A(1))),
        "indexer 1 takes a `()`, but initializer `initializer_1` makes a `A`; use one type for both",
    );
    refused(
        plain().step(number),
        "step `number` runs on objects of type `Item`, but the objects are of type `()`; \
         add an indexer that picks them",
    );
    refused(
        three_items().index_owned(|(): &()| vec![Label("x")]).step(number.only::<Label>()),
        "step `number` runs only on objects that are all of `Item`, `Label`; keep one type",
    );
}

#[test]
fn results_that_nothing_could_read() {
    refused(
        plain().step(one.fallback(|_, _| B(1))),
        "step `one` has a fallback that gives a `B`, but it makes `A`; return that from the fallback",
    );
    refused(
        plain().step(step_fn!(|| (A(1), Some(B(1))))),
        "step `step_1` would store a whole `Option<B>` as one result; return a `Batch`, \
         or put it in a struct",
    );
}

#[test]
fn an_empty_queue_or_pool() {
    refused(plain().background_queue(0), "`background_queue` must be at least 1");
    refused(plain().background_threads(0), "`background_threads` must be at least 1");
    refused(plain().overlap(0), "`overlap` must be at least 1");
}

#[test]
fn all_mistakes_are_listed_at_once() {
    let builder = plain().initializer(initializer_fn!(|| 1)).initializer(initializer_fn!(|| 2));
    assert_eq!(
        builder.step(one).step(one).build().unwrap_err().to_string(),
        "pipeline `p` cannot be built:\n\
         - it has more than one initializer; keep one, and make the others steps\n\
         - two components have the id `one`; give one another with `.with_id(\"...\")`"
    );
}

#[track_caller]
fn fails(builder: Builder<()>, message: &str) {
    let run = builder.build().unwrap().run_with((), Context::new().with("limit", 1_i32));
    assert_eq!(run.unwrap_err().to_string(), message);
}

#[test]
fn what_only_a_run_can_tell() {
    fails(
        plain().step(step_fn!(|| None::<A>)).step(tenfold),
        "step `tenfold` failed: it needs `A`, but none came from `step_1`; \
         if that can happen, ask for `Option<&A>`",
    );
    fails(
        plain().step(step_fn!(|#[latest] _a: &A| ())),
        "step `step_1` failed: it needs `A`, but none was inherited; \
         if that can happen, ask for `Option<&A>`",
    );
    fails(
        plain().step(step_fn!(|#[context("user")] _user: &str| ())),
        "step `step_1` failed: the context has no entry `user`; set it with `Context::with`, \
         or ask for `Option<&str>`",
    );
    fails(
        plain().step(step_fn!(|#[context("limit")] _limit: Option<&u8>| ())),
        "step `step_1` failed: the context's entry `limit` is a `i32`, not a `u8`; \
         set and read it as one type",
    );
    fails(
        plain().step(step_fn!(|| Batch::of(A(1)))),
        "step `step_1` failed: it gave a `A`, which is not among the types that it makes; \
         if that is meant, add `.makes::<A>()` to the step",
    );
    fails(
        plain()
            .initializer(initializer_fn!(|| Err::<A, _>("no")).on_error(|_, _| Ok(Batch::new()))),
        "initializer `initializer_1` failed: it gave [] as the payload; give `Batch::of` one `A`",
    );
    fails(
        three_items().index_owned(|(): &()| vec![Label("2")]),
        "indexing failed: a `Item` and a `Label` both have the uid `2`; \
         give each type's uids a prefix",
    );
    let recovery = Pipeline::<u8>::builder("r").build().unwrap();
    fails(
        plain().step(broken).on_error(move |failure| failure.recover(&recovery)),
        "recovery pipeline `r` takes a `u8`, but the input is a `()`; run it yourself with \
         `recovery_context`. The error was: step `broken` failed: no disk",
    );
}
