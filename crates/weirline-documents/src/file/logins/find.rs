//! What a login looks like. Each function marks the bytes that belong to one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::file::error::Place;
use crate::file::node::{Content, Node};
use crate::file::yaml::{Written, parse_written};

/// The name of a key, a parameter or a variable that holds a secret.
const NAME: &str = r"(?:\bpass|[a-z0-9_.-]*(?:pas+w[a-z0-9_]*|passphrase|pwd|secret|token|authorization
    |credentials?|(?:api|secret|access|private)[_-]?key))";
const HARMLESS_HEADERS: [&str; 4] = ["accept", "accept-language", "content-type", "user-agent"];

type Pattern = LazyLock<Regex>;

static SECRET_NAME: Pattern = LazyLock::new(|| compile("^NAME$"));
/// Within any text: in a URL, a connection string, a variable's default or a JSON object.
static IN_TEXT: Pattern = LazyLock::new(|| {
    compile(
        r#"://(?:\$\{[^}]*\}|[^/:\s])*:(\S+)@
        | [?&;](?:NAME|key|sig|signature|auth)=((?:\\.|[^&\s"\\])+)
        | \$\{NAME:-([^}]+)\}
        | "NAME"\s*:\s*"((?:\\.|[^"\\])+)"
        | \\"NAME\\"\s*:\s*\\"(.+?)\\" "#,
    )
});
/// A string that code gives to a secret's name: as it is written, and as within double quotes.
static IN_CODE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    // Other strings are matched too, or the end of `"no token: "` would be taken for a start.
    let pattern = r#"(?:NAME | QUOTE NAME QUOTE \]?) \s* (?:\+?=|:|\?\?=?) \s*
            (?: QUOTE ((?:LETTER|\n)+) QUOTE | `([^`]+)` | \#+ QUOTE ((?s:.)*?) QUOTE \# )
        | QUOTE LETTER* QUOTE | ' QUOTE '"#;
    let plain = (r#"""#, r#"(?:\\(?s:.)|[^"\\\n])"#);
    let escaped = (r#"\\""#, r#"(?:\\\\(?:\\.|[^\\])|\\[^"\\]|[^"\\\n])"#);
    [plain, escaped]
        .map(|(quote, letter)| compile(&pattern.replace("QUOTE", quote).replace("LETTER", letter)))
});
/// In a line that cannot be parsed.
static IN_LINE: Pattern = LazyLock::new(|| {
    compile(
        r#"^[\s-]*["']?NAME["']?\s*:\s*(.+)
        | [{,\s]["']?NAME["']?\s*:\s*("(?:\\.|[^"])*"|'(?:''|[^'])*'|(?:\$\{[^}]*\}|[^,}])+)
        | \bheaders["']?\s*:\s*\{((?:\$\{[^}]*\}|[^}])+)"#,
    )
});
static WITHOUT_COLON: Pattern = LazyLock::new(|| compile(r#"^[\s-]*["']?NAME["']?[\s=]+([^:].*)"#));
static BLOCK_HEADER: Pattern = LazyLock::new(|| compile(r":\s+([|>][0-9+-]{0,2})\s*$"));
static URL_PATH: Pattern = LazyLock::new(|| compile(r"(?:://[^/\s]*|^\$\{[^}/]*\})/((?s).+)"));
static URL_PATH_IN_LINE: Pattern = LazyLock::new(|| compile(r#"://[^/\s]*/([^\s"',]+)"#));
static VARIABLE: Pattern = LazyLock::new(|| compile(r"\$\$\{|(\$\{[a-z0-9_]+)(?:(:-)[^}]*)?(\})"));
/// What is no secret before a variable.
static SCHEME: Pattern =
    LazyLock::new(|| compile(r#"(?:^|[\s:])["']?((?:bearer|basic|apikey|token)\s+)\$\{"#));

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?ix){}", pattern.replace("NAME", NAME))).expect("a constant pattern")
}

/// Sets the marks of every group of every match.
fn mark(pattern: &Regex, text: &str, marks: &mut [bool], is_secret: bool) {
    for found in pattern.captures_iter(text) {
        found.iter().skip(1).flatten().for_each(|group| marks[group.range()].fill(is_secret));
    }
}

/// Marks the logins that a text holds, whatever its key.
fn mark_within(text: &str, marks: &mut [bool]) {
    IN_CODE.iter().chain([&*IN_TEXT]).for_each(|pattern| mark(pattern, text, marks, true));
}

#[cfg(feature = "hydra")]
pub(crate) fn is_secret_name(key: &str) -> bool {
    SECRET_NAME.is_match(key)
}

/// Where a text such as a URL or a connection string holds a secret, in order.
#[cfg(feature = "hydra")]
pub(crate) fn logins_in(text: &str) -> Vec<Range<usize>> {
    let mut marks = vec![false; text.len()];
    mark(&IN_TEXT, text, &mut marks, true);
    runs(&marks)
}

/// For each byte of a pipeline file, valid or not, whether it is part of a login.
pub(super) fn in_file(text: &str) -> Vec<bool> {
    parse_written(text).map_or_else(|_| in_broken_file(text), |file| in_parsed_file(text, &file))
}

pub(super) fn in_broken_file(text: &str) -> Vec<bool> {
    let (mut marks, mut lines, mut start) = (vec![false; text.len()], Lines::default(), 0);
    for line in text.split_inclusive('\n') {
        let code = line.len() - line.trim_start_matches([' ', '#']).len();
        let marks = &mut marks[start..start + line.len()];
        mark(&WITHOUT_COLON, line, marks, true);
        lines.mark(&line[code..], code, &mut marks[code..]);
        start += line.len();
    }
    marks
}

fn in_parsed_file(text: &str, file: &Written) -> Vec<bool> {
    let mut marks = vec![false; text.len()];
    let mut extents = HashMap::new();
    note_extents(&file.root, &mut Vec::new(), false, &mut extents);
    for scalar in &file.scalars {
        let inside = scalar.inside();
        let (Some(source), Some(marks)) = (text.get(inside.clone()), marks.get_mut(inside)) else {
            continue;
        };
        match extents.get(&scalar.place) {
            Some(Extent::Whole) => marks.fill(true),
            Some(Extent::UrlPath) => mark(&URL_PATH, source, marks, true),
            None => {}
        }
        mark_within(source, marks);
        spare(source, marks);
    }
    let (mut lines, mut done) = (Lines::default(), 0);
    for comment in comments(text, file) {
        if text.get(done..comment.start).is_none_or(|between| !between.trim().is_empty()) {
            lines = Lines::default();
        }
        done = comment.end;
        let line = text[comment.clone()].trim_start_matches([' ', '#']);
        let start = comment.end - line.len();
        lines.mark(line, start - comment.start, &mut marks[start..comment.end]);
    }
    marks
}

/// Each from its `#` to the end of its line.
pub(super) fn comments(text: &str, file: &Written) -> Vec<Range<usize>> {
    let (mut found, mut from) = (Vec::new(), 0);
    let scalars = file.scalars.iter().map(|it| it.source.clone()).filter(|it| !it.is_empty());
    for scalar in scalars.chain(std::iter::once(text.len()..text.len())) {
        while let Some(at) = text.get(from..scalar.start).and_then(|gap| gap.find('#')) {
            let start = from + at;
            from = start + 1;
            if text[..start].chars().next_back().is_none_or(char::is_whitespace) {
                from = text[start..].find(['\n', '\r']).map_or(text.len(), |end| start + end);
                found.push(start..from);
            }
        }
        from = from.max(scalar.end);
    }
    found
}

