//! Input as people really save it.

use std::fs::File;

use crate::support::{Folder, PASS_THROUGH, Ran, numbered, output_of};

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
fn json_of_any_layout_gives_the_same_documents() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let cases: [&[u8]; 7] = [
        &utf16(&format!("\u{feff}{AB}")),
        b"[{\"id\":\"a\"},{\"id\":\"b\"}]\n",
        b"[\n{\"id\":\"a\"},\n{\"id\":\"b\"}\n]\n",
        b"\xef\xbb\xbf[\r\n  {\r\n    \"id\": \"a\"\r\n  },\r\n  {\r\n    \"id\": \"b\"\r\n  }\r\n]",
        b"{\n  \"id\": \"a\"\n}\n{\n  \"id\": \"b\"\n}\n",
        b"{\"id\":\"a\"}\r{\"id\":\"b\"}\r",
        AB.as_bytes(),
    ];
    for (input, name) in cases.iter().flat_map(|input| [(input, "in.json"), (input, "in.jsonl")]) {
        let ran = Folder::new(PASS_THROUGH).with(name, input).run(&format!("run p.yaml {name}"));
        assert_eq!(ran.exits(0).stdout, AB, "{name}: {}", input.escape_ascii());
    }
    let many = numbered(5000);
    assert!(output_of(PASS_THROUGH, format!("[{}]", many.trim_end().replace('\n', ","))) == many);
}

#[test]
fn a_broken_element_costs_only_itself() {
    for input in [
        r#"[{"id":"a"},{"id":"x",},{"id":"b"}]"#,
        r#"[{"id":"a"},{"id":"x",{"id":"b"}]"#,
        r#"[{"id":"a"},{"id":"5" x"},{"id":"b"}]"#,
        r#"[{"id":"a"},7,{"id":"b"}]"#,
        r#"[{"id":"a"},{"id":"b"},"#,
        "[\n{\"id\":\"a\"},\n{\"id\":\"x,\n{\"id\":\"b\"}\n]",
        "[\n {\"id\":\"a\"},\n {\n  \"n\": 1\n  2\n },\n {\"id\":\"b\"}\n]",
    ] {
        let folder = Folder::new(PASS_THROUGH).with("in.json", input);
        assert_eq!(
            folder.run("run p.yaml in.json").exits(3).says(" 1 rejected").stdout,
            AB,
            "{input}"
        );
        folder.run("run p.yaml p.rejects.jsonl --rejects again.jsonl").exits(3);
        assert_eq!(folder.read("again.jsonl"), folder.read("p.rejects.jsonl"));
    }
}

#[test]
fn compressed_files_are_written_and_read_also_on_standard_input() {
    let input = numbered(5000);
    for (name, magic) in [("o.jsonl.gz", 0x1f), ("o.jsonl.zst", 0x28)] {
        let folder = Folder::new(PASS_THROUGH).with("in.jsonl", &input);
        folder.run(&format!("run p.yaml in.jsonl -o {name}")).exits(0);
        let packed = std::fs::read(folder.path(name)).unwrap();
        assert_eq!(packed[0], magic);
        let folder =
            folder.with("twice", packed.repeat(2)).with("cut", &packed[..packed.len() / 2]);
        let stdin = File::open(folder.path("twice")).unwrap();
        assert!(
            Ran::of(folder.command("run p.yaml").stdin(stdin)).exits(0).stdout == input.repeat(2)
        );
        folder.run("run p.yaml cut -o new.jsonl").exits(1).says("damaged or cut off");
    }
}

#[test]
fn a_file_that_swells_past_the_limit_is_refused() {
    let line = format!("{{\"t\":\"{}\"}}\n", "x".repeat(1 << 20));
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", line);
    folder.run("run p.yaml in.jsonl -o one.zst").exits(0);
    let many = std::fs::read(folder.path("one.zst")).unwrap().repeat(100_000);
    let folder = folder.with("many.csv.zst", many);
    folder.run("run p.yaml many.csv.zst --format jsonl -o o.jsonl").exits(1).says("max_expansion");
}

#[test]
fn a_broken_first_line_is_not_taken_for_another_format() {
    for first in ["{", "[", "[1,2]", "[{\"id\":\"x\"}]", "{\"id\":\"x\",\"t\":", "Export of May"] {
        let folder = Folder::new(PASS_THROUGH).with("in.jsonl", format!("{first}\n{AB}"));
        assert_eq!(folder.run("run p.yaml in.jsonl").exits(3).says("1 rejected").stdout, AB);
    }
}

#[test]
fn a_table_saved_as_txt_is_not_taken_for_one_file() {
    let folder = Folder::new(PASS_THROUGH).with("in.txt", "id\tn\r\na\t1\r\n");
    assert_eq!(folder.run("run p.yaml in.txt").exits(1).says("add --format csv").stdout, "");
    let rows = folder.run("run p.yaml in.txt --format csv").exits(0).stdout;
    assert_eq!(rows, "{\"id\":\"a\",\"n\":\"1\"}\n");
    assert!(folder.run("run p.yaml in.txt --format files").exits(0).stdout.contains("in.txt"));
    let folder = folder.with("p.yaml", "stages: [extract: {}]");
    assert!(folder.run("run p.yaml in.txt").exits(0).stdout.contains("\"text\":\"id"));
}

#[test]
fn a_wrapped_list_of_documents_is_pointed_out() {
    let folder = Folder::new("stages: [trim: { from: title }]")
        .with("wrapped.json", r#"{"items":[{"title":" a"},{"title":" b"}]}"#)
        .with("one.json", r#"{"title":" a"}"#);
    folder.run("run p.yaml wrapped.json").exits(0).says("jq .items");
    assert!(!folder.run("run p.yaml one.json").exits(0).stderr.contains("jq"));
}
