//! Weirline's commands in a scratch folder.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::nats::Nats;

pub struct Scene {
    folder: TempDir,
    pub url: String,
}

/// It is killed when it is dropped.
pub struct Process {
    child: Child,
    out: NamedTempFile,
    log: NamedTempFile,
}

#[track_caller]
pub fn wait_for(what: &str, mut is_met: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_met() {
        assert!(started.elapsed() < Duration::from_secs(90), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// JSON Lines with these values of `n`, for so many ids in turn.
pub fn versions(numbers: std::ops::Range<u64>, ids: u64) -> String {
    numbers.map(|n| format!("{{\"id\":\"d{}\",\"n\":{n}}}\n", n % ids)).collect()
}

impl Scene {
    pub fn new(nats: &Nats) -> Self {
        Self { folder: TempDir::new().unwrap(), url: nats.url() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Writes `NAME.yaml`, which reads the stream `in` and delivers to `NAME.jsonl`.
    pub fn pipeline(&self, name: &str, stages: &str) {
        let input = format!("jetstream: {{ url: '{}', stream: in, lease: 2s }}", self.url);
        let text = format!("inputs: [{input}]\nstages: {stages}\noutputs: [{name}.jsonl]\n");
        self.write(&format!("{name}.yaml"), &text);
    }

    pub fn start(&self, arguments: &str) -> Process {
        let [out, log] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_weirline"));
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command.env("WEIRLINE_SERVER", &self.url).env_remove("WEIRLINE_ADMIN_TOKEN");
        command.stdout(File::create(&out).unwrap()).stderr(File::create(&log).unwrap());
        Process { child: command.spawn().unwrap(), out, log }
    }

    /// Gives what it has printed on both streams.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> String {
        self.start(arguments).ends_with(status)
    }

    #[track_caller]
    pub fn send(&self, partitions: u32, lines: &str) {
        self.write("sent.jsonl", lines);
        self.run(&format!("send in sent.jsonl --partitions {partitions}"), 0);
    }

    pub fn documents(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The value of `n` in each line.
    pub fn numbers(&self, name: &str) -> Vec<u64> {
        self.documents(name).iter().map(|it| it["n"].as_u64().unwrap()).collect()
    }
}

impl Process {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.out).unwrap() + &fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> String {
        wait_for("its end", || self.has_ended());
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.log());
        self.log()
    }

    /// Asks its listener.
    pub fn get(&self, path: &str) -> String {
        wait_for("its address", || self.log().contains("/pipeline-admin"));
        let log = self.log();
        let origin = &log[log.find("http://").unwrap()..log.find("/pipeline-admin").unwrap()];
        http().get(format!("{origin}{path}")).send().unwrap().text().unwrap()
    }
}

pub fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("a process said: {}", self.log());
        }
    }
}
