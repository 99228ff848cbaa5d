//! Addresses, logins, certificates and secrets.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Mutex, mpsc};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::engine::Engine;
use super::server::serve;
use super::{RUN, folder, lines};
use crate::support::{Folder, Ran, numbered};

const PASSWORD: &str = "plum-7-kettle";

/// The `https` URL of a server that answers as a plain one would.
fn plain_http_only() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let greet =
            |mut client: TcpStream| client.write_all(b"HTTP/1.1 400 X\r\n\r\n").map(|()| client);
        // Kept open, so that the answer is read before any reset.
        Vec::from_iter(listener.incoming().flatten().map(greet))
    });
    url
}

#[test]
fn a_wrong_address_or_login_stops_the_run_and_rejects_nothing() {
    let closed =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let answering = |status| serve(false, move |_| Some((status, "<html>".into())));
    for (url, message) in [
        (closed, "cannot connect"),
        (answering(401), "check the login"),
        (answering(403), "check the login"),
        (answering(200), "check `url`"),
        (answering(400), "check `url`"),
        (answering(404), "check `url`"),
        (answering(301), "the address it leads to"),
        (plain_http_only(), "does not speak TLS"),
        (serve(false, |_| None), "may need https"),
    ] {
        let folder = folder("", &url, "", &numbered(20_000));
        folder.run(RUN).exits(1).says("cannot deliver to opensearch index i at").says(message);
        assert_eq!(folder.names(), ["in.jsonl", "p.yaml"]);
    }
}

#[test]
fn a_certificate_is_trusted_only_through_its_authority() {
    let engine = Engine::behind(true, |_, _, pass| pass());
    let run = |settings| {
        let folder = folder("", &engine.url, settings, &lines("a"));
        folder.with("ca.pem", include_str!("ca.pem")).run(RUN)
    };
    run("").exits(1).says("certificate");
    run("ca: in.jsonl").exits(1).says("holds no certificate");
    assert_eq!(engine.ids(), "");
    run("ca: ca.pem").exits(0);
    assert_eq!(engine.ids(), "a");
}

#[test]
fn each_kind_of_login_is_sent() {
    let basic = format!("Basic {}", BASE64.encode("me:p@ss/"));
    for (in_url, settings, header) in [
        ("me:p%40ss%2F@", "", &*basic),
        ("", "username: me, password: 'p@ss/'", &basic),
        ("", "token: abc", "Bearer abc"),
        ("", "api_key: abc", "ApiKey abc"),
    ] {
        let engine = Engine::start();
        let url = engine.url.replace("//", &format!("//{in_url}"));
        folder("", &url, settings, &lines("a")).run(RUN).exits(0);
        assert_eq!(engine.state().requests[0].login, header);
    }
}

#[test]
fn a_password_is_never_shown() {
    let encoded = BASE64.encode(format!("me:{PASSWORD}"));
    for (in_url, settings) in [
        ("me:plum-7-kettle@", ""),
        ("me:${SECRET}@", ""),
        ("", ", username: me, password: plum-7-kettle"),
        ("", ", username: me, password: '${SECRET}'"),
    ] {
        let (_keep, never) = mpsc::channel::<()>();
        let never = Mutex::new(never);
        let engine = Engine::behind(false, move |request, number, _| {
            let echo = format!("{} is {PASSWORD}", request.login);
            match number {
                0 => never.lock().unwrap().recv().ok().and(None),
                1 => Some((413, echo)),
                _ => Some((401, echo)),
            }
        });
        let url = engine.url.replace("//", &format!("//{in_url}"));
        let settings = format!("timeout: 500ms, batch_size: 1, concurrency: 1{settings}");
        let folder = folder("", &url, &settings, &lines("a b"));
        let ran = Ran::of(folder.command("run -vvv p.yaml in.jsonl").env("SECRET", PASSWORD));
        let shown =
            ran.exits(1).says("timed out").says("401").stderr + &folder.read("p.rejects.jsonl");
        assert!(!shown.contains(PASSWORD) && !shown.contains(&encoded), "{shown}");
    }
}

#[test]
fn a_mistake_beside_a_password_does_not_quote_it() {
    for output in [
        "opensearch: { url: 'http://me:plum-7-kettle@h', index: Upper }",
        "opensearch: { url: 'http://me:plum/7-kettle@h', index: i }",
        "opensearch: { url: 'http://h', password: plum-7-kettle, index: i }",
        "opensearch: { url: 'http://h', username: me, password: \"plum, 7-kettle\", indx: i }",
        "jetstream: { url: 'nats://h', stream: s, pass: plum-7-kettle }",
        "opensearch:\n      pasword: plum-7-kettle",
    ] {
        let shown =
            Folder::new(&format!("outputs:\n  - {output}")).run("check p.yaml").exits(1).stderr;
        assert!(
            shown.contains("****") && !shown.contains("plum") && !shown.contains("kettle"),
            "{shown}"
        );
    }
}

#[test]
fn check_reads_the_files_that_an_output_names() {
    let engine = Engine::start();
    let unmapped = folder("", &engine.url, "mapping: m.json", "");
    unmapped.run("check p.yaml").exits(1).says("p.yaml:4:").says("cannot read the mapping m.json");
    let broken = unmapped.with("m.json", "{");
    broken.run("check p.yaml").exits(1).says("m.json is not JSON");
    broken.with("m.json", "{}").run("check p.yaml").exits(0);
    folder("", &engine.url, "ca: gone.pem", "").run("check p.yaml").exits(1).says("gone.pem");
    assert!(engine.state().requests.is_empty());
}
