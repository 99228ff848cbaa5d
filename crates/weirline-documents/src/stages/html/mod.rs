//! The `html` stage.

pub(super) mod layout;
pub(super) mod page;
mod select;
mod text;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Editor, FieldPath, Outcome, ParameterError, Stage, StageError, Value};
use page::Page;
use select::Selection;

/// Reads the HTML in a field: its text, its title, its metadata, and what CSS selectors find.
///
/// The text leaves out tags, comments, scripts, styles and the title. Entities are decoded, and
/// white space is collapsed except in `pre`. A blank line sets off paragraphs and headings, a line
/// break follows `br`, `div`, list items and rows, and a tab stands between cells.
///
/// If the field holds a list of pages, the text, title and metadata are lists too, and a selector
/// looks through all the pages in order. For an HTML file, use `extract`.
///
/// ```yaml
/// stages:
///   - html:
///       from: page
///       to: page
///       title: title
///       metadata: meta
///       select:
///         - { css: h1, to: heading }
///         - { css: a, attribute: href, pick: all, to: links }
/// ```
/// ```jsonl
/// {"page":"<title>Locks</title><meta name=author content=Staff><h1>Gates &amp; weirs</h1><p>See the <a href='/map'>map</a>."}
/// ```
/// ```jsonl
/// {"page":"Gates & weirs\n\nSee the map.","title":"Locks","meta":{"author":"Staff"},"heading":"Gates & weirs","links":["/map"]}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Html {
    /// The field that holds the HTML.
    from: FieldPath,
    /// The field for the text. Default: `from`, unless `title`, `metadata` or `select` is given.
    to: Option<FieldPath>,
    /// The field for the title, if the page has one. Default: none.
    title: Option<FieldPath>,
    /// The field for an object of the page's `language` and its `meta` tags, by their names in
    /// lower case. A name that occurs several times has a list. Default: none.
    metadata: Option<FieldPath>,
    /// Selectors, each with the field for what it finds. Default: none.
    #[serde(default)]
    select: Vec<Selection>,
}

impl Stage for Html {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        if self.select.iter().any(Selection::takes_two_things) {
            let message = "a selector has both `take` and `attribute`; keep one of them";
            return Err(ParameterError::new("select", message));
        }
        if self.title.is_none() && self.metadata.is_none() && self.select.is_empty() {
            self.to.get_or_insert_with(|| self.from.clone());
        }
        Ok(())
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        let Some(value) = document.read(&self.from)?.filter(|value| !value.is_null()) else {
            return Ok(Outcome::Missing);
        };
        let items: Vec<Value<'static>>;
        let is_list = value.json().starts_with('[');
        let sources: Vec<_> = if is_list {
            items = value.parse()?;
            items.iter().map(|item| self.source(item)).collect::<Result<_, _>>()?
        } else {
            vec![self.source(&value)?]
        };

        if self.to.is_some() || self.title.is_some() || self.metadata.is_some() {
            let pages: Vec<_> = sources.iter().map(|html| Page::read(html)).collect();
            let mut set = |to: &Option<FieldPath>, part: Part| {
                let Some(to) = to else { return Ok(()) };
                let mut values = pages.iter().map(part).collect::<Result<Vec<_>, _>>()?;
                let value =
                    if is_list { Some(Value::from_serialize(&values)?) } else { values.remove(0) };
                value.map_or(Ok(()), |value| document.set(to, value))
            };
            set(&self.to, |page| Ok(Some(Value::text(&page.text))))?;
            set(&self.title, |page| Ok(page.title.as_deref().map(Value::text)))?;
            set(&self.metadata, |page| Value::from_serialize(&page.metadata).map(Some))?;
        }
        if !self.select.is_empty() {
            let trees = sources.iter().map(|html| select::tree_of(html));
            let trees = trees.collect::<Result<Vec<_>, _>>()?;
            for selection in &self.select {
                if let Some(found) = selection.find(&trees)? {
                    document.set(&selection.to, found)?;
                }
            }
        }
        Ok(Outcome::Done)
    }
}

type Part = fn(&Page) -> serde_json::Result<Option<Value<'static>>>;

impl Html {
    fn source<'v>(&self, value: &'v Value<'_>) -> Result<Cow<'v, str>, String> {
        value.as_text().or_else(|| value.is_null().then_some(Cow::Borrowed(""))).ok_or_else(|| {
            format!(
                "`{}` holds {}, not text; name a field that holds HTML",
                self.from,
                value.kind()
            )
        })
    }
}
