use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use axum::Router;
use weirline_admin::Admin;

use crate::support::*;

#[test]
fn serve_needs_no_runtime_and_frees_its_port() {
    let server = Admin::new().with(&pipeline("a")).serve("127.0.0.1:0").unwrap();
    let address = server.address();
    assert_eq!(server.url(), format!("http://{address}/pipeline-admin"));
    assert!(over_http(address, "GET /pipeline-admin/api/pipeline/a").contains(r#"{"id":"a""#));
    assert!(over_http(address, "GET /").contains("location: pipeline-admin\r\n"));
    let posted = over_http(address, "POST /pipeline-admin/api/ping");
    assert!(posted.starts_with("HTTP/1.1 405") && posted.contains(r#"{"error":"#), "{posted}");
    let taken = Admin::new().serve(address).unwrap_err().to_string();
    assert!(taken.contains("cannot serve the admin page"), "{taken}");
    drop(server);
    TcpListener::bind(address).unwrap();
}

#[test]
fn a_stalled_client_is_dropped() {
    let server = Admin::new().serve("127.0.0.1:0").unwrap();
    let stalled = ["", "GET /pipeline-admin HT"].map(|start| {
        let mut stream = TcpStream::connect(server.address()).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    });
    assert!(over_http(server.address(), "GET /pipeline-admin").starts_with("HTTP/1.1 200"));
    for mut stream in stalled {
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.read_to_end(&mut Vec::new()).expect("the server hangs up");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_router_nests_under_a_prefix() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let routes = Admin::new().with(&pipeline("a/b")).router(address).unwrap();
    tokio::spawn(axum::serve(listener, Router::new().nest("/ops/{team}", routes)).into_future());
    for path in ["", "/", "/assets/style.css", "/api/kpi/a%2Fb?fresh=1"] {
        let reply = over_http(address, &format!("GET /ops/search/pipeline-admin{path}"));
        assert!(reply.starts_with("HTTP/1.1 200"), "{path}: {reply}");
    }
}
