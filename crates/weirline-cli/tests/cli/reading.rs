//! Input as people really save it.

use std::fs::File;

use crate::support::{A, Folder, PASS_THROUGH, Ran, numbered, output_of};

const AB: &str = "{\"id\":\"a\"}\n{\"id\":\"b\"}\n";

#[test]
fn marks_line_ends_and_blank_lines_are_not_data() {
    for input in [
        format!("\u{feff}{AB}"),
        AB.replace('\n', "\r\n"),
        AB.trim_end().to_owned(),
        format!("\n{}", AB.replace('\n', "\n\n \t\r\n")),
        AB.replace('{', "\u{feff}{"),
    ] {
        assert_eq!(output_of(PASS_THROUGH, &input), AB, "{input:?}");
    }
}

#[test]
fn an_input_with_nothing_in_it_is_a_run_of_no_documents() {
    for input in ["", "\u{feff}", "\n\r\n"] {
        let folder = Folder::new(PASS_THROUGH).with("in.jsonl", input);
        folder.run("run p.yaml in.jsonl -o out.jsonl").exits(0).says("0 read");
        assert_eq!(folder.read("out.jsonl"), "");
    }
}

#[test]
fn documents_come_out_in_input_order() {
    let huge = format!("{{\"text\":\"{}\"}}\n", "y".repeat(13 << 20));
    let input = numbered(20_000) + &huge + &numbered(20_000);
    assert!(output_of(PASS_THROUGH, &input) == input);
}

#[test]
fn several_inputs_follow_each_other_and_count_their_own_lines() {
    let folder = Folder::new(PASS_THROUGH)
        .with("1.jsonl", "{\"n\":1}")
        .with("2.jsonl", "{\"n\":2}\n")
        .with("3.jsonl", "\u{feff}{\"n\":3}\n\nbroken");
    let stdin = File::open(folder.path("2.jsonl")).unwrap();
    let ran = Ran::of(folder.command("run p.yaml 1.jsonl - 3.jsonl").stdin(stdin));
    let ran = ran.exits(3).says("3.jsonl, line 3");
    assert_eq!(ran.stdout, "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
}

#[test]
fn another_format_gets_one_message_and_changes_nothing() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let long_array = format!("[{}{{}}]", numbered(5000).replace('\n', ","));
    let cases: [(&[u8], &str); 9] = [
        (&utf16(&format!("\u{feff}{AB}")), "UTF-16"),
        (&utf16(AB), "UTF-16"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0", "gzip"),
        (b"[{\"id\":\"a\"},{\"id\":\"b\"}]\n", "JSON array"),
        (b"[\n{\"id\":\"a\"},\n{\"id\":\"b\"}\n]\n", "JSON array"),
        (b"\xef\xbb\xbf[\r\n  {\r\n    \"id\": \"a\"\r\n  }\r\n]", "JSON array"),
        (long_array.as_bytes(), "JSON array"),
        (b"{\n  \"id\": \"a\"\n}\n{\n  \"id\": \"b\"\n}\n", "pretty-printed"),
        (b"{\"id\":\"a\"}\r{\"id\":\"b\"}\r", "carriage return"),
    ];
    for (input, cause) in cases {
        let folder = Folder::new(PASS_THROUGH).with("in.json", input).with("out.jsonl", A);
        let ran =
            folder.run("run p.yaml in.json -o out.jsonl").exits(1).says("in.json").says(cause);
        assert_eq!(ran.stderr.lines().count(), 1);
        assert_eq!(folder.names(), ["in.json", "out.jsonl", "p.yaml"]);
        assert_eq!(folder.read("out.jsonl"), A);
    }
}

#[test]
fn a_broken_first_line_is_not_taken_for_another_format() {
    for first in ["{", "[", "[1,2]", "[{\"id\":\"x\"}]", "{\"id\":\"x\",\"t\":", "Export of May"] {
        let folder = Folder::new(PASS_THROUGH).with("in.jsonl", format!("{first}\n{AB}"));
        assert_eq!(folder.run("run p.yaml in.jsonl").exits(3).says("1 rejected").stdout, AB);
    }
}
