//! The spans of a run and of its calls. Each carries all that identifies it, so that a log line
//! needs only its innermost one.

use tracing::field::{Empty, display};
use tracing::{Instrument, Level, Span, info_span};

use crate::wrapper::Reply;
use crate::{Call, Error, Family, Output};

/// The span of a run, or none if nothing listens.
#[inline]
pub(super) fn of_run(pipeline: &str) -> Span {
    #[cold]
    fn make(pipeline: &str) -> Span {
        info_span!(
            target: "weirline",
            "run",
            pipeline,
            author = Empty,
            tags = Empty,
            run = Empty,
            error = Empty,
            otel.name = pipeline,
            otel.status_code = Empty,
        )
    }
    if tracing::span_enabled!(target: "weirline", Level::INFO) {
        make(pipeline)
    } else {
        Span::none()
    }
}

/// Adds what is known only once the resolvers have run.
#[cold]
pub(super) fn identify(span: &Span, output: &Output) {
    span.record("author", output.tag().author());
    span.record("tags", (!output.tags().is_empty()).then(|| display(output.tags())));
    span.record("run", display(output.tag().uid()));
}

// Only the kind, because a message may quote the user's data.
pub(super) fn fail(span: &Span, error: &Error) {
    span.record("error", error.kind().as_str());
    span.record("otel.status_code", "ERROR");
}

/// Makes a call inside a span of its own.
pub(crate) fn around_call<'a>(
    call: &Call<'a>,
    run: &Span,
    start: impl FnOnce() -> Reply<'a>,
) -> Reply<'a> {
    let (tag, id) = (call.pipeline_tag(), call.id());
    let id_if = |family| (call.node.family == family).then_some(id);
    let indexed = call.output.run.objects.are_indexed();
    let span = info_span!(
        target: "weirline",
        parent: run,
        "call",
        pipeline = tag.pipeline(),
        author = tag.author(),
        tags = (!call.tags().is_empty()).then(|| display(call.tags())),
        run = display(tag.uid()),
        initializer = id_if(Family::Initializer),
        step = id_if(Family::Step),
        sink = id_if(Family::Sink),
        object = call.object_uid().filter(|_| indexed).map(display),
        attempts = Empty,
        error = Empty,
        otel.name = id,
        otel.status_code = Empty,
    );
    let reply = match span.in_scope(start) {
        ready @ Reply::Ready(_) => ready,
        later => Reply::later(later.instrument(span.clone())),
    };
    let call = *call;
    reply.then(move |outcome| {
        span.record("attempts", (call.attempt() != 1).then(|| call.attempt()));
        outcome.inspect_err(|error| fail(&span, error))
    })
}
