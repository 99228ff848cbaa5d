//! Senders and unreliable workers, which go on whatever happens to the server.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use reqwest::blocking::Client;
use serde_json::{Value, json};

pub const SENDERS: u32 = 3;
pub const LEASE: Duration = Duration::from_millis(400);
pub const CHILDREN: usize = 3;
/// Each sender has its own, so the order of an id's versions is known.
const IDS: u32 = 100;
const POLL: Duration = Duration::from_millis(3);

/// One that may have been accepted.
pub struct Request {
    /// The id and plan of each document. No other has the first id, which shows if they arrived.
    pub documents: Vec<(String, &'static str)>,
    pub is_delete: bool,
    pub is_acknowledged: bool,
}

pub struct Load {
    is_remote: bool,
    client: Client,
    /// None while the server is down.
    url: Mutex<Option<String>>,
    /// No more is sent, and workers behave.
    is_calm: AtomicBool,
    is_over: AtomicBool,
    deaths: AtomicU64,
    late_answers: AtomicU64,
}

/// Ends all threads when it is dropped, also by a panic.
pub struct Ending<'a>(&'a Load);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.calm_down();
        self.0.is_over.store(true, SeqCst);
    }
}

impl Load {
    pub fn new(is_remote: bool) -> Self {
        let client = Client::builder().no_proxy().tls_certs_only([]);
        let client = client.timeout(Duration::from_secs(90)).build().unwrap();
        let (url, is_calm, is_over, deaths, late_answers) = Default::default();
        Self { is_remote, client, url, is_calm, is_over, deaths, late_answers }
    }

    pub fn aim(&self, url: Option<String>) {
        *self.url.lock().unwrap() = url;
    }

    pub fn calm_down(&self) {
        self.is_calm.store(true, SeqCst);
    }

    pub fn ending(&self) -> Ending<'_> {
        Ending(self)
    }

    pub fn mishaps(&self) -> String {
        format!("{:?} workers died, {:?} late answers refused", self.deaths, self.late_answers)
    }

    /// Gives the status and the body, unless the reply is lost.
    fn post(&self, path: &str, body: String) -> Option<(u16, Value)> {
        let url = loop {
            let url = self.url.lock().unwrap().clone();
            match url {
                Some(url) => break url,
                None if self.is_over.load(SeqCst) => return None,
                None => sleep(POLL),
            }
        };
        let request = self.client.post(format!("{url}/v1/pipelines/test/{path}")).body(body);
        let reply = request.send().ok()?;
        Some((reply.status().as_u16(), serde_json::from_str(&reply.text().ok()?).unwrap()))
    }

    pub fn send(&self, sender: u32, mut random: Rng) -> Vec<Request> {
        let plans = ["discard", "fail", "split", "split", "drop", "refuse", "stumble"];
        let plans = if self.is_remote { &plans[..] } else { &plans[..4] };
        let mut requests = Vec::new();
        for number in (0..).take_while(|_| !self.is_calm.load(SeqCst)) {
            let is_delete = random.u32(..6) == 0;
            let others = (0..random.u32(1..40)).map(|_| {
                // Stages neither discard nor reject a delete.
                let plan = plans.get(random.usize(..20)).filter(|_| !is_delete);
                (format!("{sender}-{}", random.u32(..IDS)), *plan.unwrap_or(&"keep"))
            });
            let first = (format!("first-{sender}-{number}"), "keep");
            let documents = Vec::from_iter([first].into_iter().chain(others));
            let lines = documents.iter().map(|(id, plan)| {
                let n = if *plan == "fail" { "x" } else { "1" };
                let mut document = json!({ "id": id, "plan": plan, "n": n });
                if *plan == "split" {
                    document["items"] = json!(Vec::from_iter(0..CHILDREN));
                }
                format!("{document}\n")
            });
            let path = if is_delete { "documents?action=delete" } else { "documents" };
            match self.post(path, lines.collect()) {
                Some((429, _)) => sleep(POLL * 5),
                reply => {
                    if let Some((status, receipt)) = &reply {
                        assert_eq!((*status, &receipt["accepted"]), (200, &json!(documents.len())));
                    }
                    requests.push(Request {
                        documents,
                        is_delete,
                        is_acknowledged: reply.is_some(),
                    });
                }
            }
            sleep(POLL);
        }
        requests
    }

    pub fn work(&self, mut random: Rng) {
        let mut turn = 0;
        while !self.is_over.load(SeqCst) {
            let claim = json!({ "most": random.u32(1..30), "wait_ms": 100 });
            let Some((status, claimed)) = self.post("workers/w/claim", claim.to_string()) else {
                continue;
            };
            assert_eq!(status, 200, "{claimed}");
            let documents = claimed["documents"].as_array().unwrap();
            if documents.is_empty() {
                continue;
            }
            // By turns, so that even a short run on a slow machine has both mishaps.
            turn = if self.is_calm.load(SeqCst) { 0 } else { (turn + 1) % 16 };
            if turn == 1 {
                self.deaths.fetch_add(1, SeqCst);
                continue;
            }
            let is_late = turn == 3;
            if is_late {
                sleep(LEASE + Duration::from_millis(random.u64(5..200)));
            }
            let answers = Vec::from_iter(documents.iter().map(|it| answer(it, is_late)));
            let body = json!({ "answers": answers }).to_string();
            // An answer whose reply is lost is repeated, and so may come twice.
            let reply = (0..3).find_map(|_| self.post("workers/w/answers", body.clone()));
            let Some((status, answered)) = reply else { continue };
            assert_eq!(status, 200, "{answered}");
            let refused = answered["refused"].as_array().unwrap();
            assert!(refused.iter().all(|it| it["late"] == true), "{answered}");
            if is_late {
                assert_eq!(refused.len(), answers.len(), "a late answer was taken");
                self.late_answers.fetch_add(refused.len() as u64, SeqCst);
            }
        }
    }
}

fn answer(leased: &Value, is_late: bool) -> Value {
    let mut answer = match leased["document"]["plan"].as_str().unwrap() {
        "drop" => json!({ "verdict": "discard" }),
        "refuse" => json!({ "verdict": "fail", "cause": "refused", "lasting": true }),
        "stumble" if leased["attempt"] == 1 => json!({ "verdict": "fail", "cause": "stumbled" }),
        _ => json!({ "verdict": "done", "edits": [{ "field": "in_time", "value": !is_late }] }),
    };
    answer["lease"] = leased["lease"].clone();
    answer
}
