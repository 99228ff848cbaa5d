//! A database or a URL that is set up wrongly stops the server at its start, with the remedy.

use super::database::{Database, server_at, unique_name};
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_cannot_hold_all_text_is_refused() {
    let (database, name) = (Database::new(), unique_name());
    database.ask(&format!("CREATE DATABASE {name} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"));
    let mut url = database.url.clone();
    url.set_path(&name);
    let started = server_at(&url, &pipeline("[]")).try_start();
    database.ask(&format!("DROP DATABASE {name} WITH (FORCE)"));
    assert!(
        started.unwrap_err().contains("in LATIN1, which cannot hold all text; make one in UTF8")
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_login_that_will_not_do_says_what_it_lacks() {
    let (database, user) = (Database::new(), unique_name());
    database.ask(&format!("CREATE USER {user} PASSWORD 'secret'"));
    let place = format!("{}{}", database.address(), database.url.path());
    let refusal = |login: &str| {
        let data = format!("--data postgres://{user}{login}@{place}");
        Server::prepare(&pipeline("[]")).with_arguments(&data).try_start().unwrap_err()
    };
    assert!(refusal("").contains("set PGPASSWORD"));
    assert!(refusal(":se@cret").contains("as %40"));
    assert!(refusal(":secret").contains("have CREATE on the database"));
    database.ask("CREATE SCHEMA weirline");
    assert!(refusal(":secret").contains("must own the schema `weirline`"));
    database.ask(&format!("DROP USER {user}"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_environment_may_ask_for_a_verified_connection() {
    let database = Database::new();
    let server = || database.server(&pipeline("[]")).with_variable("PGSSLMODE", "verify-full");
    assert!(server().try_start().unwrap_err().contains("certificate"));
    let authority = database.certificate("ca.pem");
    server().with_variable("PGSSLROOTCERT", authority.to_str().unwrap()).started();
}
