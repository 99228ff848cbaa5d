//! Ends loads with the real runner, so that the store gets real checkpoints and lineage.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};

use weirline_documents::Registry;
use weirline_documents::serve::{Load, Queue, Runner, Served};

use super::{Taken, lock};

/// What each station allows, and how long a task rests after a failure.
pub const ATTEMPTS: u32 = 2;
pub const REST_MS: i64 = 1000;

/// Each discards a document with `drop`, and splits `items`. Stations pass over the item `skip`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Local,
    /// With the `remote` stage `w`.
    Remote,
    /// With the pool `p` after that.
    Both,
}

static SERVED: LazyLock<[Arc<Served>; 3]> = LazyLock::new(|| {
    let terms = "when: { not: { equals: { items: skip } } }, \
                 retry: { times: 1, backoff: 1s, max_backoff: 1s }";
    let remote = format!("{{ id: w, remote: {{}}, {terms} }}");
    let both = format!("{remote}, {{ id: p, pool: {{}}, {terms} }}");
    ["", &remote, &both].map(|stations| {
        let text = format!(
            "stages: [{{ discard: {{}}, when: {{ exists: drop }} }}, \
             {{ split: {{ from: items }}, when: {{ exists: items }} }}, {stations}]\n\
             outputs: [jsonl: {{ path: /dev/null }}]"
        );
        Arc::new(Served::parse(&text, "test.yaml", &Registry::standard()).unwrap())
    })
});

impl Shape {
    pub fn served(self) -> &'static Arc<Served> {
        &SERVED[self as usize]
    }

    pub fn run(self, load: Load<Taken>) -> Load<Taken> {
        let queue = Arc::new(Single { given: Mutex::new(Some(load)), ended: Mutex::new(None) });
        Runner::new(Arc::clone(self.served())).run(Arc::clone(&queue), |_| {}).unwrap();
        lock(&queue.ended).take().unwrap()
    }
}

struct Single {
    given: Mutex<Option<Load<Taken>>>,
    ended: Mutex<Option<Load<Taken>>>,
}

impl Queue for Single {
    type Tag = Taken;

    fn take(&self) -> Option<Load<Taken>> {
        lock(&self.given).take()
    }

    fn settle(&self, mut loads: Vec<Load<Taken>>) {
        *lock(&self.ended) = loads.pop();
    }

    fn highest_sequence(&self, _: &Load<Taken>) -> i64 {
        i64::MAX
    }

    fn read_file(&self, _: i64, _: i64) -> io::Result<Vec<u8>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn suspect(&self, _: i64) -> u32 {
        0
    }

    fn clear(&self, _: i64) {}
}
