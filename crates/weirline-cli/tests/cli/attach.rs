//! The `attach` stage.

use std::fs;

use serde_json::json;

use crate::support::Folder;

fn folder(parameters: &str) -> Folder {
    let attach = format!("attach: {{ from: f, folder: files, {parameters} }}");
    let folder = Folder::new(&format!("stages: [{attach}, extract: {{ metadata: m }}]"));
    fs::create_dir_all(folder.path("files/sub")).unwrap();
    folder.with("files/a.txt", "one").with("files/sub/b.txt", "two").with("outside.txt", "hidden")
}

#[test]
fn a_list_of_names_gives_all_their_texts() {
    let folder = folder("").with("in.jsonl", r#"{"f":["sub/../a.txt","","sub/b.txt"]}"#);
    folder.run("run p.yaml in.jsonl --output out.jsonl").exits(0);
    let document = &folder.json_lines("out.jsonl")[0];
    assert_eq!(document["text"], "one\n\ntwo");
    assert_eq!(document["m"].as_array().unwrap().len(), 2);
}

#[cfg(unix)]
#[test]
fn only_plain_files_under_the_folder_are_read() {
    use std::os::unix::fs::symlink;

    let folder = folder("max_size_mib: 1").with("files/big", vec![b'x'; (1 << 20) + 1]);
    symlink("../outside.txt", folder.path("files/link")).unwrap();
    symlink(folder.path(""), folder.path("files/up")).unwrap();
    let absolute = folder.path("outside.txt");
    let cases = [
        ("../outside.txt", "outside `folder`"),
        ("sub/../../outside.txt", "outside `folder`"),
        (absolute.to_str().unwrap(), "outside `folder`"),
        ("link", "outside `folder`"),
        ("up/outside.txt", "outside `folder`"),
        ("sub", "not a plain file"),
        ("none.txt", "no such file"),
        ("big", "`max_size_mib`"),
    ];
    let lines: String =
        cases.iter().map(|(name, _)| format!("{}\n", json!({ "f": name }))).collect();
    let folder = folder.with("in.jsonl", lines);
    assert_eq!(folder.run("run p.yaml in.jsonl --rejects r.jsonl").exits(3).stdout, "");
    let rejects = folder.read("r.jsonl");
    assert_eq!(rejects.lines().count(), cases.len());
    for (reject, (_, cause)) in rejects.lines().zip(cases) {
        assert!(reject.contains(cause), "{reject}");
    }
}

#[test]
fn a_missing_folder_is_found_before_the_run() {
    let folder = Folder::new("stages: [attach: { from: f, folder: none }]");
    folder.run("check p.yaml").exits(1).says("the folder cannot be opened");
}

#[test]
fn a_path_into_a_list_of_objects_fails_and_is_not_taken_for_missing() {
    for stage in ["attach: { from: a.b, folder: . }", "html: { from: a.b }"] {
        let folder = Folder::new(&format!("stages: [{stage}]"))
            .with("in.jsonl", r#"{"a":[{"b":"p.yaml"}]}"#);
        folder.run("run p.yaml in.jsonl").exits(3).says("list");
    }
}
