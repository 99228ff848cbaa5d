//! Hiding the logins in a pipeline file's text, and putting them back.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weirline_documents::{Allowance, hide_logins, restore_logins};

/// Items of `outputs`. What lies between `«` and `»` is to be hidden.
const ITEMS: [&str; 32] = [
    "solr: { url: a, password: «plum», username: me }",
    "solr:\n      Password: «plum, kettle»   # ours\n      url: b",
    "solr: { url: c, token: '«it''s å»', API_KEY: \"«a\\\"b\\\\»\" }",
    "solr:\n      url: d\n      password: | # note\n        «plum»\n\n          «# kettle»\n      user: me",
    "solr:\n      url: e\n      password: >-\n        «plum»\n        «kettle»",
    "solr:\n      url: f\n      password: \"«plum\\»\n        «kettle»\"",
    "solr:\n      url: g\n      password: «plum»\n        «kettle»",
    "solr: { url: h, user: &login «plum», password: *login }",
    "solr: { url: i, password: '${PASS}', token: '${A:-«plum»}' }",
    "solr: { url: 'https://me:«pl/u@m»@host:8983/solr/a' }",
    "solr: { url: 'https://${USER:-me}:${PASS}@host/solr' }",
    "solr: { url: 'https://host/solr?a=1&access_token=«plum»&sig=«kettle»&b=2' }",
    "solr: { url: '${URL:-http://me:«plum»@host}', collection: '${MY_SECRET:-«kettle»}' }",
    "http: { url: 'https://hooks.example/«services/plum?a=b»' }",
    "http: { url: '${BASE}/«plum»' }",
    "http:\n      url: ${HOOK}\n      headers:\n        Accept: text/plain\n        X-Key: «plum»",
    "http: { url: j, headers: { Authorization: 'Bearer ${TOKEN}', Cookie: «a=plum» } }",
    "own: { db: { clientSecret: «1234», credentials: [«plum», { a: «kettle» }], max_tokens: 5 } }",
    "own: { jdbc: 'jdbc:x://db;user=me;password=«plum»', password: , token: '', secret: true }",
    "own: { body: '{\"password\": \"«plum»\"}', other: \"{\\\"token\\\": \\\"«kettle»\\\"}\" }",
    "k  # password: «plum»",
    "l\n  # - solr: { url: 'http://me:«plum»@host', token: «kettle», user: me }",
    "m\n  # - http:\n  #     url: https://host/«plum»\n  #     headers:\n  #       X-Key: «kettle»",
    "n\n  # password: |\n  #   «plum»\n  # user: me",
    "o  # The token is needed here, see https://example.org/docs",
    "own: { text: 'a # b', script: \"let token = 1;\" }",
    "script:\n      source: |\n        let password = \"«pl\\\"um»\";\n        doc.u = \"http://me:«kettle»@host\";",
    r##"script: { source: 'const API_KEY=`«plum»`; doc["token"] = #"«a"b»"#; #{ pwd: "«c»" }' }"##,
    r#"script: { source: "let secret = \"«pl\\\"um»\"; let a = \"b\"; doc.token ?? \"«c»\"" }"#,
    r#"script: { source: 'print("no token: " + a); let pass = "«plum»"; let token = ""; "b"' }"#,
    r#"script: { source: 'let token = "${TOKEN}"; if doc.token == "the" { doc.tokens = "a" }' }"#,
    "p\n  # let password = \"«plum»\";",
];

/// The file, and what is to be shown of it.
fn marked(text: &str) -> (String, String) {
    let parts = text.split(['«', '»']).enumerate();
    let hidden = parts.map(|(at, part)| if at % 2 == 1 { "(hidden)" } else { part });
    (text.replace(['«', '»'], ""), hidden.collect())
}

fn outputs(items: &[&str]) -> String {
    items.iter().fold("outputs:\n".to_owned(), |text, item| format!("{text}  - {item}\n"))
}

fn restored(edited: &str, earlier: &str) -> Result<String, String> {
    restore_logins(edited, earlier, "new.yaml").map_err(|error| error.to_string())
}

#[test]
fn logins_are_hidden_and_all_other_bytes_stay() {
    for item in ITEMS {
        let (text, hidden) = marked(&outputs(&[item]));
        assert_eq!(hide_logins(&text), hidden);
        let vetted = Allowance::default().vet(&hidden, "a", &hidden);
        assert!(!vetted.is_err_and(|it| it.to_string().contains("YAML")), "{hidden}");
    }
}

#[test]
fn logins_are_hidden_in_text_that_is_not_yaml() {
    let (text, hidden) = marked(
        "outputs: [\n\t- solr: { token: «'a, b'», url: 'http://me:«plum»@host'\n  password «plum»\n  \
         secret: |\n    «kettle»\n  headers:\n    X-Key: «plum»\n  api_key: ${KEY}\n",
    );
    assert_eq!(hide_logins(&text), hidden);
}

