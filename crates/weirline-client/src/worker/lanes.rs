//! Runs the stage on one document after another, on a thread or as a task.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use futures_util::FutureExt;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use weirline_documents::{Document, Edit, Editor, Lasting, Outcome, StageError, View};

use super::Worker;
use super::desk::{Desk, Job, timed_out};
use super::files::Files;
use super::stages::Reply;
use crate::Error;
use crate::wire::{Answer, FieldEdit, Verdict};

/// A cause is stored with its document, and an error may quote all of that.
const LONGEST_CAUSE: usize = 4096;

/// What the lanes share with the thread that talks to the server.
pub(super) struct Lanes {
    pub worker: Worker,
    pub desk: Mutex<Desk>,
    /// Told when a lane ends. To tell of each answer would cost more than a quick stage does.
    pub idle: Notify,
    pub files: Files,
    /// Where an async stage runs.
    pub runtime: Option<Handle>,
}

impl Lanes {
    pub fn desk(&self) -> MutexGuard<'_, Desk> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a lane, which ends when the desk has nothing for it.
    pub fn start(self: &Arc<Self>, first: Job) -> Result<(), Error> {
        let lane = Arc::clone(self).run(first);
        match self.runtime.as_ref().filter(|_| self.worker.is_async) {
            Some(runtime) => drop(runtime.spawn(lane)),
            // Not the runtime's threads, for which it would wait at its end if a stage is stuck.
            None => {
                let thread = thread::Builder::new().name("stage".into());
                // It enters no runtime, so that a blocking stage may start one of its own.
                thread.spawn(|| pollster::block_on(lane)).map_err(Error::io("start a thread"))?;
            }
        }
        Ok(())
    }

    async fn run(self: Arc<Self>, first: Job) {
        let mut next = Some(first);
        while let Some(job) = next {
            let answer = match AssertUnwindSafe(self.call(&job)).catch_unwind().await {
                Ok(Ok(answer)) => answer,
                Ok(Err(error)) => job.leased.fail(cause(&*error), is_lasting(&*error)),
                Err(panic) => job.leased.fail(panicked(&*panic), false),
            };
            let mut desk = self.desk();
            desk.end(job.call, answer);
            next = desk.begin(false);
        }
        self.idle.notify_one();
    }

    async fn call(&self, Job { leased, slot, deadline, .. }: &Job) -> Result<Answer, StageError> {
        let Some(Ok(prepared)) = slot.get() else { return Ok(leased.answer(Verdict::Release)) };
        let document = Document::parse(leased.document.get().as_bytes())?;
        let document = document.with_action(leased.action).with_deadline(*deadline);
        let files = leased.files.iter().map(|file| self.files.attachment(&leased.lease, file));
        let document = files.fold(document, Document::with_attachment);

        let mut editor = Editor::new(&self.worker.name, View::new(&document, &[]));
        let outcome = match prepared.stage.call(&mut editor) {
            Reply::Ready(ended) => ended?,
            Reply::Later(ended) => tokio::time::timeout_at((*deadline).into(), ended)
                .await
                .map_err(|_| timed_out(prepared.timeout))??,
        };
        if editor.has_children() {
            let cause = "the stage made children, which a worker cannot; run it inside the server";
            return Err(Lasting(cause.into()).into());
        }
        let verdict =
            if outcome == Outcome::Discard { Verdict::Discard } else { self.worker.verdict };
        let mut answer = leased.answer(verdict);
        answer.reads = editor.reads().to_vec();
        answer.reads.dedup();
        if let (Outcome::Done, Some(edits)) = (outcome, editor.finish()) {
            answer.edits = edits.edits().iter().map(field_edit).collect::<Result<_, _>>()?;
            for file in edits.attached() {
                self.files.upload(&leased.lease, file).await?;
            }
        }
        Ok(answer)
    }
}

fn field_edit(edit: &Edit) -> serde_json::Result<FieldEdit> {
    let value = edit.value().map(|it| RawValue::from_string(it.json().into())).transpose()?;
    Ok(FieldEdit { field: edit.path().clone(), removed: value.is_none(), value })
}

type AnyError = dyn std::error::Error + 'static;

fn chain(error: &AnyError) -> impl Iterator<Item = &AnyError> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn is_lasting(error: &AnyError) -> bool {
    chain(error).any(|error| error.is::<Lasting>())
}

fn cause(error: &AnyError) -> String {
    let mut cause = error.to_string();
    for inner in chain(error).skip(1).map(ToString::to_string) {
        if !cause.contains(&inner) {
            cause.extend([": ", &inner]);
        }
    }
    shortened(cause)
}

fn panicked(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    shortened(format!("the stage panicked: {message}"))
}

fn shortened(mut cause: String) -> String {
    cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
    cause
}
