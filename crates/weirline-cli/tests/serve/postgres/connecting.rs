//! The way to the database: outages, TLS and the password.

use std::thread;

use reqwest::Url;
use serde_json::json;

use super::database::{Database, server_at};
use super::relay::Relay;
use crate::support::*;

fn relayed(database: &Database) -> (Relay, Url) {
    let (relay, mut url) = (Relay::to(&database.address()), database.url.clone());
    url.set_port(Some(relay.address.port())).unwrap();
    (relay, url)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outage_is_waited_out_at_the_start_and_later() {
    let database = Database::new();
    let (relay, url) = relayed(&database);
    relay.cut();
    let server = thread::scope(|scope| {
        let start = scope.spawn(|| server_at(&url, &pipeline("[{ id: w, remote: {} }]")).started());
        wait_for("a second attempt", || (relay.turned_away() > 1).then_some(()));
        relay.mend();
        start.join().unwrap()
    });
    server.send(documents(["a"]));
    let leased = server.claim_one("w");

    relay.cut();
    for reply in
        [server.post("documents", documents(["b"])), server.get("stats"), server.get("/health")]
    {
        assert_eq!(reply.status, 503, "{}", reply.text);
        assert!(!reply.text.contains(url.password().unwrap()));
    }
    relay.mend();

    wait_for("its return", || {
        (server.post("documents", documents(["c"])).status == 200).then_some(())
    });
    for leased in [leased, server.claim_one("w")] {
        assert!(server.answer("w", &leased, json!({ "verdict": "done" })).is_null());
    }
    assert_eq!(server.settled(), [2, 0, 0]);
    assert_eq!(server.output(), [json!({ "id": "a" }), json!({ "id": "c" })]);
    assert!(!server.log().contains(url.password().unwrap()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_used_and_verified_as_the_url_says() {
    const ENCRYPTED: &str = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE datname = current_database() AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()";
    let database = Database::new();
    let [right, wrong] = ["ca.pem", "other-ca.pem"]
        .map(|name| format!("sslrootcert={}", database.certificate(name).display()));
    let server = |host, query: &str| {
        let mut url = database.url.clone();
        url.set_host(Some(host)).unwrap();
        url.set_query(Some(query).filter(|it| !it.is_empty()));
        server_at(&url, &pipeline("[]"))
    };
    for (query, encrypted) in [
        (&*format!("sslmode=verify-full&{right}"), "t"),
        ("", "f"),
        ("sslmode=require", "t"),
        ("sslmode=disable", "f"),
        ("sslmode=prefer", "t"),
    ] {
        let mut server = server("127.0.0.1", query).started();
        server.send(documents(["a"]));
        server.settled();
        assert_eq!(database.ask(ENCRYPTED), encrypted, "{query}");
        assert_eq!(server.terminate(), Some(0));
        wait_for("its connections' end", || database.ask(ENCRYPTED).is_empty().then_some(()));
    }
    for (host, query) in [
        ("127.0.0.1", &*format!("sslmode=verify-full&{wrong}")),
        ("127.0.0.1", &format!("sslmode=require&{wrong}")),
        ("127.0.0.1", "sslmode=verify-full"),
        ("localhost", &format!("sslmode=verify-full&{right}")),
    ] {
        let log = server(host, query).try_start().expect_err(query);
        assert!(log.contains("certificate"), "{query}: {log}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_password_may_come_from_the_environment_and_is_never_printed() {
    let database = Database::new();
    let (url, password) = (&database.url, database.url.password().unwrap());
    let mut bare = url.clone();
    bare.set_password(None).unwrap();
    for mut server in [
        server_at(&bare, &pipeline("[]")).with_variable("PGPASSWORD", password).started(),
        database.server(&pipeline("[]")).started(),
    ] {
        let paths =
            ["stats", "/metrics", "/pipeline-admin/api/ping", "/pipeline-admin/api/pipeline"];
        let served = paths.map(|path| server.get(path).text).concat();
        assert_eq!(server.terminate(), Some(0));
        assert!(!(served + &server.log() + &server.read("stdout")).contains(password));
    }

    let mut client = Server::start(&pipeline("[]"));
    client.terminate();
    for faulty in [
        url.as_str().replace(password, &format!("{password}x")),
        url.as_str().replace(password, &format!("x/{password}")),
        url.as_str().replace(&database.address(), "127.0.0.1:port"),
        url.as_str().replace("postgres://", "postgress://"),
        format!("{url}_missing"),
        format!("{url}?sslmode=perhaps"),
        format!("{url}?sslmode=verify-full&sslrootcert=missing.pem"),
        format!("{bare}_missing?password={password}"),
    ] {
        let mut server =
            Server::prepare(&pipeline("[]")).with_arguments(&format!("--data {faulty}"));
        let served = server.try_start().expect_err(&faulty);
        let moved = client.run(&format!("move-store weirline-data {faulty}"));
        assert!(!moved.status.success(), "{faulty}");
        let said = served + &String::from_utf8_lossy(&[moved.stdout, moved.stderr].concat());
        assert!(!said.contains(password), "{said}");
    }
}
