//! CSV and sheets, in and out.

use crate::support::{Folder, PASS_THROUGH, Ran};

const CLEAN: &str = "id,name\na,Åsa\nb,Bo\n";
const DOCUMENTS: &str = "{\"id\":\"a\",\"name\":\"Åsa\"}\n{\"id\":\"b\",\"name\":\"Bo\"}\n";

fn read(csv: impl AsRef<[u8]>, options: &str) -> Ran {
    Folder::new(PASS_THROUGH).with("in.csv", csv).run(&format!("run p.yaml in.csv {options}"))
}

#[test]
fn a_quoted_cell_may_hold_a_line_end() {
    assert_eq!(
        read("id,note\na,\"up\ndown\"\nb,flat\n", "").exits(0).stdout,
        "{\"id\":\"a\",\"note\":\"up\\ndown\"}\n{\"id\":\"b\",\"note\":\"flat\"}\n"
    );
}

#[test]
fn the_header_shows_the_delimiter_and_cells_stay_strings() {
    let ran = read("id;price;code\na;3,50;007\n", "").exits(0);
    assert_eq!(ran.stdout, "{\"id\":\"a\",\"price\":\"3,50\",\"code\":\"007\"}\n");
    read("a;b,c\n1;2,3\n", "").exits(1).says("`delimiter`");
    assert_eq!(read("a;b,c\n1;2,3\n", "--delimiter ;").stdout, "{\"a\":\"1\",\"b,c\":\"2,3\"}\n");
}

#[test]
fn csv_as_it_is_really_saved_gives_the_same_documents() {
    let tabs = CLEAN.replace(',', "\t");
    let utf16 = Vec::from_iter(format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_be_bytes));
    assert_eq!(read(utf16, "").exits(0).stdout, DOCUMENTS);
    for csv in [
        tabs,
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("Staff\n\n{CLEAN}"),
        format!("Staff,\n,\n{CLEAN},\n"),
        format!("Staff, May\n{}", CLEAN.replace(',', ";")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', ", "),
        "\"id\",\"name\"\n\"a\",\"Åsa\"\n\n\"\",\"\"\n\"b\",\"Bo\"".into(),
    ] {
        assert_eq!(read(&csv, "").exits(0).stdout, DOCUMENTS, "{csv:?}");
    }
    assert_eq!(read(format!("x,y\n{CLEAN}"), "--header-row 2").exits(0).stdout, DOCUMENTS);
}

#[test]
fn a_header_of_two_rows_needs_a_choice() {
    let csv = "Who,,What\nid,name,sum\na,Bo,7\n";
    read(csv, "").exits(1).says("line 1 or 2").says("`header_row`");
    assert_eq!(
        read(csv, "--header-row 2").stdout,
        "{\"id\":\"a\",\"name\":\"Bo\",\"sum\":\"7\"}\n"
    );
}

#[test]
fn a_title_as_wide_as_the_table_is_never_taken_for_its_header() {
    let amounts = format!("part,qty\n{}", "a,1\n".repeat(10));
    for (title, table, line) in [
        ("Staff list,May 2025\n", CLEAN, 2),
        ("Staff list,Berlin\n\n", CLEAN, 3),
        ("Report,Staff\nPrinted:,today\n\n", CLEAN, 4),
        ("Stock,2025-05-31\n", "part,qty\na,1\n", 2),
        ("Stock,Berlin\n", &amounts, 2),
    ] {
        let csv = format!("{title}{table}");
        read(&csv, "").exits(1).says(&format!("line 1 or {line}")).says("--header-row");
        assert_eq!(read(&csv, &format!("--header-row {line}")).stdout, read(table, "").stdout);
    }
}

#[test]
fn an_odd_first_row_is_no_header() {
    let amounts = "b,2\n".repeat(20);
    for csv in [
        format!("part,qty\na,n/a\n{amounts}"),
        format!("id,qty\na,many\n{amounts}"),
        "part,qty\na,many\nb,2\n".into(),
        "part,2025\na,many\nb,2\n".into(),
        "part,colour\n\na,red\nb,blue\n".into(),
        "part,Q1 2025\n\na,good\n\nb,bad\n".into(),
        "field,type\nid,text\nsize,number\n".into(),
    ] {
        assert!(read(&csv, "").exits(0).stdout.starts_with("{\""), "{csv}");
    }
}

#[test]
fn tsv_has_tabs_where_its_header_has_any() {
    assert_eq!(read(CLEAN, "--format tsv").stdout, DOCUMENTS);
    assert_eq!(read("a,b\tc\n1,2\t3\n", "--format tsv").stdout, "{\"a,b\":\"1,2\",\"c\":\"3\"}\n");
}

#[test]
fn no_cell_is_lost_to_a_repeated_or_empty_name() {
    assert_eq!(
        read(",n,n,n_2\n1,2,3,\"\"\"4\\\"\n", "").exits(0).stdout,
        "{\"column_1\":\"1\",\"n\":\"2\",\"n_3\":\"3\",\"n_2\":\"\\\"4\\\\\"}\n"
    );
}

