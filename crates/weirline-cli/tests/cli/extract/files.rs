//! Small PDF and office files.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

fn stream(entries: &str, content: &str) -> String {
    format!("<<{entries}/Length {}>>\nstream\n{content}\nendstream", content.len())
}

/// One page that draws `content`. The `more` objects are numbered from 6.
fn pdf_with(content: &str, more: &[String], trailer: &str) -> Vec<u8> {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        "<</Type/Pages/Kids[3 0 R]/Count 1>>".to_owned(),
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</XObject<</X 6 0 R>>\
         /Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>>>"
            .to_owned(),
        stream("", content),
        "<</Title<FEFF00C50072>/CreationDate(D:20240102030405+01'00')>>".to_owned(),
    ];
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().chain(more).zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (6 + more.len(), file.len());
    format!(
        "{file}xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R/Info 5 0 R{trailer}>>\n\
         startxref\n{start}\n%%EOF\n"
    )
    .into_bytes()
}

pub fn pdf(content: &str) -> Vec<u8> {
    pdf_with(content, &[], "")
}

pub fn encrypted_pdf() -> Vec<u8> {
    let key = "ab".repeat(32);
    let lock = format!("<</Filter/Standard/V 1/R 2/P -4/O<{key}>/U<{key}>>>");
    pdf_with("", &[lock], "/Encrypt 6 0 R/ID[<0102><0102>]")
}

/// Each of twelve forms draws the next twenty times.
pub fn endless_pdf() -> Vec<u8> {
    let form = |next: usize| {
        let entries = format!("/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {next} 0 R>>>>");
        stream(&entries, &"/X Do ".repeat(if next < 18 { 20 } else { 0 }))
    };
    pdf_with("/X Do", &(7..19).map(form).collect::<Vec<_>>(), "")
}

/// A page with text of its own, and a form whose content is not what its filter says.
pub fn pdf_with_a_broken_form() -> Vec<u8> {
    let form = stream("/Subtype/Form/BBox[0 0 9 9]/Filter/ASCIIHexDecode", "not hex>");
    pdf_with("BT /F 9 Tf (kept) Tj ET /X Do", &[form], "")
}

/// Two bytes that each layer of run-length coding makes 64 times as many.
pub fn swelling_pdf() -> Vec<u8> {
    let layers = "/RunLengthDecode".repeat(5);
    let entries = format!("/Subtype/Form/BBox[0 0 9 9]/Filter[/ASCIIHexDecode{layers}]");
    // Each layer ends in 80, after the ends of the layers inside it as a literal run.
    let ends = "06040200".to_owned() + &"80".repeat(5);
    pdf_with("/X Do", &[stream(&entries, &format!("8181{ends}>"))], "")
}

pub fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        zip.start_file(*name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Links of a kind to a target, with the ids `r0`, `r1` and so on.
pub fn relations(links: &[(&str, &str)]) -> String {
    let base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |(n, (kind, target)): (usize, &(&str, &str))| {
        format!("<Relationship Id='r{n}' Type='{base}/{kind}' Target='{target}'/>")
    };
    let links: String = links.iter().enumerate().map(link).collect();
    format!("<Relationships>{links}</Relationships>")
}

/// An Office Open XML file whose main part is the first.
pub fn office(parts: &[(&str, &str)]) -> Vec<u8> {
    let root = relations(&[("officeDocument", parts[0].0)]);
    let core = "<c><dc:title>Tides</dc:title><dc:creator>Staff</dc:creator></c>";
    zip(&[parts, &[("_rels/.rels", &root), ("docProps/core.xml", core)]].concat())
}

pub fn odt(content: &str, manifest: &str) -> Vec<u8> {
    let kind = "application/vnd.oasis.opendocument.text";
    zip(&[("mimetype", kind), ("content.xml", content), ("META-INF/manifest.xml", manifest)])
}