#[derive(Clone, Copy)]
enum Extent {
    UrlPath,
    Whole,
}

/// An alias has the place of its anchor, so a value is hidden there if any use of it is a login.
fn note_extents<'a>(
    node: &'a Node,
    path: &mut Vec<&'a str>,
    is_secret: bool,
    extents: &mut HashMap<Place, Extent>,
) {
    match &node.content {
        Content::Scalar { .. } if node.is_null() || matches!(node.text(), "true" | "false") => {}
        Content::Scalar { .. } if is_secret => _ = extents.insert(node.place, Extent::Whole),
        Content::Scalar { .. } if path[..] == ["outputs", "http", "url"] => {
            extents.entry(node.place).or_insert(Extent::UrlPath);
        }
        Content::Scalar { .. } => {}
        Content::List(items) => {
            items.iter().for_each(|item| note_extents(item, path, is_secret, extents));
        }
        Content::Mapping(entries) => {
            for (key, value) in entries {
                let key = key.text();
                let is_secret = is_secret
                    || SECRET_NAME.is_match(key)
                    || path.last().is_some_and(|it| is_headers(it) && !is_harmless(key));
                path.push(key);
                note_extents(value, path, is_secret, extents);
                path.pop();
            }
        }
    }
}

fn is_headers(key: &str) -> bool {
    key.to_lowercase().ends_with("headers")
}

