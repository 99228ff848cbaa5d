//! The `extract` stage.

mod files;
#[cfg(target_os = "linux")]
mod isolation;

use serde_json::{Value, json};

use crate::support::Folder;
use files::{odt, office, pdf, relations, zip};

/// A folder whose `in.jsonl` names each of `files`.
fn folder(stage: &str, files: &[(&str, &[u8])]) -> Folder {
    let folder = Folder::new(&format!("stages: [attach: {{ from: f, folder: . }}, {{ {stage} }}]"));
    let lines: String =
        files.iter().map(|(name, _)| format!("{}\n", json!({ "f": name }))).collect();
    files.iter().fold(folder.with("in.jsonl", lines), |it, (name, bytes)| it.with(name, bytes))
}

const RUN: &str = "run p.yaml in.jsonl --output out.jsonl --rejects r.jsonl";

#[track_caller]
fn extracted(parameters: &str, name: &str, bytes: &[u8]) -> Value {
    let folder = folder(&format!("extract: {{ metadata: m, {parameters} }}"), &[(name, bytes)]);
    folder.run(RUN).exits(0);
    folder.json_lines("out.jsonl").remove(0)
}

#[test]
fn a_pdf_gives_words_paragraphs_and_metadata_whatever_its_name() {
    let page = "BT /F 10 Tf 12 TL 50 700 Td [(Hi) 20 (gh) -300 (wa-)] TJ (ter \\345) ' \
                (next) ' 0 -40 Td 2 Tr (Low) Tj ET";
    let document = extracted("", "a.txt", &pdf(page));
    assert_eq!(document["text"], "High water å\nnext\n\nLow");
    let created = "2024-01-02T02:04:05Z";
    assert_eq!(
        document["m"],
        json!({ "content_type": "application/pdf", "pages": 1, "title": "År", "created": created })
    );
}

#[test]
fn an_accent_drawn_over_a_letter_joins_it_and_capitals_are_rejoined() {
    let page = "BT /F 10 Tf 12 TL 50 700 Td [(M) -111 (\\250) 444 (oller `a` OP-)] TJ (TIONAL non-) ' \
                (UTF) ' ET";
    assert_eq!(extracted("", "a.pdf", &pdf(page))["text"], "Möller `a` OPTIONAL non-\nUTF");
}

#[test]
fn narrow_glyphs_side_by_side_are_not_joined() {
    let page = r"BT /F 10 Tf 50 700 Td (l\355nea `if` ) Tj [(l) 250 (\355)] TJ ET";
    assert_eq!(extracted("", "a.pdf", &pdf(page))["text"], "línea `if` lí");
}

#[test]
fn arabic_comes_in_reading_order_also_within_a_ligature() {
    let glyph = |text| format!("/Span<</ActualText<FEFF{text}>>>BDC (x) Tj EMC ");
    let page = format!("BT /F 10 Tf {}ET", ["0645", "06440627", "0633"].map(glyph).concat());
    assert_eq!(extracted("", "a.pdf", &pdf(&page))["text"], "سلام");
}

#[test]
fn a_docx_gives_its_body_and_notes_without_deleted_text() {
    let body = "<w:body><w:p><w:r><w:t>Eb</w:t><w:t>b &amp; flow</w:t></w:r><w:del><w:t>old</w:t></w:del>\
                <w:instrText>PAGE</w:instrText></w:p><w:tbl><w:tr><w:tc><w:p><w:t>a</w:t></w:p></w:tc>\
                <w:tc><w:p><w:t>b</w:t></w:p></w:tc></w:tr></w:tbl></w:body>";
    let file = office(&[
        ("word/document.xml", body),
        ("word/_rels/document.xml.rels", &relations(&[("footnotes", "notes.xml")])),
        ("word/notes.xml", "<w:p><w:t>Note</w:t></w:p>"),
    ]);
    let document = extracted("", "a", &file);
    assert_eq!(document["text"], "Ebb & flow\n\na\tb\n\nNote");
    assert_eq!(
        (&document["m"]["title"], &document["m"]["author"]),
        (&json!("Tides"), &json!("Staff"))
    );
}

#[test]
fn slides_come_in_the_order_of_the_show() {
    let links = relations(&[("slide", "slides/1.xml"), ("slide", "/ppt/slides/2.xml")]);
    let file = office(&[
        ("ppt/presentation.xml", "<l><p:sldId id='9' r:id='r1'/><p:sldId id='8' r:id='r0'/></l>"),
        ("ppt/_rels/presentation.xml.rels", &links),
        ("ppt/slides/1.xml", "<a:p><a:t>last</a:t></a:p>"),
        ("ppt/slides/2.xml", "<a:p><a:t>first</a:t></a:p>"),
    ]);
    assert_eq!(extracted("", "a.pptx", &file)["text"], "first\n\nlast");
}

