//! Speaks Hydra's protocol as its Java client does: on one kept connection, with `100-continue`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Reply, Server, pipeline};

pub const POOL: &str = "[pool: {}]";
pub const SAVE: &str = "writeDocument?norelease=0&partial=1";
pub const SAVE_ALL: &str = "writeDocument?norelease=0&partial=0";

pub struct Java {
    pub address: String,
    stream: BufReader<TcpStream>,
}

/// A server of these stages, and a client of it.
pub fn start(stages: &str) -> (Server, Java) {
    let server = Server::prepare(&pipeline(stages)).with_arguments("--hydra-listen 0").started();
    let java = Java::of(&server);
    (server, java)
}

impl Java {
    pub fn of(server: &Server) -> Self {
        let log = server.log();
        let address = log.split_once("can connect to ").unwrap().1.split(['\n', '"']).next();
        let stream = TcpStream::connect(address.unwrap()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { address: address.unwrap().to_owned(), stream: BufReader::new(stream) }
    }

    /// `headers` are whole lines, without `Content-Length`.
    pub fn exchange(&mut self, line: &str, headers: &str, body: &str) -> Reply {
        let length = format!("Content-Length: {}\r\n", body.len());
        let length = if line.starts_with("POST") { &length } else { "" };
        self.write(&format!("{line} HTTP/1.1\r\n{length}{headers}\r\n"));
        if headers.contains("Expect: 100-continue") {
            assert_eq!(self.reply().status, 100, "{line}");
        }
        self.write(body);
        self.reply()
    }

    pub fn request(&mut self, line: &str, body: &str) -> Reply {
        let expect = if body.is_empty() { "" } else { "Expect: 100-continue\r\n" };
        self.exchange(line, &format!("Host: {}\r\n{expect}", self.address), body)
    }

    pub fn post(&mut self, stage: &str, path: &str, body: impl ToString) -> Reply {
        let mark = if path.contains('?') { '&' } else { '?' };
        self.request(&format!("POST /{path}{mark}stage={stage}"), &body.to_string())
    }

    /// Gives the `_id`.
    #[track_caller]
    pub fn insert(&mut self, contents: Value) -> Value {
        self.post("feed", SAVE_ALL, json!({ "contents": contents })).ok()["_id"].take()
    }

    #[track_caller]
    pub fn poll(&mut self, stage: &str, query: Value) -> Option<Value> {
        Some(self.post(stage, "getDocument", query)).filter(|it| it.status != 404).map(Reply::ok)
    }

    /// Gives the status.
    pub fn send(&mut self, stage: &str, path: &str, id: &Value, contents: Value) -> u16 {
        self.post(stage, path, json!({ "_id": id, "contents": contents, "metadata": {} })).status
    }

    pub fn write(&mut self, text: &str) {
        self.stream.get_mut().write_all(text.as_bytes()).unwrap();
    }

    pub fn is_closed(&mut self) -> bool {
        self.stream.read_to_end(&mut Vec::new()).is_ok()
    }

    pub fn reply(&mut self) -> Reply {
        let lines = (&mut self.stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
        self.stream.read_exact(&mut body).unwrap();
        assert!(body.is_empty() || header("content-type: ").unwrap().contains("charset=UTF-8"));
        Reply { status: head[0][9..12].parse().unwrap(), text: String::from_utf8(body).unwrap() }
    }
}

/// The target of a request for a document's files.
pub fn files(id: &Value, rest: &str) -> String {
    format!("/documentFile?stage=feed&docid=%22{}%22{rest}", id.as_str().unwrap())
}
