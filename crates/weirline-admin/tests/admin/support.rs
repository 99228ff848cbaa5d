use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use serde_json::Value;
use weirline::prelude::*;
use weirline_admin::{Admin, Responder, Response};

pub const TOKEN: &str = "0123456789abcdef";

#[derive(Debug)]
pub struct Words(Vec<String>);
#[derive(Debug)]
pub struct First(#[expect(dead_code, reason = "only the page reads it")] String);

#[step]
fn words(#[input] sentence: &str) -> Words {
    Words(sentence.split_whitespace().map(String::from).collect())
}

#[step]
fn first(words: &Words) -> weirline::Result<First> {
    words.0.first().cloned().map(First).ok_or_else(|| weirline::Error::new("it has no words"))
}

/// It fails on an empty sentence.
pub fn pipeline(id: &str) -> Pipeline<String> {
    Pipeline::builder(id).step(words).step(first).build().unwrap()
}

pub fn local(admin: Admin) -> Responder {
    admin.responder(([127, 0, 0, 1], 7341).into()).unwrap()
}

pub fn get(responder: &Responder, path: &str, headers: &[(&str, &str)]) -> Response {
    let header = |name: &str| headers.iter().find(|it| it.0 == name).map(|it| it.1.as_bytes());
    responder.get(&format!("/pipeline-admin{path}"), header)
}

pub fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    &response.headers.iter().find(|it| it.0 == name).expect(name).1
}

#[track_caller]
pub fn api(responder: &Responder, path: &str) -> Value {
    let response = get(responder, &format!("/api/{path}"), &[]);
    assert_eq!(response.status, 200, "{}", String::from_utf8_lossy(&response.body));
    serde_json::from_slice(&response.body).unwrap()
}

#[track_caller]
pub fn assert_refused(response: Response, status: u16, expected: &str) {
    let body: Value = serde_json::from_slice(&response.body).unwrap();
    assert_eq!(response.status, status, "{body}");
    assert!(body["error"].as_str().unwrap().contains(expected), "{body}");
}

/// The whole reply to a request that starts with `line`.
pub fn over_http(address: SocketAddr, line: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "{line} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(20), "it did not come true");
        std::thread::sleep(Duration::from_millis(20));
    }
}