fn is_harmless(header: &str) -> bool {
    HARMLESS_HEADERS.iter().any(|harmless| header.eq_ignore_ascii_case(harmless))
}

/// Reads lines that are commented out or cannot be parsed, by their indentation alone.
#[derive(Default)]
struct Lines {
    /// The indentation of the key of a secret, of `headers` and of a webhook, while under it.
    under: [Option<usize>; 3],
}

impl Lines {
    fn mark(&mut self, line: &str, indentation: usize, marks: &mut [bool]) {
        let entry = line.trim_start_matches(['-', ' ', '\t']);
        if entry.trim().is_empty() {
            return;
        }
        let start = line.len() - entry.len();
        let indentation = indentation + start;
        self.under = self.under.map(|under| under.filter(|&under| under < indentation));
        let (key, value) = entry.split_once(':').unwrap_or(("", entry));
        let key = key.trim_matches(['"', '\'', ' ']);
        let [secret, headers, webhook] = &mut self.under;
        if secret.is_some() {
            marks[start..].fill(true);
        } else if headers.is_some() && !is_harmless(key) {
            marks[line.len() - value.len()..].fill(true);
        }
        let opens = [SECRET_NAME.is_match(key), is_headers(key), key == "http"];
        if webhook.is_some() || (opens[2] && !value.starts_with("//")) {
            mark(&URL_PATH_IN_LINE, line, marks, true);
        }
        for (under, opens) in self.under.iter_mut().zip(opens) {
            *under = under.or(opens.then_some(indentation));
        }
        mark(&IN_LINE, line, marks, true);
        mark_within(line, marks);
        mark(&BLOCK_HEADER, line, marks, false);
        spare(line, marks);
    }
}

/// Takes the marks off variables, and off the space that gives a text its lines and indentation.
fn spare(text: &str, marks: &mut [bool]) {
    if !marks.contains(&true) {
        return;
    }
    mark(&VARIABLE, text, marks, false);
    mark(&SCHEME, text, marks, false);
    let (has_variables, mut start) = (text.contains("${"), 0);
    for line in text.split_inclusive(['\n', '\r']) {
        for run in runs(&marks[start..start + line.len()]) {
            let marked = line.get(run.clone()).unwrap_or_default();
            // Such as the quotes around a variable, or the `/` between two.
            let is_joint = has_variables && marked.chars().all(|it| "\"'/: ".contains(it));
            let blank = [' ', '\t', '\n', '\r'];
            let secret = if is_joint { "" } else { marked.trim_matches(blank) };
            let from = run.start + marked.len() - marked.trim_start_matches(blank).len();
            marks[start + run.start..start + run.end].fill(false);
            marks[start + from..start + from + secret.len()].fill(true);
        }
        start += line.len();
    }
}

/// The stretches of marked bytes.
pub(super) fn runs(marks: &[bool]) -> Vec<Range<usize>> {
    let mut end = 0;
    let runs = marks.chunk_by(|a, b| a == b).filter_map(|run| {
        end += run.len();
        run[0].then_some(end - run.len()..end)
    });
    runs.collect()
}
