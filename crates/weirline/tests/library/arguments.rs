//! What a component may ask for, and the objects that steps run on.

use weirline::prelude::*;

use crate::support::*;

#[test]
fn every_role_gets_the_input_the_context_and_the_tags() -> Outcome {
    let log = Log::default();
    macro_rules! asks {
        ($role:ident) => {{
            let log = log.clone();
            $role!(move |#[input] input: &str,
                         context: &Context,
                         #[context("user")] user: &str,
                         #[context("limit")] limit: Option<&u8>,
                         #[context("absent")] absent: Option<&u8>,
                         run: &PipelineTag,
                         tag: &ComponentTag,
                         uids: &Uids,
                         tags: &Tags| {
                assert_eq!((input, user, limit, absent), ("in", "ada", Some(&3), None));
                assert!(context.keys().eq(["user", "limit"]));
                assert_eq!((run.pipeline(), run.author()), ("p", "ada/in"));
                assert_eq!(tag.pipeline_tag().uid(), run.uid());
                assert!(tag.uid() != run.uid() && uids.generate() != uids.generate());
                assert_eq!(tags.to_string(), r#"{"source":"in"}"#);
                log.push(format!("{} {}", tag.family(), tag.id()));
            })
        }};
    }
    Pipeline::<String>::builder("p")
        .author_resolver(|input, context| format!("{}/{input}", context.text("user").unwrap()))
        .tag_resolver(|input, _| Tags::new().with("source", input))
        .initializer(asks!(initializer_fn))
        .step(asks!(step_fn))
        .sink(asks!(sink_fn))
        .build()?
        .run_with("in".into(), Context::new().with("user", "ada").with("limit", 3_u8))?;
    assert_eq!(log.lines(), ["initializer initializer_1", "step step_1", "sink sink_1"]);
    Ok(())
}

#[test]
fn a_step_reads_its_own_object_and_a_sink_the_most_recent() -> Outcome {
    #[step]
    fn reads(a: &A, some: Option<&A>, each: Vec<&A>, #[object] own: Results, all: Results) -> B {
        assert_eq!((some, each), (Some(a), vec![a]));
        assert_eq!((own.all::<A>().count(), all.all::<A>().count()), (1, 3));
        B(a.0 * 10 + all.of(1).get::<A>().unwrap().0)
    }
    let log = Log::default();
    let seen = log.clone();
    let sink = sink_fn!(move |b: &B, each: Vec<&B>, view: Results, output: &Output| {
        seen.push(format!("{b:?} {each:?} {} {}", view.of(2).len(), output.objects().len()));
    });
    three_items().step(number).step(reads).sink(sink).build()?.run(())?;
    assert_eq!(log.lines(), ["B(31) [B(11), B(21), B(31)] 2 3"]);
    Ok(())
}

#[test]
fn results_are_read_by_name() -> Outcome {
    #[step]
    fn reads(
        #[named("x")] x: &A,
        #[named("A")] default: Option<&A>,
        #[named("x")] each: Vec<&A>,
        any: &A,
    ) -> String {
        format!("{x:?} {default:?} {each:?} {any:?}")
    }
    let named = step_fn!(|| Many(vec![A(7), A(8)])).named("x");
    let output = plain().step(named).step(one).step(reads).build()?.run(())?;
    assert_eq!(output.require::<String>()?, "A(8) Some(A(1)) [A(7), A(8)] A(1)");
    Ok(())
}

#[test]
fn indexers_pick_objects_of_several_types_once() -> Outcome {
    struct Order(Label, Vec<Item>);
    let output = plain()
        .initializer(initializer_fn!(|| Order(Label("top"), vec![Item(2), Item(1), Item(2)])))
        .index_one(|order: &Order| &order.0)
        .index_many(|order: &Order| &order.1)
        .step(number)
        .step(step_fn!(|#[object] label: &Label, #[payload] order: &Order| {
            format!("{} of {}", label.0, order.1.len())
        }))
        .sink(sink_fn!(|#[payload] order: &Order| assert_eq!(order.0.0, "top")))
        .build()?
        .run(())?;
    assert!(output.objects().map(Uid::to_string).eq(["top", "2", "1"]));
    assert_eq!(all::<A>(&output), [A(2), A(1)]);
    assert_eq!(all::<String>(&output), ["top of 3"]);
    assert_eq!(output.object::<Item>(1).unwrap().0, 1);
    Ok(())
}

#[test]
fn without_indexers_the_payload_is_the_object() -> Outcome {
    let output = Pipeline::builder("p").step(number).build()?.run(Item(5))?;
    assert_eq!((all(&output), output.tag().author()), (vec![A(5)], "anonymous"));
    assert!(output.objects().eq([&Uid::PAYLOAD]));
    Ok(())
}

#[test]
fn the_objects_after_a_repeated_one_are_kept_and_found() -> Outcome {
    let builder = plain().index_owned(|(): &()| Vec::from([2, 2, 1, 2, 3].map(Item)));
    let output = builder.step(number).build()?.run(())?;
    assert_eq!(all::<A>(&output), [A(2), A(1), A(3)]);
    assert_eq!(output.object::<Item>(3).unwrap().0, 3);
    Ok(())
}
