//! Reads YAML into a tree in which every value knows its place and its spelling.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError};

use super::environment::{Lookup, Secrets, expand};
use super::error::{Mistake, Place};
use super::node::{Content, Node};

const MAX_DEPTH: usize = 64;
/// Bounds what aliases can multiply: a unit for each value and for each 64 bytes of text.
const MAX_SIZE: usize = 1_000_000;

/// A list or mapping whose end is still to come. A mapping's children are key, value, key, ...
struct Open {
    place: Place,
    anchor: usize,
    children: Vec<Node>,
}

/// A file with its variables as they are written.
pub(super) struct Written {
    pub root: Node,
    /// In the order of the text, without aliases.
    pub scalars: Vec<Scalar>,
}

pub(super) struct Scalar {
    pub place: Place,
    pub text: String,
    pub style: Style,
    /// Its bytes in the file, with its quotes but without the header of a block.
    pub source: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Quoted,
    Block,
}

impl Scalar {
    /// Its bytes in the file, without its quotes.
    pub fn inside(&self) -> Range<usize> {
        let quote = usize::from(self.style == Style::Quoted);
        self.source.start + quote..self.source.end.saturating_sub(quote)
    }
}

pub(super) fn parse(text: &str, lookup: Lookup<'_>) -> Result<Node, Mistake> {
    build(text, |scalar| expand(&scalar.text, lookup))
}

pub(super) fn parse_written(text: &str) -> Result<Written, Mistake> {
    let mut scalars = Vec::new();
    let root = build(text, |scalar| {
        let text = scalar.text.clone();
        scalars.push(scalar);
        Ok((text, Secrets::default()))
    })?;
    Ok(Written { root, scalars })
}

/// `fill_in` gives each scalar its text.
fn build(
    text: &str,
    mut fill_in: impl FnMut(Scalar) -> Result<(String, Secrets), String>,
) -> Result<Node, Mistake> {
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    let mut root = None;
    let mut size = 0;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| not_yaml(&error, text))?;
        let place = place_of(&span.start);
        let refuse = |message: &str| Mistake::at(place, message);
        let (node, anchor) = match event {
            Event::Scalar { tag: Some(_), .. }
            | Event::SequenceStart { tag: Some(_), .. }
            | Event::MappingStart { tag: Some(_), .. } => {
                return Err(refuse("YAML tags are not supported; put the value in quotes"));
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let style = match style {
                    ScalarStyle::Plain { .. } => Style::Plain,
                    ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. } => {
                        Style::Quoted
                    }
                    _ => Style::Block,
                };
                let bare = style == Style::Plain && !value.contains("${");
                // A value that is left out has the span of what stands there instead.
                let source = span.byte_range().filter(|_| !value.trim_matches('\n').is_empty());
                let source = source.unwrap_or_default();
                let scalar = Scalar { place, text: value.into(), style, source };
                let (text, secrets) = fill_in(scalar).map_err(|why| refuse(&why))?;
                (Node { place, content: Content::Scalar { text, bare }, secrets }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == MAX_DEPTH {
                    return Err(too_deep(place));
                }
                open.push(Open { place, anchor: anchor_id, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { place, anchor, children }) = open.pop() else { continue };
                let content = match event {
                    Event::SequenceEnd { .. } => Content::List(children),
                    _ => Content::Mapping(entries(children)?),
                };
                (Node { place, content, secrets: Secrets::default() }, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id);
                let node =
                    node.ok_or_else(|| refuse("an alias cannot be part of its own anchor"))?;
                let (depth, copied) = measure(node);
                if open.len() + depth > MAX_DEPTH {
                    return Err(too_deep(place));
                }
                size += copied;
                (node.clone(), 0)
            }
            Event::DocumentStart { .. } if root.is_some() => {
                return Err(refuse("a second YAML document; keep one pipeline in a file"));
            }
            _ => continue,
        };
        if anchor != 0 {
            size += measure(&node).1;
            anchors.insert(anchor, node.clone());
        }
        if size > MAX_SIZE {
            return Err(refuse("aliases repeat more than a million values; use fewer"));
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => root = Some(node),
        }
    }
    root.filter(|root| !root.is_null()).ok_or_else(|| {
        Mistake::at(Place { line: 1, column: 1 }, "the file is empty; start it with `stages:`")
    })
}

fn place_of(marker: &Marker) -> Place {
    Place { line: marker.line(), column: marker.col() + 1 }
}

fn too_deep(place: Place) -> Mistake {
    Mistake::at(place, format!("nested deeper than {MAX_DEPTH} levels; flatten it"))
}

fn not_yaml(error: &ScanError, text: &str) -> Mistake {
    let place = place_of(error.marker());
    // The parser looks ahead, so it can meet its own limit before we meet ours.
    if error.info() == "recursion limit exceeded" {
        return too_deep(place);
    }
    let line = text.lines().nth(place.line.saturating_sub(1)).unwrap_or("");
    let hint = if line.contains('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") {
        "inside `{ }` or `[ ]`, put '${NAME}' in quotes"
    } else if line.contains(['\\', '%']) {
        "put patterns and date formats in single quotes"
    } else {
        "check the indentation, brackets and quotes up to here"
    };
    Mistake::at(place, format!("not valid YAML: {}; {hint}", error.info()))
}

/// How deep a node is, and its size.
fn measure(node: &Node) -> (usize, usize) {
    match &node.content {
        Content::Scalar { text, .. } => (0, 1 + text.len() / 64),
        _ => node
            .children()
            .map(measure)
            .fold((1, 1), |(depth, size), (below, more)| (depth.max(below + 1), size + more)),
    }
}

/// Pairs keys with values. What `<<` merges in comes last, and gives way to the mapping's own keys.
fn entries(children: Vec<Node>) -> Result<Vec<(Node, Node)>, Mistake> {
    let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let Content::Scalar { text, bare } = &key.content else {
            return Err(key.blame("a key must be text; put it in quotes, as a template such as '{{title}}' also needs"));
        };
        if *bare && text == "<<" {
            let sources =
                if let Content::List(items) = value.content { items } else { vec![value] };
            for source in &sources {
                merged.extend_from_slice(source.entries()?);
            }
        } else if seen.insert(text.clone()) {
            entries.push((key, value));
        } else {
            return Err(key
                .blame(format!("`{text}` is given twice; remove one, or look for a missing `-`")));
        }
    }
    entries.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.text().to_owned())));
    Ok(entries)
}
