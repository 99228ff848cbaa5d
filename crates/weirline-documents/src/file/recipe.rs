//! All that decides what a pipeline file makes of a document, and where that goes.

use std::path::PathBuf;

use super::node::{Content, Node};

const DECIDING: [&str; 5] = ["id_field", "parent_id_field", "action_field", "stages", "outputs"];
/// Settings of an output that change how documents get there, and not what arrives.
const OF_TRANSPORT: [&str; 12] = [
    "username",
    "user",
    "password",
    "token",
    "api_key",
    "ca",
    "batch_size",
    "batch_bytes",
    "batch_wait",
    "concurrency",
    "timeout",
    "retry_for",
];

/// It may hold secrets, so only a digest of it is ever stored.
#[derive(Default)]
pub(crate) struct Recipe {
    /// Without comments, layout and the logins of outputs.
    pub text: String,
    /// The lookup files and mappings that it may name.
    pub files: Vec<PathBuf>,
}

impl Recipe {
    pub(super) fn of(root: &Node) -> Self {
        let mut recipe = Self::default();
        for key in DECIDING {
            let Some(mut node) = root.get(key).cloned() else { continue };
            if let ("outputs", Content::List(outputs)) = (key, &mut node.content) {
                let parts = outputs.iter_mut().filter_map(entries).flatten();
                let kinds = parts.filter(|(key, _)| key.text() != "when");
                kinds.filter_map(|(_, settings)| entries(settings)).for_each(drop_transport);
            }
            recipe.text.extend([key, &node.json()]);
            recipe.add_files(&node);
        }
        recipe
    }

    fn add_files(&mut self, node: &Node) {
        let named = ["file", "mapping"].into_iter().filter_map(|key| node.get(key));
        self.files.extend(named.map(|path| path.text().into()));
        node.children().for_each(|child| self.add_files(child));
    }
}

fn entries(node: &mut Node) -> Option<&mut Vec<(Node, Node)>> {
    if let Content::Mapping(entries) = &mut node.content { Some(entries) } else { None }
}

fn drop_transport(settings: &mut Vec<(Node, Node)>) {
    settings.retain(|(key, _)| !OF_TRANSPORT.contains(&key.text()));
    for (key, value) in settings {
        if let ("url", Content::Scalar { text, .. }) = (key.text(), &mut value.content)
            && let Some(start) = text.find("://").map(|at| at + 3)
            && let Some(at) = text[start..].split(['/', '?']).next().and_then(|it| it.rfind('@'))
        {
            text.replace_range(start..=start + at, "");
        }
    }
}
