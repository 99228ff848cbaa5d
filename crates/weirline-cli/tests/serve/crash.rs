//! Kills the server at random moments under load, and then accounts for every document.
//!
//! `WEIRLINE_KILLS=200` gives the full form, and `WEIRLINE_SEED` other moments and documents.

mod audit;
mod load;

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use self::load::{LEASE, Load, SENDERS};
use crate::support::*;

#[test]
fn kills_lose_nothing_with_local_stages() {
    survive(false);
}

#[test]
fn kills_lose_nothing_with_workers_that_die_and_stall() {
    survive(true);
}

fn survive(is_remote: bool) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |it| it.parse::<u64>().unwrap());
    let (kills, seed) = (setting("WEIRLINE_KILLS", 15), setting("WEIRLINE_SEED", 1));
    let remote = format!(
        "{{ id: w, remote: {{}}, timeout: {}ms, retry: {{ times: 3, backoff: 10ms }} }},",
        LEASE.as_millis()
    );
    let stages = format!(
        "[{{ discard: {{}}, when: {{ equals: {{ plan: discard }} }} }}, \
         convert: {{ from: n, type: integer }}, \
         {{ split: {{ from: items }}, when: {{ exists: items }} }}, {} uppercase: {{ from: plan }}]",
        if is_remote { &remote } else { "" }
    );
    let file = pipeline(&stages) + "sequence_field: sequence\n";
    let mut server = Server::prepare(&file).with_arguments("--max-backlog 1000");
    let (load, started) = (&Load::new(is_remote), Instant::now());
    let mut random = fastrand::Rng::with_seed(seed);

    let requests = thread::scope(|scope| {
        let _ending = load.ending();
        let senders = Vec::from_iter((0..SENDERS).map(|sender| {
            let random = random.fork();
            scope.spawn(move || load.send(sender, random))
        }));
        for _ in 0..if is_remote { 5 } else { 0 } {
            let random = random.fork();
            scope.spawn(move || load.work(random));
        }
        let mut start_up = start(&mut server, load);
        for _ in 0..kills {
            thread::sleep(Duration::from_millis(random.u64(..800)));
            server.kill();
            load.aim(None);
            if random.u32(..4) == 0 {
                tear_a_line(&server);
            }
            if random.u32(..3) == 0 {
                kill_while_starting(&server, start_up.mul_f64(random.f64()));
            }
            start_up = start(&mut server, load);
        }
        load.calm_down();
        let requests = Vec::from_iter(senders.into_iter().flat_map(|it| it.join().unwrap()));
        server.settled();
        requests
    });
    let account = audit::account_for(&server, &requests, is_remote);
    println!("{kills} kills in {:.0?}: {account}; {}", started.elapsed(), load.mishaps());
}

/// On a new port, since another test may have taken the last. Gives how long it took.
fn start(server: &mut Server, load: &Load) -> Duration {
    let started = Instant::now();
    server.address = "127.0.0.1:0".into();
    server.restart();
    load.aim(Some(server.url()));
    started.elapsed()
}

fn kill_while_starting(server: &Server, after: Duration) {
    let mut command = server.command("serve p.yaml --listen 127.0.0.1:0");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    thread::sleep(after);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None, "it gave up before it was killed");
}

/// What a kill in the middle of a write leaves, which chance alone would seldom hit.
fn tear_a_line(server: &Server) {
    let mut output = File::options().append(true).open(server.path("out.jsonl")).unwrap();
    output.write_all(br#"{"id":"to"#).unwrap();
}
