//! What a pipeline that is sent to a server may read and write there.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::environment::expand;
use super::error::{LoadError, Mistake};
use super::node::{Content, Node};
use super::uses::{Used, uses};
use super::yaml::{Written, parse_written};

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// What the operator of a server allows pipelines from its API, beyond what their own file does.
#[derive(Default, Clone, Debug)]
pub struct Allowance {
    /// The environment variables that may be used anywhere.
    pub variables: Vec<String>,
    /// The folders whose files may be read and written.
    pub folders: Vec<PathBuf>,
    /// Files and folders that stay out of reach even within `folders`.
    pub forbidden: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Output,
    Mapping,
    Certificates,
    Credentials,
    Table,
    Attachments,
}

impl Allowance {
    /// Checks `text` without building a stage, opening a file or reading a variable that it may
    /// not use. `operators_text` is the file that the server was started with.
    ///
    /// # Errors
    /// If it is not YAML, or at the first variable or path that is not allowed.
    pub fn vet(&self, text: &str, origin: &str, operators_text: &str) -> Result<(), LoadError> {
        let text = text.trim_start_matches('\u{FEFF}');
        let operators = parse_written(operators_text.trim_start_matches('\u{FEFF}')).ok();
        let operators = operators.as_ref().map(|file| &file.root);
        let vetted = parse_written(text).and_then(|file| {
            self.vet_variables(&file, operators)?;
            self.vet_paths(&file.root, operators)
        });
        vetted.map_err(|mistake| LoadError::new(mistake, text, origin))
    }

    fn vet_variables(&self, file: &Written, operators: Option<&Node>) -> Result<(), Mistake> {
        let has_variable = |text: &str| text.contains("${");
        let own = operators.map(|root| uses(root, has_variable)).unwrap_or_default();
        let own: HashSet<_> = own.into_iter().map(|used| used.usage).collect();
        let mut seen = HashSet::new();
        for Used { usage, node, .. } in uses(&file.root, has_variable) {
            seen.insert(node.place);
            // Even there, a key that is "given twice" would tell what a variable holds.
            let is_unread = matches!(usage.path[..], ["inputs" | "tests", ..]) && !usage.is_key;
            if !is_unread && !own.contains(&usage) {
                self.vet_text(usage.text).map_err(|why| Mistake::at(node.place, why))?;
            }
        }
        // What a merge overrides is in no tree, but its variables are read.
        let mut overridden = file.scalars.iter().filter(|it| !seen.contains(&it.place));
        overridden
            .try_for_each(|it| self.vet_text(&it.text).map_err(|why| Mistake::at(it.place, why)))
    }

    fn vet_text(&self, text: &str) -> Result<(), String> {
        let refused = RefCell::new(None);
        expand(text, &|name| {
            if !self.variables.iter().any(|allowed| allowed == name) {
                refused.borrow_mut().get_or_insert_with(|| name.to_owned());
            }
            Some(String::new())
        })?;
        refused.into_inner().map_or(Ok(()), |name| {
            Err(format!(
                "a pipeline sent to the server may use `${{{name}}}` only as the server's own file \
                 does, with the same address beside it; start the server with `--allow-env {name}`"
            ))
        })
    }

