//! A server in a scratch folder.

#![allow(dead_code, reason = "each group of tests uses a part")]

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const WEIRLINE: &str = env!("CARGO_BIN_EXE_weirline");

/// A pipeline named `test` with these stages, which delivers to `out.jsonl`.
pub fn pipeline(stages: &str) -> String {
    format!("name: test\nstages: {stages}\noutputs: [out.jsonl]\n")
}

/// Serves the folder's `p.yaml`, and is killed when it is dropped.
pub struct Server {
    folder: TempDir,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// A line of shell that runs before it, in its process.
    pub prelude: String,
    child: Option<Child>,
    /// As `127.0.0.1:PORT`. It stays the same over restarts.
    pub address: String,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Server {
    pub fn start(pipeline: &str) -> Self {
        Self::prepare(pipeline).started()
    }

    /// One that can be given files, arguments and variables before it is started.
    pub fn prepare(pipeline: &str) -> Self {
        let server = Self {
            folder: TempDir::new().unwrap(),
            arguments: Vec::new(),
            environment: Vec::new(),
            prelude: String::new(),
            child: None,
            address: "127.0.0.1:0".into(),
            client: Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .timeout(Duration::from_secs(90))
                .build()
                .unwrap(),
        };
        server.write("p.yaml", pipeline);
        server
    }

    pub fn with_arguments(mut self, arguments: &str) -> Self {
        self.arguments.extend(arguments.split_whitespace().map(String::from));
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn started(mut self) -> Self {
        self.restart();
        self
    }

    /// Kills it if it runs, and waits until it listens again.
    #[track_caller]
    pub fn restart(&mut self) {
        // Another test's connection may have the port for a moment.
        let log = wait_for("its port", || match self.try_start() {
            Err(log) if log.contains("cannot listen") => None,
            other => Some(other.err()),
        });
        assert!(log.is_none(), "it did not start: {}", log.unwrap());
    }

    /// Gives its log if it exits instead.
    pub fn try_start(&mut self) -> Result<(), String> {
        self.kill();
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!("{}\nexec \"$@\"", self.prelude),
            "sh",
            WEIRLINE,
            "serve",
            "p.yaml",
        ]);
        if !self.arguments.iter().any(|it| it == "--listen") {
            command.args(["--listen", &self.address]);
        }
        command
            .args(&self.arguments)
            .envs(self.environment.clone())
            .current_dir(self.folder.path());
        command.stdout(fs::File::create(self.path("stdout")).unwrap());
        let mut child =
            command.stderr(fs::File::create(self.path("log")).unwrap()).spawn().unwrap();
        let address = wait_for("its start", || {
            let has_exited = child.try_wait().unwrap().is_some();
            let log = self.log();
            let address =
                log.split_once(" on http://").and_then(|(_, rest)| rest.split_once(['\n', '"']));
            address.map(|(address, _)| Some(address.to_owned())).or(has_exited.then_some(None))
        });
        self.child = Some(child);
        self.address = address.ok_or_else(|| self.log())?;
        Ok(())
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            child.wait().unwrap();
        }
    }

    pub fn process_id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// Sends SIGTERM, and gives its exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        signal(self.process_id(), "TERM");
        self.child.take().unwrap().wait().unwrap().code()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.as_mut().is_none_or(|child| child.try_wait().unwrap().is_some())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// Nothing, if the file is not there.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn log(&self) -> String {
        self.read("log")
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A path with no `/` at its start lies under the pipeline `test`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let under = if path.starts_with('/') { "" } else { "/v1/pipelines/test/" };
        self.client.request(method, format!("{}{under}{path}", self.url()))
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(Method::POST, path).body(body.to_string()))
    }

    /// Gives the receipt.
    #[track_caller]
    pub fn send(&self, lines: impl ToString) -> Value {
        self.post("documents", lines).ok()
    }

    #[track_caller]
    pub fn stats(&self) -> Value {
        self.get("stats").ok()
    }

    /// Waits until nothing is pending, and gives how many were delivered, discarded and dead.
    #[track_caller]
    pub fn settled(&self) -> [u64; 3] {
        let stats =
            wait_for("an empty backlog", || Some(self.stats()).filter(|it| it["pending"] == 0));
        let counts = ["delivered", "discarded", "dead"].map(|name| stats[name].as_u64().unwrap());
        assert_eq!(stats["received"], counts.iter().sum::<u64>());
        counts
    }

    /// Waits until `count` documents are at the first `remote` or `pool` stage.
    #[track_caller]
    pub fn waiting(&self, count: u64) {
        wait_for("waiting documents", || {
            (self.stats()["stages"][0]["waiting"] == count).then_some(())
        });
    }

    /// The lines of `out.jsonl`.
    pub fn output(&self) -> Vec<Value> {
        self.read("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn claim(&self, worker: &str, claim: Value) -> Vec<Value> {
        self.post(&format!("workers/{worker}/claim"), claim).ok()["documents"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// Waits for one document.
    #[track_caller]
    pub fn claim_one(&self, worker: &str) -> Value {
        self.claim(worker, json!({ "wait_ms": 30_000 })).pop().expect("a document")
    }

    /// Gives the refusal, or null.
    #[track_caller]
    pub fn answer(&self, worker: &str, leased: &Value, mut answer: Value) -> Value {
        answer["lease"] = leased["lease"].clone();
        self.post(&format!("workers/{worker}/answers"), json!({ "answers": [answer] })).ok()["refused"][0].clone()
    }

    /// The binary in the server's folder, as its client.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(WEIRLINE);
        command.args(arguments.split_whitespace()).current_dir(self.folder.path());
        command.env("WEIRLINE_SERVER", self.url()).stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

impl Reply {
    pub fn to(request: RequestBuilder) -> Self {
        let reply = request.send().unwrap();
        Self { status: reply.status().as_u16(), text: reply.text().unwrap() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn refused(self, status: u16, words: &str) -> Self {
        assert!(
            self.status == status && self.text.contains(words),
            "{}: {}",
            self.status,
            self.text
        );
        self
    }
}

/// To a process that the test has started.
pub fn signal(process_id: u32, name: &str) {
    let sent = Command::new("sh").args(["-c", &format!("kill -{name} {process_id}")]).status();
    assert!(sent.unwrap().success());
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A line for each id.
pub fn documents(ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    ids.into_iter().map(|id| format!("{{\"id\":\"{id}\"}}\n")).collect()
}