#[test]
fn a_bad_row_costs_only_itself_and_runs_again_once_mended() {
    for row in ["x,1,2", "x", "x,\"open", "x,\"a\"b"] {
        let folder =
            Folder::new(PASS_THROUGH).with("in.csv", format!("id,name\na,Åsa\n{row}\nb,\"Bo\"\n"));
        assert_eq!(
            folder.run("run p.yaml in.csv").exits(3).says("in.csv, line 3").stdout,
            DOCUMENTS
        );
        let mut reject = folder.json_lines("p.rejects.jsonl").remove(0);
        assert_eq!(reject["original"], row);
        reject["original"] = "x,\"1,2\"".into();
        let ran = folder.with("mended.jsonl", reject.to_string()).run("run p.yaml mended.jsonl");
        assert_eq!(ran.exits(0).stdout, "{\"id\":\"x\",\"name\":\"1,2\"}\n");
    }
}

#[test]
fn bytes_that_are_not_text_are_never_passed_on() {
    let folder = Folder::new(PASS_THROUGH).with("in.csv", b"id,name\na,\xc5sa\nb,Bo\n");
    let (first, second) = DOCUMENTS.split_at(DOCUMENTS.find('\n').unwrap() + 1);
    assert_eq!(folder.run("run p.yaml in.csv").exits(3).says("`encoding`").stdout, second);
    assert_eq!(folder.run("run p.yaml in.csv --encoding windows-1252").exits(0).stdout, DOCUMENTS);
    assert_eq!(folder.run("run p.yaml p.rejects.jsonl --encoding latin1").exits(0).stdout, first);
    read(b"id,n\xe4me\na,b\n", "").exits(1).says("`encoding`");
    assert_eq!(read(b"\xff\xfea\0\n\0\x00\xd8\n\0", "").exits(3).says("`encoding`").stdout, "");
}

#[test]
fn a_sheet_gives_what_it_shows() {
    let folder = Folder::new(PASS_THROUGH).with("in.xlsx", include_bytes!("orders.xlsx"));
    folder.run("run p.yaml in.xlsx").exits(1).says("`sheet`").says("Notes");
    assert_eq!(
        folder.run("run p.yaml in.xlsx --sheet orders").exits(0).stdout,
        "{\"zip\":\"00501\",\"day\":\"2025-03-01\",\"at\":\"2025-03-01T08:30:00\",\"sum\":\"0.3\",\"note\":\"a, \\\"b\\\"\"}\n\
         {\"zip\":\"12345\",\"day\":\"\",\"at\":\"08:30:00\",\"sum\":\"-7\",\"note\":\"\"}\n"
    );
    folder.with("bad.xlsx", "x").run("run p.yaml bad.xlsx").exits(1).says("no XLSX workbook");
}

#[test]
fn written_csv_has_every_field_and_no_formula() {
    let input = "{\"a\":\"=1+1\",\"b\":-5}\n{\"b\":\"-3,50\",\"a\":\"-x\"}\n{\"a\":null,\"@c\":[1,\"q\"]}\n";
    let folder = Folder::new(PASS_THROUGH).with("in.jsonl", input);
    folder.run("run p.yaml in.jsonl -o out.csv").exits(0);
    assert_eq!(folder.read("out.csv"), "a,b,'@c\n'=1+1,-5,\n'-x,\"-3,50\",\n,,\"[1,\"\"q\"\"]\"\n");
}

#[test]
fn the_manuals_lists_mean_what_it_says() {
    let manual = include_str!("../../../../docs/inputs-and-outputs.md");
    let pipeline = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let folder =
        Folder::new(pipeline).with("staff.csv", CLEAN).with("old.csv", b"id;name\nc;\xc5ke\n");
    folder.run("run p.yaml").exits(0);
    assert_eq!(folder.read("names.csv"), "name\nÅsa\nBo\nÅke\n");
    assert!(folder.run("run p.yaml all.jsonl.gz -o -").stdout.starts_with(DOCUMENTS));
}

#[test]
fn a_lookup_file_takes_the_settings_that_its_messages_ask_for() {
    for (settings, found) in [
        ("file: in.csv, header_row: 2, key: id, value: name", "Åsa"),
        ("file: in.xlsx, sheet: orders, key: zip, value: sum", "0.3"),
    ] {
        let folder = Folder::new(&format!("stages: [map: {{ from: k, {settings} }}]"))
            .with("in.csv", format!("Staff,May 2025\n{CLEAN}"))
            .with("in.xlsx", include_bytes!("orders.xlsx"))
            .with("in.jsonl", "{\"k\":[\"a\",\"00501\"]}");
        assert!(folder.run("run p.yaml in.jsonl").exits(0).stdout.contains(found));
    }
}
