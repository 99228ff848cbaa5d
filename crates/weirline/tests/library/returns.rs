//! What a step may return.

use weirline::input::AnyInput;
use weirline::prelude::*;

use crate::support::*;

fn stored(step: impl Component<Role = weirline::role::Step, Input = AnyInput>) -> String {
    let output = plain().step(step).build().unwrap().run(()).unwrap();
    Vec::from_iter(output.results().iter().map(|stored| stored.name())).join(" ")
}

#[test]
fn each_shape_stores_its_results() {
    assert_eq!(stored(step_fn!(|| ())), "");
    assert_eq!(stored(step_fn!(|| A(1))), "A");
    assert_eq!(stored(step_fn!(|| Some(A(1)))), "A");
    assert_eq!(stored(step_fn!(|| None::<A>)), "");
    assert_eq!(stored(step_fn!(|| vec![A(1), A(2)])), "Vec<A>");
    assert_eq!(stored(step_fn!(|| Many(vec![A(1), A(2)]))), "A A");
    assert_eq!(stored(step_fn!(|| (A(1), B(2), A(3)))), "A B A");
    assert_eq!(stored(step_fn!(|| Interruptible::Done(A(1)))), "A");
    let interrupted = step_fn!(|| Interruptible::<A>::Interrupted(Interruption::new("no")));
    assert_eq!(stored(interrupted), "Interruption");
}

#[test]
fn a_batch_holds_the_types_that_are_listed() {
    #[step(makes(A, B))]
    fn mixed() -> Batch {
        Batch::of(B(1)).with_named("x", A(2))
    }
    assert_eq!(stored(mixed), "B x");
}

#[test]
fn the_type_decides_and_not_its_spelling() {
    type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
    type Maybe = Option<A>;
    assert_eq!(stored(step_fn!(|| -> Fallible<Maybe> { Ok(Some(A("1".parse()?))) })), "A");
    assert_eq!(stored(step_fn!(|| -> std::io::Result<(A, B)> { Ok((A(1), B(2))) })), "A B");
    assert_eq!(stored(step_fn!(|| -> weirline::Result<()> { Ok(()) })), "");
    assert_eq!(stored(step_fn!(|| Ok::<_, String>(Many(vec![B(1)])))), "B");
}

#[test]
fn an_initializer_makes_one_payload_of_any_shape() -> Outcome {
    let output = plain().initializer(initializer_fn!(|| (A(1), B(2)))).build()?.run(())?;
    assert_eq!(output.payload(), Some(&(A(1), B(2))));
    Ok(())
}
