//! Office Open XML and OpenDocument files.

use super::package::{Package, Xml, attribute, walk};
use super::{Content, ENCRYPTED, Settings, damaged, sheets, unsupported};
use crate::StageError;
use crate::stages::html::layout::{Gap, Layout};
use crate::stages::html::page::Metadata;

const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
const PPTX: &str = "application/vnd.openxmlformats-officedocument.presentationml.presentation";
const ODT: &str = "application/vnd.oasis.opendocument.text";
const ODS: &str = "application/vnd.oasis.opendocument.spreadsheet";
const ODP: &str = "application/vnd.oasis.opendocument.presentation";

pub(super) fn read(bytes: &[u8], settings: &Settings) -> Result<Content, StageError> {
    let mut package = Package::open(bytes, settings)?;
    let mut content = Content::default();
    let mut layout = Layout::default();
    let stated = package.part("mimetype")?.unwrap_or_default();
    let properties;
    if let Some(kind) = [ODT, ODS, ODP].into_iter().find(|kind| stated.starts_with(kind)) {
        let manifest = package.part("META-INF/manifest.xml")?.unwrap_or_default();
        if manifest.contains(":encryption-data") {
            return Err(ENCRYPTED.into());
        }
        let mut prose = Prose::new(&mut layout, open_document_role);
        package.walk("content.xml", |event| prose.visit(event))?;
        if kind == ODT {
            // Headers and footers.
            walk(&package.part("styles.xml")?.unwrap_or_default(), |event| prose.visit(event))?;
        }
        content.content_type = kind;
        properties = package.part("meta.xml")?;
    } else {
        let relations = package.relations("")?;
        let find = |kind| relations.iter().find(|it| it.kind == kind).map(|it| it.part.as_str());
        let main = find("officeDocument").unwrap_or_default();
        content.content_type = if main.starts_with("word/") {
            let others = ["footnotes", "endnotes", "diagramData", "header", "footer"];
            read_part(&mut package, main, &others, &mut layout)?;
            DOCX
        } else if main.starts_with("ppt/") {
            content.pages = Some(read_slides(&mut package, main, &mut layout)?);
            PPTX
        } else if main.starts_with("xl/") && main.ends_with(".xml") {
            sheets::read(bytes, settings, &mut layout)?;
            XLSX
        } else {
            return Err(unsupported("a ZIP archive"));
        };
        properties = package.part(find("core-properties").unwrap_or("docProps/core.xml"))?;
    }
    content.metadata = metadata(&properties.unwrap_or_default())?;
    content.text = layout.finish();
    Ok(content)
}

/// Reads a part, then those of the kinds `others` that it links to.
fn read_part(
    package: &mut Package<'_>,
    name: &str,
    others: &[&str],
    layout: &mut Layout,
) -> Result<(), StageError> {
    let mut prose = Prose::new(layout, open_xml_role);
    package.walk(name, |event| prose.visit(event))?;
    let relations = package.relations(name)?;
    for kind in others {
        for relation in relations.iter().filter(|relation| relation.kind == *kind) {
            package.walk(&relation.part, |event| prose.visit(event))?;
        }
    }
    Ok(())
}

/// In the order of the show, which is not that of the parts' names. Gives their number.
fn read_slides(
    package: &mut Package<'_>,
    main: &str,
    layout: &mut Layout,
) -> Result<usize, StageError> {
    let mut ids = Vec::new();
    package.walk(main, |event| {
        if let Xml::Open("sldId", tag) = event {
            ids.extend(attribute(tag, |key| key.ends_with(":id")));
        }
    })?;
    let relations = package.relations(main)?;
    for id in &ids {
        let slide = relations.iter().find(|relation| relation.id == *id);
        let slide = slide.ok_or_else(|| damaged("a slide is missing"))?;
        read_part(package, &slide.part, &["diagramData", "notesSlide"], layout)?;
    }
    Ok(ids.len())
}

