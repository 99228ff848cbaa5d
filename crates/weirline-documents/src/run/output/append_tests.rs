use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use super::Appender;
use crate::run::OutputSpec;

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    (folder, path)
}

fn spec(json: serde_json::Value) -> OutputSpec {
    serde_json::from_value(json).unwrap()
}

fn lines(path: &Path) -> OutputSpec {
    spec(json!({"jsonl": {"path": path}}))
}

fn rows(path: &Path) -> OutputSpec {
    spec(json!({"csv": {"path": path, "columns": ["id", "text"]}}))
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn add(path: &Path, bytes: &str) {
    fs::File::options().append(true).open(path).unwrap().write_all(bytes.as_bytes()).unwrap();
}

#[test]
fn what_cannot_be_appended_to_is_refused_with_what_to_try() {
    let refusal = |json| Appender::check(&spec(json)).unwrap_err();
    assert!(refusal(json!("out.jsonl.gz")).contains("write a plain file"));
    assert!(refusal(json!("out.jsonl.zst")).contains("write a plain file"));
    assert!(refusal(json!("out.tsv")).contains("columns: ["));
    let (_folder, path) = scratch();
    assert_eq!((Appender::check(&rows(&path)), path.exists()), (Ok(()), false));
}

#[test]
fn a_line_torn_at_any_byte_is_cut_off_and_a_whole_one_gets_its_break() {
    let (_folder, path) = scratch();
    let line = r#"{"a":[-1.5e+3,true,false,null],"å":"e\u00e5\"\\-","c":{}}"#;
    for (length, zeros) in (0..=line.len()).flat_map(|length| [(length, 0), (length, 5000)]) {
        let torn = [b"{}\n", &line.as_bytes()[..length], &vec![0; zeros]].concat();
        fs::write(&path, torn).unwrap();
        Appender::open(&lines(&path)).unwrap().append(b"{\"n\":1}\n").unwrap();
        let kept = if length == line.len() { format!("{line}\n") } else { String::new() };
        assert_eq!(text(&path), format!("{{}}\n{kept}{{\"n\":1}}\n"), "cut at {length}");
    }
}

#[test]
fn a_row_torn_at_any_byte_is_cut_off_even_after_a_quoted_line_break() {
    let (_folder, path) = scratch();
    let documents = br#"{"id":1,"text":"a\n2,\"b\"\n"}
{"id":2,"text":"c"}
"#;
    Appender::open(&rows(&path)).unwrap().append(documents).unwrap();
    let (header, first, whole) = ("id,text\n", "1,\"a\n2,\"\"b\"\"\n\"\n", text(&path));
    assert_eq!(whole, format!("{header}{first}2,c\n"));
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        Appender::open(&rows(&path)).unwrap().append(b"{\"id\":3}\n").unwrap();
        let kept = if length >= header.len() + first.len() { first } else { "" };
        assert_eq!(text(&path), format!("{header}{kept}3,\n"), "cut at {length}");
    }
}

#[test]
fn content_that_cannot_be_ours_is_refused_and_kept() {
    let (_folder, path) = scratch();
    let cases = [
        (lines(&path), "Dear diary"),
        (lines(&path), "{\n  \"a\": 1\n}"),
        (lines(&path), "{a: 1"),
        (rows(&path), "id,title\n1,a\n"),
        (rows(&path), "id,text\n1,a,b,c"),
        (rows(&path), "id,text\n1,5\" disk"),
    ];
    for (spec, content) in cases {
        fs::write(&path, content).unwrap();
        let error = Appender::open(&spec).err().expect(content);
        assert!(error.to_string().contains("move it away"), "{error}");
        assert_eq!(text(&path), content);
    }
}

#[test]
fn a_line_that_another_writer_left_torn_is_cut_off_before_the_next_append() {
    type Spec = fn(&Path) -> OutputSpec;
    let cases: [(Spec, _, _); 2] =
        [(lines, "{\"id\":", "{\"id\":1}\n{\"id\":1}\n"), (rows, "2,\"a\n", "id,text\n1,\n1,\n")];
    for (spec, torn, expected) in cases {
        let (_folder, path) = scratch();
        let appender = Appender::open(&spec(&path)).unwrap();
        appender.append(b"{\"id\":1}\n").unwrap();
        add(&path, torn);
        appender.append(b"{\"id\":1}\n").unwrap();
        assert_eq!(text(&path), expected);
    }
}

#[test]
fn several_appenders_share_a_file_and_its_one_header() {
    let (_folder, path) = scratch();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let appender = Appender::open(&rows(&path)).unwrap();
                (0..200).for_each(|_| appender.append(b"{\"id\":1,\"text\":\"a\\nb\"}\n").unwrap());
                appender.sync().unwrap();
            });
        }
    });
    assert_eq!(text(&path), format!("id,text\n{}", "1,\"a\nb\"\n".repeat(800)));
}

#[test]
fn a_file_that_is_moved_removed_or_emptied_is_started_anew() {
    let (folder, path) = scratch();
    let (appender, old) = (Appender::open(&rows(&path)).unwrap(), folder.path().join("old"));
    appender.append(b"{\"id\":1}\n").unwrap();
    let rotations: [&dyn Fn() -> std::io::Result<()>; 3] =
        [&|| fs::rename(&path, &old), &|| fs::remove_file(&path), &|| fs::write(&path, "")];
    for rotate in rotations {
        rotate().unwrap();
        appender.append(b"{\"id\":2}\n").unwrap();
        appender.sync().unwrap();
        assert_eq!(text(&path), "id,text\n2,\n");
    }
    assert_eq!(text(&old), "id,text\n1,\n");
}

/// A limit on the size of files holds for a whole process, so the test starts itself under one.
#[cfg(unix)]
#[test]
fn an_append_that_finds_no_room_leaves_nothing_behind() {
    if let Some(path) = std::env::var_os("LIMITED_FILE") {
        let appender = Appender::open(&lines(path.as_ref())).unwrap();
        appender.append(b"{\"n\":1}\n").unwrap();
        appender.append("{\"n\":2}\n".repeat(1 << 20).as_bytes()).unwrap_err();
        return appender.append(b"{\"n\":3}\n").unwrap();
    }
    let (_folder, path) = scratch();
    let child = std::process::Command::new("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 2048; exec \"$0\" finds_no_room"])
        .arg(std::env::current_exe().unwrap())
        .env("LIMITED_FILE", &path)
        .output();
    assert!(child.unwrap().status.success());
    assert_eq!(text(&path), "{\"n\":1}\n{\"n\":3}\n");
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_refused_without_a_reader_and_written_in_place_with_one() {
    use std::io::Read;

    let (_folder, path) = scratch();
    assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
    let error = Appender::open(&rows(&path)).err().unwrap();
    assert!(error.to_string().contains("start its reader first"), "{error}");

    let mut reader = fs::File::options().read(true).write(true).open(&path).unwrap();
    let appender = Appender::open(&rows(&path)).unwrap();
    (0..2).for_each(|_| appender.append(b"{\"id\":1}\n").unwrap());
    appender.sync().unwrap();
    let mut read = [0; 14];
    reader.read_exact(&mut read).unwrap();
    assert_eq!(&read, b"id,text\n1,\n1,\n");
}