#[test]
fn a_workbook_gives_a_line_a_row() {
    let sheet = "<worksheet><sheetData><row r='1'><c r='A1' t='inlineStr'><is><t>depth</t></is></c>\
                 <c r='B1'><v>0.30000000000000004</v></c></row><row r='900000'><c r='XFD900000'><v>7</v></c>\
                 </row></sheetData></worksheet>";
    let file = office(&[
        (
            "xl/workbook.xml",
            "<workbook><sheets><sheet name='Locks' r:id='r0'/></sheets></workbook>",
        ),
        ("xl/_rels/workbook.xml.rels", &relations(&[("worksheet", "worksheets/s.xml")])),
        ("xl/worksheets/s.xml", sheet),
    ]);
    assert_eq!(extracted("", "a.xlsx", &file)["text"], "Locks\n\ndepth\t0.3\n7");
}

#[test]
fn an_odt_gives_its_paragraphs() {
    let content =
        "<b><text:h>Weir</text:h><text:p>a<text:s/><text:span>b</text:span>c</text:p></b>";
    assert_eq!(extracted("", "a.odt", &odt(content, ""))["text"], "Weir\n\na bc");
}

#[test]
fn text_is_read_in_its_own_encoding() {
    let stated = "encoding: windows-1252";
    for (parameters, name, bytes) in [
        ("", "a.html", &b"<meta charset=ISO-8859-1><p>\xe5r"[..]),
        ("", "a", b"<html><meta http-equiv=Content-Type content='text/html; charset=latin1'>\xe5r"),
        ("", "a", b"<?xml version='1.0' encoding='latin1'?><html>\xe5r</html>"),
        ("", "a.html", b"\xef\xbb\xbf<meta charset=latin1>\xc3\xa5r"),
        ("", "a.txt", b"\xff\xfe\xe5\0r\0"),
        (stated, "a.txt", b"\xe5r\r\n"),
        (stated, "a.txt", "år".as_bytes()),
    ] {
        assert_eq!(extracted(parameters, name, bytes)["text"], "år", "{bytes:?}");
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let sound = pdf("BT /F 10 Tf (a) Tj ET");
    let locked: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases = [
        ("locked.pdf", files::encrypted_pdf(), "is encrypted"),
        ("locked.docx", [b"\xD0\xCF\x11\xE0", &locked[..]].concat(), "is encrypted"),
        ("locked.odt", odt("", "<manifest:encryption-data/>"), "is encrypted"),
        ("scan.pdf", pdf("0 0 9 9 re f"), "has no text"),
        ("cut.pdf", sound[..sound.len() / 2].to_vec(), "cut short"),
        ("form.pdf", files::pdf_with_a_broken_form(), "page 1 cannot be unpacked"),
        ("cut.odt", odt("<b><text:p>a</text:p>", ""), "cut short"),
        ("empty.pdf", Vec::new(), "is empty"),
        ("old.doc", b"\xD0\xCF\x11\xE0".to_vec(), "convert it to"),
        ("image.txt", b"\x89PNG\r\n\x1a\n\0\0".to_vec(), "convert it to"),
        ("a.zip", zip(&[("a.txt", "a")]), "ZIP archive"),
        ("latin.txt", b"\xe5r".to_vec(), "set the stage's `encoding`"),
        ("wrong.html", b"<meta charset=utf-8>\xe5r".to_vec(), "declares the encoding UTF-8"),
        ("bomb.odt", odt(&" ".repeat(3 << 20), ""), "unpacks to more than 2 MiB"),
        ("long.txt", vec![b'a'; (1 << 20) + 1], "more than 1 MiB of text"),
    ];
    let files: Vec<_> = cases.iter().map(|(name, bytes, _)| (*name, &bytes[..])).collect();
    let folder = folder("extract: { max_size_mib: 2, max_text_mib: 1 }", &files);
    folder.run(RUN).exits(3);
    let rejects = folder.read("r.jsonl");
    assert_eq!(rejects.lines().count(), cases.len(), "{rejects}");
    for (reject, (name, _, cause)) in rejects.lines().zip(cases) {
        assert!(reject.contains(name) && reject.contains(cause), "{reject}");
    }
}
