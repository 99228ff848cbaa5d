//! The ZIP of XML parts that an office file is.

use std::io::{Cursor, Read};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use zip::ZipArchive;
use zip::result::ZipError;

use super::{ENCRYPTED, Settings, damaged};
use crate::StageError;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    settings: &'a Settings,
    unpacked: u64,
}

/// Elements go by their names without a prefix.
pub(super) enum Xml<'a> {
    Open(&'a str, &'a BytesStart<'a>),
    Close(&'a str),
    Text(&'a str),
}

/// A link from one part to another.
pub(super) struct Relation {
    pub id: String,
    /// The last word of its type, such as `slide`.
    pub kind: String,
    pub part: String,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8], settings: &'a Settings) -> Result<Self, StageError> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let mut declared = 0u64;
        for index in 0..archive.len() {
            let is_xml = |name: &[u8]| name.ends_with(b".xml") || name.ends_with(b".rels");
            let part = archive.by_index_raw(index).map_err(damaged)?;
            if part.encrypted() {
                return Err(ENCRYPTED.into());
            } else if is_xml(part.name_raw()) {
                declared = declared.saturating_add(part.size());
            }
        }
        settings.check_size("it unpacks to", declared)?;
        Ok(Self { archive, settings, unpacked: 0 })
    }

    /// The content of a part, if it is there.
    pub fn part(&mut self, name: &str) -> Result<Option<String>, StageError> {
        let part = match self.archive.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            part => part.map_err(damaged)?,
        };
        // Declared sizes can lie.
        let most = u64::from(self.settings.max_size_mib) << 20;
        let mut bytes = Vec::new();
        self.unpacked += part.take(most + 1).read_to_end(&mut bytes).map_err(damaged)? as u64;
        self.settings.check_size("it unpacks to", self.unpacked)?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        if is_garbled {
            return Err(damaged(format_args!("{name} is not valid text")));
        }
        Ok(Some(text.into_owned()))
    }

    /// Shows `visit` a part that must be there.
    pub fn walk(&mut self, name: &str, visit: impl FnMut(Xml<'_>)) -> Result<(), StageError> {
        let xml = self.part(name)?.ok_or_else(|| damaged(format_args!("{name} is missing")))?;
        walk(&xml, visit)
    }

    /// The links from a part, or with an empty name those of the package.
    pub fn relations(&mut self, name: &str) -> Result<Vec<Relation>, StageError> {
        let (folder, file) = name.split_at(name.rfind('/').map_or(0, |at| at + 1));
        let xml = self.part(&format!("{folder}_rels/{file}.rels"))?.unwrap_or_default();
        let mut relations = Vec::new();
        walk(&xml, |event| {
            if let Xml::Open("Relationship", tag) = event {
                let get = |name| attribute(tag, |key| key == name).unwrap_or_default();
                let kind = get("Type").rsplit('/').next().unwrap_or_default().to_owned();
                let part = resolve(folder, &get("Target"));
                relations.push(Relation { id: get("Id"), kind, part });
            }
        })?;
        Ok(relations)
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut path = Vec::new();
    for step in folder.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(path.pop()),
            _ => path.push(step),
        }
    }
    path.join("/")
}

pub(super) fn attribute(tag: &BytesStart<'_>, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let found = tag.attributes().flatten().find(|attribute| is_wanted(attribute.key.0))?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

pub(super) fn walk(xml: &str, mut visit: impl FnMut(Xml<'_>)) -> Result<(), StageError> {
    let mut reader = Reader::from_str(xml);
    let mut depth = 0usize;
    loop {
        match reader.read_event().map_err(damaged)? {
            Event::Start(tag) => {
                depth += 1;
                visit(Xml::Open(tag.local_name().into_inner(), &tag));
            }
            Event::Empty(tag) => {
                visit(Xml::Open(tag.local_name().into_inner(), &tag));
                visit(Xml::Close(tag.local_name().into_inner()));
            }
            Event::End(tag) => {
                depth = depth.saturating_sub(1);
                visit(Xml::Close(tag.local_name().into_inner()));
            }
            Event::Text(text) => visit(Xml::Text(&text)),
            Event::CData(text) => visit(Xml::Text(&text)),
            Event::GeneralRef(name) => {
                visit(Xml::Text(&escape::unescape(&format!("&{};", &*name)).map_err(damaged)?));
            }
            Event::Eof if depth > 0 => return Err(damaged("its XML is cut short")),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
