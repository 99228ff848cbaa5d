use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use weirline_documents::{Document, Fate};

use crate::service::Service;
use crate::{SECRET, load, run, try_load};

fn typed(content_type: &'static str, body: &'static [u8]) -> Service {
    Service::start(
        move |_, _| async move { ([("content-type", content_type)], body).into_response() },
    )
}

fn page(service: &Service) -> String {
    format!(r#"{{"u":"http://{}/a/page.html?key=hidden"}}"#, service.host)
}

fn listed(service: &Service, more: &str) -> String {
    run(
        &format!(
            "{{fetch: {{from: u, to: u, allow_hosts: ['{}']{more}}}, retry: {{times: 2, backoff: 1ms}}}}",
            service.host
        ),
        &page(service),
    )
}

#[test]
fn fields_stay_data_in_the_url_and_the_body_and_json_keeps_its_spelling() {
    let service = typed("application/json", b"{\n\"n\": 19.90}");
    let stage = format!(
        r#"fetch: {{url: 'http://{}/x/{{{{k}}}}', body: '{{"t": {{{{k}}}}}}', to: r}}"#,
        service.host
    );
    let line = run(&stage, r#"{"k":"a/\"b?"}"#);
    assert_eq!(line.replace(' ', ""), r#"{"k":"a/\"b?","r":{"n":19.90}}"#);
    assert_eq!(service.requests(), [r#"POST /x/a%2F%22b%3F {"t": "a/\"b?"}"#]);
}

#[test]
fn text_follows_its_charset_and_is_never_garbled() {
    assert_eq!(listed(&typed("text/plain; charset=ISO-8859-1", b"caf\xe9"), ""), r#"{"u":"café"}"#);
    assert!(listed(&typed("text/plain", b"caf\xe9"), "").contains("is not UTF-8 text"));
    assert!(listed(&typed("application/json", b"<html>"), "").contains("try `reply: text`"));
    assert!(listed(&typed("text/plain", b"12345"), ", max_bytes: 4").contains("has over 4 bytes"));
}

#[test]
fn a_reply_is_attached_unless_it_has_a_field() {
    let service = typed("text/html", b"<p>Hi");
    let file = load(&format!("stages: [fetch: {{from: u, allow_hosts: ['{}']}}]", service.host));
    let fate = file.pipeline().process(Document::parse(page(&service).as_bytes()).unwrap());
    let Fate::Kept(document) = fate else { panic!("{fate:?}") };
    let attached = document.with_view(|view| view.attachments()[0].clone());
    assert_eq!((&*attached.name(), attached.media_type()), ("page.html", Some("text/html")));
    assert_eq!(*attached.read(100).unwrap(), *b"<p>Hi");
}

#[test]
fn only_what_may_pass_is_retried() {
    let flaky = Service::start(|_, before| async move {
        if before < 2 {
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        } else {
            "up".into_response()
        }
    });
    assert_eq!(listed(&flaky, ""), r#"{"u":"up"}"#);
    let gone = Service::start(|_, _| async { StatusCode::NOT_FOUND.into_response() });
    assert_eq!(
        listed(&gone, ""),
        format!("rejected by fetch: http://{}/a/page.html answered 404 Not Found", gone.host)
    );
    assert_eq!(gone.requests().len(), 1);
}

#[test]
fn a_service_that_hangs_costs_only_its_timeout() {
    let service = Service::start(|_, _| std::future::pending());
    let stage =
        format!("{{fetch: {{url: 'http://{}/', to: r}}, timeout: 20ms, retry: 0}}", service.host);
    assert!(run(&stage, "{}").contains("timed out"));
}

#[test]
fn a_document_cannot_lead_to_this_machine() {
    let inside = typed("text/plain", b"private");
    assert!(run("fetch: {from: u, to: r}", &page(&inside)).contains("list it in `allow_hosts`"));
    let port = inside.host.rsplit(':').next().unwrap();
    let by_field =
        run("fetch: {url: 'http://127.0.0.1:{{p}}/', to: r}", &format!(r#"{{"p":{port}}}"#));
    assert!(by_field.contains("list it in `allow_hosts`"), "{by_field}");

    let target = format!("http://{}/", inside.host);
    let outside = Service::start(move |_, _| {
        std::future::ready(Redirect::temporary(&target).into_response())
    });
    assert!(listed(&outside, "").contains("list it in `allow_hosts`"));
    assert!(inside.requests().is_empty());
    assert!(
        run("fetch: {from: u}", r#"{"u":"file:///etc/hostname"}"#)
            .contains("`file:` URL cannot be fetched")
    );
}

#[test]
fn secret_headers_need_a_listed_host_and_never_show() {
    let headers = "headers: {Authorization: 'Bearer ${TOKEN}'}";
    let error =
        try_load(&format!("stages: [fetch: {{from: u, {headers}}}]")).unwrap_err().to_string();
    assert!(error.contains("add `allow_hosts`"), "{error}");
    let service = Service::start(|_, _| async { StatusCode::UNAUTHORIZED.into_response() });
    assert!(!listed(&service, &format!(", {headers}")).contains(SECRET));
    assert_eq!(service.requests(), [format!("GET /a/page.html?key=hidden Bearer {SECRET}")]);
}

#[test]
fn children_are_fetched_many_at_a_time_and_keep_their_order() {
    // Nobody gets an answer until eight are waiting.
    let eight = Arc::new(tokio::sync::Barrier::new(8));
    let service = Service::start(move |path, _| {
        let eight = eight.clone();
        async move { (eight.wait().await, path).1.into_response() }
    });
    let stages = format!(
        "split: {{from: n}}, fetch: {{url: 'http://{}/{{{{n}}}}', to: n, concurrency: 8}}, remove: {{fields: [id, parent_id]}}",
        service.host
    );
    let lines = run(&stages, &serde_json::json!({"n": Vec::from_iter(0..16)}).to_string());
    assert_eq!(
        Vec::from_iter(lines.lines()),
        Vec::from_iter((0..16).map(|n| format!(r#"{{"n":"/{n}"}}"#)))
    );
}

#[test]
fn fields_stay_data_in_a_body_of_xml_or_a_form() {
    for (kind, body, line, sent) in [
        ("text/xml", "<t>{{k}}</t>", r#"{"k":"</t>&"}"#, "<t>&#60;/t&#62;&#38;</t>"),
        ("application/x-www-form-urlencoded", "t={{k}}", r#"{"k":".."}"#, "t=.."),
    ] {
        let service = typed("text/plain", b"");
        let request = format!("body: '{body}', headers: {{Content-Type: {kind}}}");
        run(&format!("fetch: {{url: 'http://{}/x', {request}}}", service.host), line);
        assert_eq!(service.requests(), [format!("POST /x {sent}")]);
    }
}
