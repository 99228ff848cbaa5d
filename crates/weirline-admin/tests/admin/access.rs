use weirline_admin::Admin;

use crate::support::*;

#[test]
fn an_open_address_needs_a_long_token() {
    let open = "0.0.0.0:0".parse().unwrap();
    for error in [Admin::new().router::<()>(open).err(), Admin::new().serve(open).err()] {
        assert!(error.unwrap().to_string().contains("needs a token"));
    }
    let short = Admin::new().token(&TOKEN[1..]).responder(open).unwrap_err();
    assert!(short.to_string().contains("at least 16"), "{short}");
    assert!(Admin::new().token(TOKEN).responder(open).is_ok());
}

#[test]
fn a_token_guards_the_api_but_not_ping_or_the_page() {
    let responder = local(Admin::new().with(&pipeline("a")).token(TOKEN));
    let right = format!("Bearer {TOKEN}");
    for path in ["/api/pipeline", "/api/pipeline/a", "/api/kpi", "/api/kpi/a", "/api/runs/a"] {
        assert_refused(get(&responder, path, &[]), 401, "missing or wrong");
        for wrong in [TOKEN, &right[..20], &format!("{right}0"), &format!("Basic {TOKEN}")] {
            assert_refused(get(&responder, path, &[("authorization", wrong)]), 401, "wrong");
        }
        let proxied = [("authorization", &*right), ("host", "a.test"), ("x-real-ip", "192.0.2.1")];
        assert_eq!(get(&responder, path, &proxied).status, 200);
        let foreign = [("authorization", &*right), ("sec-fetch-site", "cross-site")];
        assert_refused(get(&responder, path, &foreign), 403, "another site");
    }
    let ping = api(&responder, "ping");
    assert_eq!((&ping["needs_token"], &ping["is_server"]), (&true.into(), &false.into()));
    assert_eq!(get(&responder, "", &[]).status, 200);
}

#[test]
fn without_a_token_other_sites_and_proxies_get_only_the_page() {
    let responder = local(Admin::new());
    for (header, why) in [
        (("host", "a.test"), "loopback"),
        (("origin", "http://a.test"), "another site"),
        (("sec-fetch-site", "same-site"), "another site"),
        (("forwarded", "for=192.0.2.1"), "proxy"),
        (("x-forwarded-for", "192.0.2.1"), "proxy"),
        (("x-real-ip", ""), "proxy"),
    ] {
        for path in ["/api/ping", "/api/pipeline"] {
            assert_refused(get(&responder, path, &[header]), 403, why);
        }
        for path in ["", "/assets/style.css"] {
            assert_eq!(get(&responder, path, &[header]).status, 200);
        }
    }
    let own = [("host", "localhost:7341"), ("origin", "http://localhost:7341")];
    assert_eq!(get(&responder, "/api/pipeline", &own).status, 200);
}
