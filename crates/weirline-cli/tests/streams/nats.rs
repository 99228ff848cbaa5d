//! NATS servers in a scratch folder, and a client that is not Weirline's.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use async_nats::HeaderMap;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::wait_for;

/// Its nodes are named by their numbers, and are killed when it is dropped.
pub struct Nats {
    folder: TempDir,
    /// For clients, and for the other nodes.
    ports: Vec<[u16; 2]>,
    nodes: Vec<Option<Child>>,
    arguments: Vec<String>,
    runtime: Runtime,
}

impl Nats {
    pub fn start(nodes: usize, arguments: &[&str]) -> Self {
        // Below the range from which connections get their ports, so it stays free over a restart.
        let free = || {
            let ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
            ports.into_iter().find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
        };
        let mut nats = Self {
            folder: TempDir::new().unwrap(),
            ports: (0..nodes).map(|_| [free(), free()]).collect(),
            nodes: (0..nodes).map(|_| None).collect(),
            arguments: arguments.iter().map(|it| it.to_string()).collect(),
            runtime: Runtime::new().unwrap(),
        };
        (0..nodes).for_each(|node| nats.restart(node));
        nats
    }

    pub fn url(&self) -> String {
        let urls = self.ports.iter().map(|[port, _]| format!("nats://127.0.0.1:{port}"));
        Vec::from_iter(urls).join(",")
    }

    pub fn restart(&mut self, node: usize) {
        let program = std::env::var("WEIRLINE_NATS_SERVER").unwrap_or("nats-server".into());
        let (mut command, [port, own]) = (Command::new(program), self.ports[node]);
        command.args(["-js", "-a", "127.0.0.1", "-p", &port.to_string(), "-n", &node.to_string()]);
        command.arg("-sd").arg(self.folder.path().join(node.to_string())).args(&self.arguments);
        if self.ports.len() > 1 {
            let route = |port| format!("nats://127.0.0.1:{port}");
            let routes = Vec::from_iter(self.ports.iter().map(|it| route(it[1]))).join(",");
            command.args(["--cluster_name", "test", "--cluster", &route(own), "--routes", &routes]);
        }
        let child = command.stderr(Stdio::null()).spawn();
        self.nodes[node] = Some(child.expect("set WEIRLINE_NATS_SERVER to what .ci/nats prints"));
        wait_for("NATS", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    }

    pub fn kill(&mut self, node: usize) {
        if let Some(mut child) = self.nodes[node].take() {
            let _ = (child.kill(), child.wait());
        }
    }

    /// The reply's payload, or null if it is no JSON or none comes.
    pub fn request(&self, subject: &str, payload: impl Into<Vec<u8>>) -> Value {
        self.request_with(subject, HeaderMap::new(), payload.into())
    }

    pub fn request_with(&self, subject: &str, headers: HeaderMap, payload: Vec<u8>) -> Value {
        self.runtime.block_on(async {
            let urls = Vec::from_iter(self.url().split(',').map(String::from));
            let client = async_nats::connect(urls).await.unwrap();
            // A pulled message keeps its subject, so only an inbox of its own would get it.
            let request = async_nats::Request::new().inbox(client.new_inbox());
            let request = request.payload(payload.into());
            let request = if headers.is_empty() { request } else { request.headers(headers) };
            let reply = client.send_request(subject.to_owned(), request).await;
            reply.ok().and_then(|it| serde_json::from_slice(&it.payload).ok()).unwrap_or_default()
        })
    }

    pub fn api(&self, path: &str) -> Value {
        self.request(&format!("$JS.API.{path}"), "")
    }

    pub fn messages(&self, stream: &str) -> u64 {
        self.api(&format!("STREAM.INFO.{stream}"))["state"]["messages"].as_u64().unwrap_or(0)
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        (0..self.nodes.len()).for_each(|node| self.kill(node));
    }
}
