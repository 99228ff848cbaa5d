//! CSS selectors, over a page's tree.

use std::str::FromStr;

use ego_tree::iter::Edge;
use html5ever::tendril::TendrilSink;
use schemars::JsonSchema;
use scraper::{ElementRef, Html, HtmlTreeSink, Node};
use serde::{Deserialize, Deserializer};

use super::page::Page;
use super::text::{Role, Text, one_line};
use crate::parameters::from_text;
use crate::{FieldPath, Pattern, StageError, Value};

/// Building a tree costs each tag time in proportion to its depth.
const MOST_LEVELS: usize = 1024;
/// The parser compares each attribute with all earlier ones of its tag.
const MOST_ATTRIBUTES: usize = 1024;
/// The tree is checked after each piece of this many bytes.
const PIECE: usize = 1024;
/// Matches inside matches repeat their content, so they can far outgrow the page.
const MOST_BYTES: usize = 128 << 20;

/// A selector, and the field for what it finds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Selection {
    /// A CSS selector, such as `article > h1` or `a[href$=".pdf"]`.
    #[schemars(with = "String")]
    css: Css,
    /// The field to set. With no match it is left alone.
    pub to: FieldPath,
    /// What to take of an element. Default: `text`.
    take: Option<Take>,
    /// Takes this attribute instead, and passes over elements that lack it. Default: none.
    attribute: Option<String>,
    /// Which matches to keep. Default: `first`.
    #[serde(default)]
    pick: Pick,
    /// Keeps only elements whose text, as one line, matches this pattern. Default: all of them.
    matching: Option<Pattern>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Take {
    /// Its text, with line and paragraph breaks.
    Text,
    /// Its text as one line.
    Line,
    /// The element as HTML, with its own tags.
    Markup,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Pick {
    /// The first, as text.
    #[default]
    First,
    /// The last, as text.
    Last,
    /// All, as a list.
    All,
}

struct Css(scraper::Selector);

impl FromStr for Css {
    type Err = String;

    fn from_str(css: &str) -> Result<Self, String> {
        // The parser calls itself for each bracket.
        if css.matches('(').count() > 64 {
            return Err("the selector has more than 64 brackets; split it into several".into());
        }
        scraper::Selector::parse(css).map(Self).map_err(|_| {
            "this is not a CSS selector; check its brackets, put attribute values in quotes, and \
             use `matching` in place of `:contains`"
                .to_owned()
        })
    }
}

impl<'de> Deserialize<'de> for Css {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a CSS selector in quotes")
    }
}

impl Selection {
    pub fn takes_two_things(&self) -> bool {
        self.take.is_some() && self.attribute.is_some()
    }

    pub fn find(&self, trees: &[Html]) -> Result<Option<Value<'static>>, StageError> {
        let elements = trees.iter().flat_map(|tree| tree.select(&self.css.0));
        let mut found = elements.filter_map(|element| self.value(element));
        match self.pick {
            Pick::First => Ok(found.next().map(|text| Value::text(&text))),
            Pick::Last => Ok(found.next_back().map(|text| Value::text(&text))),
            Pick::All => {
                let mut bytes = 0;
                let all: Vec<_> = found
                    .take_while(|text| {
                        bytes += text.len();
                        bytes <= MOST_BYTES
                    })
                    .collect();
                if bytes > MOST_BYTES {
                    let (to, most) = (&self.to, MOST_BYTES >> 20);
                    return Err(format!(
                        "the matches for `{to}` come to more than {most} MiB; narrow the selector"
                    )
                    .into());
                }
                Ok((!all.is_empty()).then(|| Value::from_serialize(&all)).transpose()?)
            }
        }
    }

    fn value(&self, element: ElementRef<'_>) -> Option<String> {
        let line = || one_line(text_of(element).as_bytes());
        if self.matching.as_ref().is_some_and(|pattern| !pattern.is_match(&line())) {
            return None;
        }
        if let Some(wanted) = &self.attribute {
            let mut attributes = element.value().attrs();
            let (_, value) = attributes.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            return Some(value.to_owned());
        }
        Some(match self.take.unwrap_or(Take::Text) {
            Take::Text => text_of(element),
            Take::Line => line(),
            Take::Markup => element.html(),
        })
    }
}

/// The element's own role does not hide it, so that `title` and `script` can be selected.
fn text_of(element: ElementRef<'_>) -> String {
    let role = |tag: &scraper::node::Element| Role::of(tag.name().as_bytes());
    let mut text = Text::default();
    if role(element.value()) == Role::Preformatted || element.value().name() == "script" {
        text.open(Role::Preformatted);
    }
    for edge in element.children().flat_map(|child| child.traverse()) {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        match (edge, node.value()) {
            (Edge::Open(_), Node::Element(tag)) => text.open(role(tag)),
            (Edge::Close(_), Node::Element(tag)) => text.close(role(tag)),
            (Edge::Open(_), Node::Text(characters)) => text.characters(characters.as_bytes()),
            _ => {}
        }
    }
    text.finish()
}

/// The tree that a browser would build.
pub(super) fn tree_of(html: &str) -> Result<Html, StageError> {
    if Page::read(html).most_attributes > MOST_ATTRIBUTES {
        return Err(format!(
            "a tag has more than the {MOST_ATTRIBUTES} attributes that `select` allows; the page's \
             text, title and metadata can still be read without `select`"
        )
        .into());
    }
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = html5ever::parse_document(sink, Default::default());
    let mut rest = html;
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE));
        parser.process(piece.into());
        let built = parser.tokenizer.sink.sink.0.borrow();
        let mut nodes = built.tree.nodes();
        // Tags left open are opened again in each paragraph, which multiplies them.
        let has_swollen = nodes.len() > html.len() + 100_000;
        let newest = nodes.next_back();
        if has_swollen || newest.is_some_and(|node| node.ancestors().nth(MOST_LEVELS).is_some()) {
            return Err(format!(
                "the page has too many open tags for `select`, which allows {MOST_LEVELS} levels; \
                 its text, title and metadata can still be read without `select`"
            )
            .into());
        }
    }
    Ok(parser.finish())
}