    fn vet_paths(&self, root: &Node, operators: Option<&Node>) -> Result<(), Mistake> {
        let own = operators.map(paths).unwrap_or_default().into_iter();
        let own = own.filter_map(|(purpose, node)| Some((purpose, filled_in(node).ok()?)));
        let own: HashSet<_> = own.map(|(purpose, path)| (purpose, PathBuf::from(path))).collect();
        let own_resolved: HashSet<_> = own
            .iter()
            .filter_map(|(purpose, path)| Some((*purpose, resolve(path).ok()?)))
            .collect();
        let all = |paths: &[PathBuf]| Vec::from_iter(paths.iter().flat_map(|it| resolve(it)));
        let (folders, forbidden) = (all(&self.folders), all(&self.forbidden));
        for (purpose, node) in paths(root) {
            let refuse = |why: String| Mistake::at(node.place, why);
            let (shown, path) = (node.text(), filled_in(node).map_err(refuse)?);
            let is_standard = purpose == Purpose::Output && matches!(&*path, "-" | "/dev/stdout");
            if is_standard || own.contains(&(purpose, PathBuf::from(&path))) {
                continue;
            }
            let path = resolve(Path::new(&path)).ok();
            if path.clone().is_some_and(|path| own_resolved.contains(&(purpose, path))) {
                continue;
            }
            let Some(path) = path.filter(|path| folders.iter().any(|it| path.starts_with(it)))
            else {
                let verb = if purpose == Purpose::Output { "write" } else { "read" };
                return Err(refuse(format!(
                    "a pipeline sent to the server may not {verb} `{shown}`; start the server \
                     with `--allow-dir` and a folder that holds it"
                )));
            };
            let reads_into =
                |it: &PathBuf| purpose == Purpose::Attachments && it.starts_with(&path);
            if forbidden.iter().any(|it| path.starts_with(it) || reads_into(it)) {
                return Err(refuse(format!(
                    "`{shown}` reaches the server's own data or pipeline files, which \
                     `--allow-dir` does not open; name another path"
                )));
            }
        }
        Ok(())
    }
}

fn filled_in(node: &Node) -> Result<String, String> {
    expand(node.text(), &|name| std::env::var(name).ok()).map(|(text, _)| text)
}

/// The values of `keys`. There can be several of one key, if variables spell it.
fn values<'a>(node: &'a Node, keys: &'a [&str]) -> impl Iterator<Item = &'a Node> {
    let is_wanted = |key: &Node| filled_in(key).is_ok_and(|key| keys.contains(&&*key));
    let entries = node.entries().unwrap_or_default().iter();
    entries.filter(move |(key, _)| is_wanted(key)).map(|(_, value)| value)
}

/// Every path that a served pipeline reads or writes.
fn paths(root: &Node) -> Vec<(Purpose, &Node)> {
    type Keys = &'static [&'static str];
    const FILES: Keys = &["jsonl", "csv", "tsv"];
    const SERVICES: Keys = &["opensearch", "elasticsearch", "solr", "http", "jetstream"];
    const SITES: [(Keys, Keys, Keys, Purpose); 6] = [
        (&["stages"], &["map"], &["file"], Purpose::Table),
        (&["stages"], &["attach"], &["folder"], Purpose::Attachments),
        (&["outputs"], FILES, &["path"], Purpose::Output),
        (&["outputs"], SERVICES, &["mapping"], Purpose::Mapping),
        (&["outputs"], SERVICES, &["ca"], Purpose::Certificates),
        (&["outputs"], SERVICES, &["credentials"], Purpose::Credentials),
    ];
    let items = |list| values(root, list).flat_map(|list| list.items().unwrap_or_default());
    let mut found = Vec::from_iter(items(&["outputs"]).map(|item| (Purpose::Output, item)));
    for (list, kinds, key, purpose) in SITES {
        for settings in items(list).flat_map(|item| values(item, kinds)) {
            // Serde also takes settings from a list, in the order of their declaration.
            let listed = settings.items().unwrap_or_default();
            found.extend(values(settings, key).chain(listed).map(|path| (purpose, path)));
        }
    }
    found.retain(|(_, node)| matches!(node.content, Content::Scalar { .. }) && !node.is_null());
    found.sort_by_key(|(_, node)| (node.place.line, node.place.column));
    found
}

/// The absolute path without links or `..`. Unlike `canonicalize`, it need not exist yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    'links: for _ in 0..MAX_LINKS {
        let (mut resolved, mut parts) = (PathBuf::new(), path.components());
        while let Some(part) = parts.next() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                _ => match std::fs::read_link(resolved.join(part)) {
                    Ok(target) => {
                        path = resolved.join(target).join(parts.as_path());
                        continue 'links;
                    }
                    // Where case is ignored, this gives the one spelling.
                    Err(_) => {
                        resolved.push(part);
                        resolved = resolved.canonicalize().unwrap_or(resolved);
                    }
                },
            }
        }
        return Ok(resolved);
    }
    Err(io::ErrorKind::InvalidFilename.into())
}
