//! Requests to NATS that are lost, or that another process has made first.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::nats::Nats;
use crate::support::{Scene, versions};

/// Passes one connection on to NATS, and notes the subjects of its requests. `passes` says whether a
/// request gets there. Gives its own URL.
fn relay(
    nats: &Nats,
    mut passes: impl FnMut(&str) -> bool + Send + 'static,
) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("nats://{}", listener.local_addr().unwrap());
    let mut server = TcpStream::connect(nats.url().trim_start_matches("nats://")).unwrap();
    let subjects = Arc::<Mutex<Vec<String>>>::default();
    let noted = Arc::clone(&subjects);
    thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || std::io::copy(&mut from, &mut to));
        let mut lines = BufReader::new(client).split(b'\n').map_while(Result::ok);
        while let Some(line) = lines.next() {
            let text = String::from_utf8_lossy(&line);
            if let ["PUB" | "HPUB", subject, ..] = Vec::from_iter(text.split(' '))[..] {
                noted.lock().unwrap().push(subject.into());
                if !passes(subject) {
                    lines.next();
                    continue;
                }
            }
            let _ = server.write_all(&[&line[..], b"\n"].concat());
        }
    });
    (url, subjects)
}

#[test]
#[ignore = "needs NATS"]
fn a_pull_that_gets_no_reply_is_asked_again_without_starting_over() {
    let nats = Nats::start(1, &[]);
    let mut scene = Scene::new(&nats);
    scene.send(1, &versions(0..3, 1));
    let (is_pull, mut is_lost) = (|subject: &str| subject.contains("MSG.NEXT"), false);
    let subjects;
    (scene.url, subjects) =
        relay(&nats, move |it| !is_pull(it) || std::mem::replace(&mut is_lost, true));
    scene.pipeline("p", "[]");
    scene.run("run p.yaml --until-empty", 0);
    assert_eq!(scene.numbers("p.jsonl"), [0, 1, 2]);
    let subjects = subjects.lock().unwrap();
    let mut later =
        subjects.iter().filter(|it| it.contains("CONSUMER")).skip_while(|it| !is_pull(it));
    assert!(later.nth(1).is_some_and(|it| is_pull(it)), "{subjects:?}");
}

#[test]
#[ignore = "needs NATS"]
fn a_process_that_another_starts_ahead_of_has_nothing_to_warn_of() {
    let nats = Nats::start(1, &[]);
    let (mut scene, other) = (Scene::new(&nats), Scene::new(&nats));
    scene.send(2, &versions(0..8, 8));
    other.pipeline("p", "[]");
    let (url, _) = relay(&nats, move |subject| {
        if subject == "in_claims.epoch" {
            other.run("run p.yaml --until-empty --partitions 1", 0);
        }
        true
    });
    scene.url = url;
    scene.pipeline("p", "[]");
    let log = scene.run("run p.yaml --until-empty --partitions 0", 0);
    assert!(!log.contains("trying again") && !scene.numbers("p.jsonl").is_empty(), "{log}");
}
