//! Senders and workers that spread over the servers, and what the index must hold for them.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, sleep};
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::support::wait_for;

const SENDERS: u32 = 3;
/// Each sender has its own and waits for each reply, so the order of an id's versions is known.
const IDS: u32 = 100;
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Load {
    has_workers: bool,
    urls: Mutex<Vec<String>>,
    /// The last acknowledged version of each id and its number of children, unless it is deleted.
    last: Mutex<BTreeMap<String, (u64, u32)>>,
    versions: AtomicU64,
    requests: AtomicU64,
    pub acknowledged: AtomicU64,
    /// Documents in requests that failed, and yet may have been accepted.
    pub uncertain: AtomicU64,
}

/// Raises the flag when it is dropped, also by a panic.
struct Raising<'a>(&'a AtomicBool);

impl Drop for Raising<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

impl Load {
    /// With workers, documents also have children.
    pub fn new(has_workers: bool) -> Self {
        Self { has_workers, ..Self::default() }
    }

    pub fn aim(&self, urls: impl IntoIterator<Item = String>) {
        *self.urls.lock().unwrap() = Vec::from_iter(urls);
    }

    /// Sends while `mishap` runs. Workers go on until `settle` has run too.
    pub fn during<T>(&self, with: &mut T, mishap: impl FnOnce(&mut T), settle: impl FnOnce(&T)) {
        let (is_calm, is_over) = (&AtomicBool::new(false), &AtomicBool::new(false));
        let client = Client::builder().no_proxy().tls_certs_only([]);
        let client = &client.timeout(Duration::from_secs(90)).build().unwrap();
        thread::scope(|scope| {
            let (calming, _ending) = (Raising(is_calm), Raising(is_over));
            let senders = Vec::from_iter((0..SENDERS).map(|sender| {
                scope.spawn(move || {
                    while !is_calm.load(SeqCst) {
                        self.send(client, sender, is_over);
                    }
                })
            }));
            for _ in 0..if self.has_workers { 3 } else { 0 } {
                scope.spawn(move || {
                    while !is_over.load(SeqCst) {
                        self.work(client).unwrap_or_else(|| sleep(PAUSE));
                    }
                });
            }
            mishap(with);
            drop(calming);
            senders.into_iter().for_each(|it| it.join().unwrap());
            settle(with);
        });
    }

    /// Waits until so many more requests have been acknowledged.
    #[track_caller]
    pub fn goes_on_for(&self, requests: u64) {
        let goal = self.requests.load(SeqCst) + requests;
        wait_for("acknowledgements", || (self.requests.load(SeqCst) >= goal).then_some(()));
    }

    /// The version that each document of the index must have.
    pub fn expected(&self) -> BTreeMap<String, u64> {
        let mut expected = BTreeMap::new();
        for (id, &(version, children)) in self.last.lock().unwrap().iter() {
            expected.extend((0..children).map(|child| (format!("{id}#{child}"), version)));
            expected.extend((children == 0).then(|| (id.clone(), version)));
        }
        expected
    }

    /// To any server. Gives the status and the body, unless the reply is lost.
    fn post(&self, client: &Client, path: &str, body: &Value) -> Option<(u16, Value)> {
        let url = fastrand::choice(self.urls.lock().unwrap().clone())?;
        let request = client.post(format!("{url}/v1/pipelines/test/{path}"));
        let reply = request.body(body.to_string()).send().ok()?;
        let (status, text) = (reply.status().as_u16(), reply.text().ok()?);
        assert!([200, 429, 503].contains(&status), "{status}: {text}");
        Some((status, serde_json::from_str(&text).unwrap()))
    }

    /// Repeats one request until it is acknowledged.
    fn send(&self, client: &Client, sender: u32, is_over: &AtomicBool) {
        let first = self.versions.fetch_add(100, SeqCst);
        // No later version can hide the loss of a request's first document.
        let mut changes = vec![(format!("once-{first}"), Some((first, 0)))];
        changes.extend((1..fastrand::u64(5..30)).map(|at| {
            let children = if self.has_workers { fastrand::u32(..4) } else { 0 };
            let version = (fastrand::u32(..6) > 0).then_some((first + at, children));
            (format!("{sender}-{}", fastrand::u32(..IDS)), version)
        }));
        let body = Value::from_iter(changes.iter().map(|(id, version)| match *version {
            Some((v, children)) => {
                json!({ "id": id, "v": v, "items": Vec::from_iter(0..children) })
            }
            None => json!({ "id": id, "op": "delete" }),
        }));
        while !is_over.load(SeqCst) {
            sleep(PAUSE);
            match self.post(client, "documents", &body) {
                Some((200, receipt)) => {
                    assert_eq!(receipt["accepted"], changes.len());
                    break;
                }
                Some((429, _)) => {}
                _ => drop(self.uncertain.fetch_add(changes.len() as u64, SeqCst)),
            }
        }
        self.acknowledged.fetch_add(changes.len() as u64, SeqCst);
        self.requests.fetch_add(1, SeqCst);
        let mut last = self.last.lock().unwrap();
        for (id, version) in changes {
            match version {
                Some(version) => last.insert(id, version),
                None => last.remove(&id),
            };
        }
    }

    fn work(&self, client: &Client) -> Option<()> {
        let claim = json!({ "most": 100, "wait_ms": 100 });
        let (_, claimed) = self.post(client, "workers/w/claim", &claim)?;
        let leased = claimed["documents"].as_array().filter(|it| !it.is_empty())?;
        let answers = leased.iter().map(|it| json!({ "lease": it["lease"], "verdict": "done" }));
        let body = json!({ "answers": Vec::from_iter(answers) });
        let (_, answered) = self.post(client, "workers/w/answers", &body)?;
        assert!(answered["refused"].as_array()?.iter().all(|it| it["late"] == true), "{answered}");
        Some(())
    }
}
