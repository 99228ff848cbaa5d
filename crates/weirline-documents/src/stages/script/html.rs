//! A page as a tree of elements, for scripts.

use std::sync::{Arc, Mutex};

use ego_tree::NodeId;
use ego_tree::iter::Edge;
use html5ever::tendril::TendrilSink;
use rhai::{Array, Dynamic, Engine, Map};
use scraper::{ElementRef, Html, HtmlTreeSink, Node, Selector};

use super::Fallible;
use super::engine::{check_size, check_time};
use crate::lock::lock;

/// The elements that stand apart from the text around them.
const BLOCKS: &str = "address article aside blockquote body br caption dd details div dl dt \
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr li main menu \
    nav noscript ol p pre section summary table tbody td tfoot th thead title tr ul";

/// An element, or the whole page. The tree is not `Sync`, as a script's values must be.
#[derive(Clone)]
struct Element(Arc<Mutex<Html>>, NodeId);

pub(crate) fn selector(css: &str) -> Result<Selector, String> {
    Selector::parse(css).map_err(|_| format!("`{css}` is not a CSS selector"))
}

fn parse(mut html: &str) -> Fallible<Element> {
    let mut options = html5ever::ParseOpts::default();
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    // Deep nesting is slow to parse, so look at the clock on the way.
    while !html.is_empty() {
        let (piece, rest) = html.split_at(html.floor_char_boundary(4096));
        parser.process(piece.into());
        check_time()?;
        html = rest;
    }
    let page = parser.finish();
    let root = page.tree.root().id();
    Ok(Element(Arc::new(Mutex::new(page)), root))
}

impl Element {
    /// The page itself is read as its `html` element.
    fn with<T>(&self, read: impl FnOnce(ElementRef<'_>) -> T) -> T {
        let page = lock(&self.0);
        let element = page.tree.get(self.1).and_then(ElementRef::wrap);
        read(element.unwrap_or_else(|| page.root_element()))
    }

    /// `:scope` stands for any one of `scopes`.
    fn select(&self, css: &str, scopes: &[NodeId]) -> Fallible<Array> {
        let selector = selector(css)?;
        self.with(|root| {
            let mut found = Array::new();
            for element in root.descendent_elements().filter(|it| it.id() != self.1) {
                let mut scopes =
                    scopes.iter().map(|id| root.tree().get(*id).and_then(ElementRef::wrap));
                if scopes.any(|scope| selector.matches_with_scope(&element, scope)) {
                    found.push(Dynamic::from(Self(self.0.clone(), element.id())));
                }
                check_time().and_then(|()| check_size(0, found.len()))?;
            }
            Ok(found)
        })
    }
}

fn text(root: ElementRef<'_>, is_own: bool) -> String {
    let is_pre = |node: &Node| node.as_element().is_some_and(|it| it.name() == "pre");
    let mut in_pre = root.ancestors().filter(|it| is_pre(it.value())).count();
    let mut text = String::new();
    let space = |text: &mut String| {
        if !text.ends_with(|last: char| last.is_ascii_whitespace()) {
            text.push(' ');
        }
    };
    for edge in root.traverse() {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        let opens = matches!(edge, Edge::Open(_));
        if is_pre(node.value()) {
            in_pre = if opens { in_pre + 1 } else { in_pre - 1 };
        }
        let parent = node.parent().and_then(ElementRef::wrap);
        let is_code = parent.is_some_and(|it| matches!(it.value().name(), "script" | "style"));
        match node.value() {
            _ if is_code || is_own && parent != Some(root) => {}
            Node::Element(element) if BLOCKS.split(' ').any(|name| name == element.name()) => {
                space(&mut text);
            }
            Node::Text(words) if opens => {
                words.chars().for_each(|next| match in_pre == 0 && next.is_ascii_whitespace() {
                    true => space(&mut text),
                    false => text.push(next),
                })
            }
            _ => {}
        }
    }
    text.trim_ascii().to_owned()
}

fn attributes(element: ElementRef<'_>) -> Map {
    element.value().attrs().map(|(name, value)| (name.into(), value.into())).collect()
}

pub(super) fn register(engine: &mut Engine) {
    engine
        .register_type_with_name::<Element>("element")
        .register_fn("parse_html", parse)
        .register_fn("select", |it: &mut Element, css: &str| it.select(css, &[it.1]))
        .register_fn("select", |it: &mut Element, css: &str, scopes: Array| {
            let scopes = scopes.into_iter().filter_map(Dynamic::try_cast::<Element>);
            let own = scopes.filter(|scope| Arc::ptr_eq(&scope.0, &it.0));
            it.select(css, &Vec::from_iter(own.map(|scope| scope.1)))
        })
        .register_get("name", |it: &mut Element| it.with(|it| it.value().name().to_owned()))
        .register_get("text", |it: &mut Element| it.with(|it| text(it, false)))
        .register_get("own_text", |it: &mut Element| it.with(|it| text(it, true)))
        .register_get("html", |it: &mut Element| it.with(|it| it.html()))
        .register_get("attributes", |it: &mut Element| it.with(attributes));
}