#[test]
fn a_login_comes_back_only_to_its_old_use() {
    let earlier = "stages: []\noutputs:\n  - solr: { url: 'http://a', password: plum }\n";
    let hidden = hide_logins(earlier);
    for (old, new) in [
        ("http://a", "http://b"),
        ("password", "token"),
        ("solr", "http"),
        ("[]", "[set: { a: (hidden) }]"),
        ("(hidden) }", "x(hidden) }"),
        ("(hidden) }", "&a (hidden), collection: *a }"),
    ] {
        let error = restored(&hidden.replace(old, new), earlier).unwrap_err();
        assert!(error.contains("type the password again") && !error.contains("plum"), "{error}");
    }
    let moved = restored(&hidden.replace("//a", "//b"), earlier).unwrap_err();
    assert!(moved.starts_with("new.yaml:3:40: "), "{moved}");
    let typed = earlier.replace("plum", "kettle");
    assert_eq!(restored(&typed, earlier), Ok(typed));
}

#[test]
fn a_login_does_not_come_back_to_a_script_that_was_changed() {
    let earlier = "stages:\n  - script:\n      source: |\n        let token = \"plum\";\n";
    let edited = hide_logins(earlier) + "        doc.a = token;\n";
    assert!(restored(&edited, earlier).unwrap_err().contains("type the password again"));
}

#[test]
fn a_login_keeps_its_value_when_the_file_is_laid_out_anew() {
    let earlier = "outputs:\n  - solr:\n      password: a, b's\n";
    for marker in ["(hidden)", "'(hidden)'"] {
        let edited = format!("outputs: [solr: {{ password: {marker} }}]");
        assert_eq!(
            restored(&edited, earlier).unwrap(),
            "outputs: [solr: { password: \"a, b's\" }]"
        );
    }
}

#[test]
fn two_webhooks_on_one_host_are_never_mixed_up() {
    let [a, b] = ["http: { url: 'http://h/«a»' }", "http: { url: 'http://h/«b»', format: jsonl }"];
    let earlier = marked(&outputs(&[a, b])).0;
    for items in [&[b, a][..], &[b]] {
        let (whole, hidden) = marked(&outputs(items));
        assert_eq!(restored(&hidden, &earlier), Ok(whole));
    }
    let unclear = marked(&outputs(&[&b.replace("jsonl", "json")])).1;
    assert!(restored(&unclear, &earlier).unwrap_err().contains("type the password again"));
}

#[test]
fn a_comment_stays_hidden_once_nothing_shows_that_it_is_a_login() {
    let earlier = "# headers:\n#   X-Key: plum\nstages: []\n";
    let edited = hide_logins(earlier).replace("# headers:\n", "");
    assert_eq!(restored(&edited, earlier), Ok(edited));
}

#[test]
fn an_error_shows_no_header_and_no_path_of_a_webhook() {
    let text = "outputs:\n  - http: { url: 'http://h/plum', headers: { X: plum }, wrong: 1 }";
    let error = crate::try_load(text).unwrap_err().to_string();
    assert!(error.contains("h/****") && !error.contains("plum"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_hidden_is_restored_also_after_an_edit(
        items in prop::collection::vec(prop::sample::select(&ITEMS[..]), 1..8),
        line_break in prop::sample::select(&["\n", "\r\n"][..]),
        start in prop::sample::select(&["", "\u{FEFF}", "# å\n"][..]),
    ) {
        let (text, hidden) = marked(&(start.to_owned() + &outputs(&items)).replace('\n', line_break));
        prop_assert_eq!(&hide_logins(&text), &hidden);
        prop_assert_eq!(restored(&hidden, &text), Ok(text.clone()));
        let edit = |text: &str| text.replacen("outputs:", "name: new\noutputs:", 1);
        prop_assert_eq!(restored(&edit(&hidden), &text), Ok(edit(&text)));
    }

    #[test]
    fn damaged_text_keeps_its_lines_and_is_restored(
        items in prop::collection::vec(prop::sample::select(&ITEMS[..]), 1..4),
        damage in prop::collection::vec((any::<prop::sample::Index>(), "[ \n\r\t'\"#:{}$&*|å]?"), 1..4),
    ) {
        let mut text = Vec::from_iter(marked(&outputs(&items)).0.chars().map(String::from));
        for (at, with) in damage {
            *at.get_mut(&mut text) = with;
        }
        let text = text.concat();
        let hidden = hide_logins(&text);
        prop_assert_eq!(hidden.lines().count(), text.lines().count());
        prop_assert_eq!(restored(&hidden, &text), Ok(text.clone()));
        let edited = restored(&format!("# new\n{hidden}"), &text);
        prop_assert!(edited.is_err() || edited.is_ok_and(|it| it.starts_with("# new\n")));
    }
}