fn metadata(xml: &str) -> Result<Metadata, StageError> {
    let mut metadata = Metadata::default();
    let mut value = String::new();
    // OpenDocument's `creator` is who saved the file last.
    let author = if xml.contains(":initial-creator") { "initial-creator" } else { "creator" };
    walk(xml, |event| match event {
        Xml::Open(..) => value.clear(),
        Xml::Text(text) => value.push_str(text),
        Xml::Close(name) => {
            let name = match name {
                "title" | "subject" | "description" | "language" => name,
                "keywords" | "keyword" => "keywords",
                "created" | "creation-date" => "created",
                "modified" | "date" => "modified",
                _ if name == author => "author",
                _ => return,
            };
            metadata.add(name, &value);
        }
    })?;
    Ok(metadata)
}

/// What an element does to the text.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Other,
    /// Its content is formatting, deleted text, or a repeat for older programs.
    Skipped,
    /// It holds characters.
    Run,
    Paragraph {
        holds_characters: bool,
    },
    /// Its paragraphs stay on one line.
    Compact(Gap),
    Gap(Gap),
    Hyphen,
}

fn open_xml_role(name: &str) -> Role {
    match name {
        "t" => Role::Run,
        "p" => Role::Paragraph { holds_characters: false },
        "tc" => Role::Compact(Gap::Cell),
        "tab" | "ptab" => Role::Gap(Gap::Cell),
        "tr" | "br" | "cr" => Role::Gap(Gap::Line),
        "tbl" => Role::Gap(Gap::Paragraph),
        "noBreakHyphen" => Role::Hyphen,
        "pPr" | "del" | "moveFrom" | "Fallback" | "fld" | "rt" => Role::Skipped,
        _ => Role::Other,
    }
}

fn open_document_role(name: &str) -> Role {
    match name {
        "p" | "h" => Role::Paragraph { holds_characters: true },
        "table-cell" => Role::Compact(Gap::Cell),
        "note-body" => Role::Compact(Gap::Space),
        "s" => Role::Gap(Gap::Space),
        "tab" => Role::Gap(Gap::Cell),
        "table-row" | "line-break" => Role::Gap(Gap::Line),
        "table" => Role::Gap(Gap::Paragraph),
        "tracked-changes" | "annotation" | "note-citation" | "binary-data" | "ruby-text"
        | "page-number" | "desc" => Role::Skipped,
        _ => Role::Other,
    }
}

/// Lays out the text of either family of formats.
struct Prose<'a> {
    layout: &'a mut Layout,
    role: fn(&str) -> Role,
    /// How many of the open elements are skipped, hold characters, and are compact.
    skipped: isize,
    runs: isize,
    compact: isize,
}

impl<'a> Prose<'a> {
    fn new(layout: &'a mut Layout, role: fn(&str) -> Role) -> Self {
        Self { layout, role, skipped: 0, runs: 0, compact: 0 }
    }

    fn visit(&mut self, event: Xml<'_>) {
        let (name, step) = match event {
            Xml::Open(name, _) => (name, 1),
            Xml::Close(name) => (name, -1),
            Xml::Text(text) if self.skipped == 0 && self.runs > 0 => {
                return self.layout.words(text.as_bytes());
            }
            Xml::Text(_) => return,
        };
        match (self.role)(name) {
            Role::Skipped => self.skipped += step,
            _ if self.skipped > 0 => {}
            Role::Run => self.runs += step,
            Role::Paragraph { holds_characters } => {
                self.runs += step * isize::from(holds_characters);
                self.layout.gap(if self.compact > 0 { Gap::Space } else { Gap::Paragraph });
            }
            Role::Compact(gap) => {
                self.compact += step;
                self.layout.gap(gap);
            }
            Role::Gap(gap) => self.layout.gap(gap),
            Role::Hyphen if step > 0 => self.layout.words(b"-"),
            Role::Hyphen | Role::Other => {}
        }
    }
}
