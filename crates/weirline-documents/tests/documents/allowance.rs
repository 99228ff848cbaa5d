//! What a pipeline that is sent to a server may use there.

use weirline_documents::Allowance;

const OPERATORS: &str = "
stages:
  - id: enrich
    remote: { secret: '${WORKER}' }
  - fetch: { from: link, allow_hosts: [wiki], headers: { X-Key: '${WIKI}' } }
  - map: { from: a, file: /srv/table.csv, key: k }
outputs:
  - opensearch: { url: 'https://search', index: a, password: '${PASS}', ca: /srv/ca.pem }
  - /srv/out.jsonl
";

fn refusal(allowance: &Allowance, text: &str) -> Option<String> {
    allowance.vet(text, "new.yaml", OPERATORS).err().map(|error| error.to_string())
}

#[test]
fn an_edited_file_keeps_the_variables_and_paths_of_the_operators() {
    let edited = OPERATORS
        .replace("index: a", "index: b")
        .replace("stages:", "inputs: ['/${ANY}']\nstages:\n  - trim: { from: a }")
        .replace("- /srv/out.jsonl", "- jsonl: { path: /srv/x/../out.jsonl }\n  - '-'");
    assert_eq!(refusal(&Allowance::default(), &edited), None);
}

#[test]
fn a_variable_cannot_be_moved_into_a_document_or_sent_elsewhere() {
    for (old, new, name) in [
        ("stages:", "stages:\n  - set: { a: '${PASS}' }", "PASS"),
        ("https://search", "https://other", "PASS"),
        ("opensearch:", "elasticsearch:", "PASS"),
        ("password:", "username:", "PASS"),
        (", ca: /srv/ca.pem", "", "PASS"),
        ("'${PASS}'", "'${PASS:-a}'", "PASS"),
        ("url: 'https://search'", "<<: { url: 'https://search' }, '${OPEN:-url}': b", "PASS"),
        ("[wiki]", "[wiki, other]", "WIKI"),
        ("from: link", "from: other", "WIKI"),
        ("id: enrich", "id: other", "WORKER"),
        ("secret: '${WORKER}' }", "secret: &s '${WORKER}' }\n  - set: { a: *s }", "WORKER"),
        ("stages:", "tests: [{ '${PASS}': 1, guess: 2 }]\nstages:", "PASS"),
        ("index: a", "index: a, <<: { index: '${UNSEEN}' }", "UNSEEN"),
        ("index: a", r#"index: "\x24{SPELT}""#, "SPELT"),
    ] {
        let allowance = Allowance { variables: vec!["OPEN".into()], ..Allowance::default() };
        let refusal = refusal(&allowance, &OPERATORS.replace(old, new)).expect(new);
        assert!(refusal.contains(&format!("`--allow-env {name}`")), "{refusal}");
    }
}

#[test]
fn a_refusal_has_its_place_and_does_not_tell_whether_the_variable_is_set() {
    let text = |value: &str| format!("stages:\n  - set: {{ a: '{value}' }}");
    let refused = |value| refusal(&Allowance::default(), &text(value));
    for (set, unset) in [("${PATH}", "${HTAP}"), ("${PATH:-a}", "${HTAP:-a}")] {
        assert_eq!(refused(set).unwrap().replace("PATH", "HTAP"), refused(unset).unwrap());
        assert!(refused(set).unwrap().starts_with("new.yaml:2:15: "));
    }
    assert_eq!(refused("$${PATH}"), None);
    let allowance = Allowance { variables: vec!["PATH".into()], ..Allowance::default() };
    assert_eq!(refusal(&allowance, &text("${PATH}")), None);
}

#[test]
fn every_way_to_name_a_path_needs_its_folder_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let allowance = Allowance {
        variables: vec!["UNSET".into()],
        folders: vec![folder.path().into()],
        ..Allowance::default()
    };
    for text in [
        "outputs: ['@']",
        "outputs: [jsonl: { path: '@' }]",
        "outputs: [jsonl: ['@']]",
        "outputs: [{ tsv: { path: '@' }, when: { exists: a } }]",
        "outputs: [elasticsearch: { mapping: '@' }]",
        "outputs: [http: { ca: '@' }]",
        "outputs: [csv: { path: '${UNSET:-@}' }]",
        "outputs: [csv: { '${UNSET:-path}': '@' }]",
        "tests: &a { path: '@' }\noutputs: [csv: { <<: *a }]",
        "stages: [map: { file: '@' }]",
        "stages: [attach: { folder: '@' }]",
    ] {
        let inside = folder.path().join("new/a");
        assert_eq!(refusal(&allowance, &text.replace('@', inside.to_str().unwrap())), None);
        let refusal = refusal(&allowance, &text.replace('@', "/srv/other")).expect(text);
        assert!(refusal.contains("`--allow-dir`"), "{refusal}");
    }
    for other_purpose in ["outputs: [/srv/table.csv]", "stages: [map: { file: /srv/ca.pem }]"] {
        assert!(refusal(&allowance, other_purpose).is_some(), "{other_purpose}");
    }
}

#[cfg(unix)]
#[test]
fn links_and_dots_lead_neither_out_of_a_folder_nor_into_the_servers_own_files() {
    let root = tempfile::tempdir().unwrap();
    let open = root.path().join("open");
    std::fs::create_dir_all(open.join("sub/data")).unwrap();
    for (link, target) in
        [("up", ".."), ("dangling", "../new"), ("loop", "loop"), ("in", "sub"), ("d", "sub/data")]
    {
        std::os::unix::fs::symlink(target, open.join(link)).unwrap();
    }
    let forbidden = vec![open.join("in/data"), open.join("news.yaml")];
    let allowance = Allowance { folders: vec![open.clone()], forbidden, ..Allowance::default() };
    let is_allowed = |text: &str, path| {
        refusal(&allowance, &text.replace('@', open.join(path).to_str().unwrap())).is_none()
    };
    for path in ["a", "in/a", "up/open/a", "d/../a", "sub/data2"] {
        assert!(is_allowed("outputs: ['@']", path), "{path}");
    }
    for path in
        ["../a", "../open2", "up/a", "no/../up/a", "dangling", "loop", "d/store", "news.yaml"]
    {
        assert!(!is_allowed("outputs: ['@']", path), "{path}");
    }
    let attach = "stages: [attach: { folder: '@' }]";
    assert_eq!([".", "in", "files"].map(|path| is_allowed(attach, path)), [false, false, true]);
}
