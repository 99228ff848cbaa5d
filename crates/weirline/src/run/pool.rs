//! The threads on which blocking background sinks run by default.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::{io, thread};

use super::background::Job;
use crate::error::guarded;
use crate::time::lock;

/// Its threads end when it is dropped. The queue before it bounds what it holds.
pub(super) struct Pool(Sender<Job>);

impl Pool {
    pub fn start(threads: usize) -> io::Result<Self> {
        let (sender, jobs) = channel::<Job>();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..threads {
            let jobs = jobs.clone();
            let next = move || lock(&jobs).recv().ok();
            // A job may drop the user's values, and a panic there must not end the thread.
            let run = |job: Job| drop(guarded(|| job.run()));
            let work = move || std::iter::from_fn(next).for_each(run);
            thread::Builder::new().name("weirline-sink".into()).spawn(work)?;
        }
        Ok(Self(sender))
    }

    pub fn run(&self, job: Job) {
        // A job that cannot be sent reports itself when it is dropped.
        let _ = self.0.send(job);
    }
}
