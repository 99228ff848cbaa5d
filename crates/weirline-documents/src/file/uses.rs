//! What each value of a pipeline file is used for, and where it would be sent.

use super::node::{Content, Node};
use super::stages::SETTINGS;

/// How the keys end that say where a value goes. A worker's parameters have names of their own.
const ADDRESSES: [&str; 6] = ["url", "uri", "host", "hosts", "server", "endpoint"];

/// Two values with the same use do the same thing, and reach the same place.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Use<'a> {
    /// The keys that lead to the value, from the root. Positions in lists do not count.
    pub path: Vec<&'a str>,
    pub is_key: bool,
    /// As it is written, without variables filled in.
    pub text: &'a str,
    /// A digest of the kind, and of the addresses beside the value and beside its parents.
    destination: Destination,
}

type Destination = [u8; 32];

pub(super) struct Used<'a> {
    pub usage: Use<'a>,
    pub node: &'a Node,
    /// The stage or output that it is part of.
    pub item: &'a Node,
}

/// The uses of the scalars that are `wanted`, in order. An alias is one more use of its anchor.
pub(super) fn uses<'a>(root: &'a Node, wanted: fn(&str) -> bool) -> Vec<Used<'a>> {
    let mut walk = Walk { wanted, path: Vec::new(), found: Vec::new() };
    walk.visit(root, root, [0; 32], false);
    walk.found
}

struct Walk<'a> {
    wanted: fn(&str) -> bool,
    path: Vec<&'a str>,
    found: Vec<Used<'a>>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a Node, item: &'a Node, destination: Destination, is_key: bool) {
        match &node.content {
            Content::Scalar { text, .. } if (self.wanted)(text) => {
                let usage = Use { path: self.path.clone(), is_key, text, destination };
                self.found.push(Used { usage, node, item });
            }
            Content::Scalar { .. } => {}
            Content::List(children) => {
                for child in children {
                    let item = if self.path.len() == 1 { child } else { item };
                    self.visit(child, item, destination, false);
                }
            }
            Content::Mapping(entries) => {
                let destination = narrowed(destination, node, self.path.len() == 1);
                for (key, value) in entries {
                    self.visit(key, item, destination, true);
                    self.path.push(key.text());
                    self.visit(value, item, destination, false);
                    self.path.pop();
                }
            }
        }
    }
}

fn narrowed(outer: Destination, mapping: &Node, is_item: bool) -> Destination {
    use sha2::{Digest, Sha256};

    let entries = mapping.entries().unwrap_or_default().iter();
    let mut deciding = Vec::from_iter(entries.filter_map(|(key, value)| {
        let name = key.text();
        match is_item {
            // The id of a `remote` stage names the worker that gets its parameters.
            true if name == "id" && mapping.get("remote").is_some() => Some((name, value.json())),
            true => (!SETTINGS.contains(&name)).then(|| (name, String::new())),
            false => is_address(name).then(|| (name, value.json())),
        }
    }));
    deciding.sort();
    Sha256::new().chain_update(outer).chain_update(format!("{deciding:?}")).finalize().into()
}

/// A key that comes from a variable may turn out to be any key.
fn is_address(key: &str) -> bool {
    let key = key.to_lowercase();
    matches!(&*key, "from" | "ca")
        || key.contains("${")
        || ADDRESSES.iter().any(|ending| key.ends_with(ending))
}
