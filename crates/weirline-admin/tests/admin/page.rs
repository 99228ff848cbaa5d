use weirline_admin::Admin;

use crate::support::*;

#[test]
fn the_page_finds_its_assets_with_and_without_a_slash() {
    let responder = local(Admin::new());
    for (path, base) in [("", "\"pipeline-admin/assets/"), ("/", "\"assets/")] {
        let page = String::from_utf8(get(&responder, path, &[]).body).unwrap();
        assert!(page.contains(base) && !page.contains("{base}"), "{page}");
    }
}

#[test]
fn every_asset_has_its_type_its_tag_and_the_policy() {
    let responder = local(Admin::new());
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let (path, media_type) = match name.rsplit_once('.').unwrap().1 {
            "html" => ("/".to_owned(), "text/html"),
            "js" => (format!("/assets/{name}"), "text/javascript"),
            "css" => (format!("/assets/{name}"), "text/css"),
            _ => (format!("/assets/{name}"), "image/svg+xml"),
        };
        let response = get(&responder, &path, &[]);
        assert_eq!(response.status, 200, "{name}; after adding a file, touch src/assets.rs");
        assert!(header(&response, "content-type").starts_with(media_type), "{name}");
        assert!(header(&response, "content-security-policy").starts_with("default-src 'none';"));
        let others = ["cache-control", "x-content-type-options", "referrer-policy"];
        assert_eq!(others.map(|it| header(&response, it)), ["no-cache", "nosniff", "no-referrer"]);
        let again = get(&responder, &path, &[("if-none-match", header(&response, "etag"))]);
        assert_eq!((again.status, again.body.len()), (304, 0));
        assert_eq!(get(&responder, &path, &[("if-none-match", "\"old\"")]).body, response.body);
    }
}

#[test]
fn other_paths_are_not_found() {
    let responder = local(Admin::new());
    for path in ["s", "//", "/assets/", "/assets/no.js", "/assets/../assets/style.css", "/api"] {
        assert_refused(get(&responder, path, &[]), 404, "no such path");
    }
    for path in ["/api/pipeline/no", "/api/kpi/%ff%", "/api/runs/no", "/api/runs/no/1"] {
        assert_refused(get(&responder, path, &[]), 404, "there is no pipeline");
    }
}
