//! Three servers under load, while they are killed and frozen and their database crashes.
//!
//! The index is checked after each mishap, before later versions can cover up its damage.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::database::Database;
use super::index::Index;
use super::load::Load;
use super::relay::Relay;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL and OpenSearch"]
fn the_index_ends_right_with_local_stages() {
    survive("[remove: { fields: [items] }]", false);
}

#[test]
#[ignore = "needs PostgreSQL and OpenSearch"]
fn the_index_ends_right_with_workers_and_children() {
    let remote = "{ id: w, remote: {}, timeout: 2s, retry: { times: 20, backoff: 1ms } }";
    survive(&format!("[split: {{ from: items, to: item }}, {remote}]"), true);
}

struct Service {
    servers: [Server; 3],
    /// Between the first server and the index.
    relay: Relay,
    index: Index,
    database: Database,
}

fn survive(stages: &str, has_workers: bool) {
    let (database, index, load) = (Database::to_crash(), Index::new(), &Load::new(has_workers));
    let file = index.pipeline(stages) + "action_field: op\n";
    let relay = Relay::to(index.url.trim_start_matches("http://"));
    let servers = [&format!("http://{}", relay.address), &index.url, &index.url].map(|search| {
        let server = database.server(&file).with_variable("SEARCH", search);
        server.with_arguments("--takeover-after 2s --max-backlog 800").started()
    });
    let mut service = Service { servers, relay, index, database };
    for mishap in [kills, freeze_with_a_write_under_way, freeze_in_a_transaction, crashes] {
        let started = Instant::now();
        load.aim(service.servers.iter().map(Server::url));
        mishap(&mut service, load);
        audit(&service, load);
        println!("{:?} acknowledged, after {:.1?} more", load.acknowledged, started.elapsed());
    }

    // The one that was frozen must be able to do the work alone.
    service.servers[1..].iter_mut().for_each(Server::kill);
    load.aim([service.servers[0].url()]);
    load.during(&mut service.servers[0], |_| load.goes_on_for(10), settle);
    assert_index(&service.index, load);
}

fn kills(service: &mut Service, load: &Load) {
    let kill_each_twice = |servers: &mut [Server; 3]| {
        for turn in 0..6 {
            load.goes_on_for(fastrand::u64(3..12));
            // On a new port, since another test may take the last.
            load.aim([1, 2].map(|next| servers[(turn + next) % 3].url()));
            servers[turn % 3].address = "127.0.0.1:0".into();
            servers[turn % 3].restart();
            load.aim(servers.iter().map(Server::url));
        }
    };
    load.during(&mut service.servers, kill_each_twice, |servers| settle(&servers[0]));
}

/// Its write reaches the index after the others have delivered later versions.
fn freeze_with_a_write_under_way(service: &mut Service, load: &Load) {
    let Service { servers: [frozen, others @ ..], relay, .. } = service;
    load.aim(others.iter().map(Server::url));
    relay.hold_writes();
    let freeze = |frozen: &mut Server| {
        wait_for("a write", || (relay.held() > 0).then_some(()));
        signal(frozen.process_id(), "STOP");
        load.goes_on_for(60);
    };
    load.during(frozen, freeze, |_| settle(&others[0]));
    signal(frozen.process_id(), "CONT");
    relay.mend();
    wait_for("the late write's answer", || (relay.held() == 0).then_some(()));
}

/// It holds the locks that all others need.
fn freeze_in_a_transaction(service: &mut Service, load: &Load) {
    const STUCK: &str = "SELECT pid FROM pg_stat_activity a
        WHERE datname = current_database() AND wait_event = 'ClientRead' AND xact_start IS NOT NULL
        AND EXISTS (SELECT FROM pg_stat_activity b WHERE a.pid = ANY (pg_blocking_pids(b.pid)))";
    let Service { servers: [frozen, others @ ..], database, .. } = service;
    load.aim(others.iter().map(Server::url));
    let freeze = |frozen: &mut Server| {
        wait_for("a freeze that blocks the others", || {
            signal(frozen.process_id(), "STOP");
            let is_stuck = !database.ask(STUCK).is_empty() && {
                let for_long = "AND state_change < clock_timestamp() - interval '300 ms'";
                !database.ask(&format!("SELECT FROM pg_sleep(0.3); {STUCK} {for_long}")).is_empty()
            };
            if !is_stuck {
                signal(frozen.process_id(), "CONT");
                load.goes_on_for(1);
            }
            is_stuck.then_some(())
        });
        load.goes_on_for(30);
    };
    load.during(frozen, freeze, |_| settle(&others[0]));
    signal(frozen.process_id(), "CONT");
}

fn crashes(service: &mut Service, load: &Load) {
    let crash_twice = |servers: &mut [Server; 3]| {
        for _ in 0..2 {
            load.goes_on_for(20);
            service.database.crash();
        }
        load.goes_on_for(10);
        assert!(!servers.iter_mut().any(Server::has_exited));
    };
    load.during(&mut service.servers, crash_twice, |servers| settle(&servers[0]));
}

fn settle(server: &Server) {
    counts(server);
}

/// Once nothing is pending: received, delivered, discarded and dead.
fn counts(server: &Server) -> [u64; 4] {
    let stats = wait_for("an empty backlog", || {
        let reply = server.get("stats");
        (reply.status != 503).then(|| reply.ok()).filter(|it| it["pending"] == 0)
    });
    ["received", "delivered", "discarded", "dead"].map(|name| stats[name].as_u64().unwrap())
}

fn audit(service: &Service, load: &Load) {
    let received = counts(&service.servers[0])[0];
    let least = load.acknowledged.load(SeqCst);
    assert!((least..=least + load.uncertain.load(SeqCst)).contains(&received), "{received}");
    for server in &service.servers {
        assert_eq!(
            counts(server),
            [received, received, 0, 0],
            "{}",
            server.get("dead/groups").text
        );
    }
    assert_index(&service.index, load);
}

fn assert_index(index: &Index, load: &Load) {
    let (found, expected) = (index.versions(), load.expected());
    let ids = BTreeSet::from_iter(found.keys().chain(expected.keys()));
    let both = ids.into_iter().map(|id| (id, found.get(id), expected.get(id)));
    let wrong = Vec::from_iter(both.filter(|(_, found, expected)| found != expected));
    assert!(wrong.is_empty(), "{} ids, with what they have and should: {wrong:?}", wrong.len());
}
