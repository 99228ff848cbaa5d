//! Java's regular expressions, rewritten in the syntax of scripts.

mod case;
mod characters;

use std::fmt::Write;

use self::characters::LINE_BREAK;
use super::parameters::{Problem, Translated};
use crate::stages::script::compile_regex;

/// What ends a line in Java, beside `\n` and `\r`.
const RARE_ENDS: &str = r"\x85\u2028\u2029";
const MAX_DEPTH: usize = 32;

pub(super) struct Pattern {
    pub text: String,
    pub groups: usize,
}

/// A pattern to search with. `flags` are Java's inline ones, such as `s`.
pub(super) fn search(java: &str, flags: &str) -> Translated<Pattern> {
    translate(java, flags, false)
}

/// A pattern that has to match all of a text.
pub(super) fn whole(java: &str, flags: &str) -> Translated<String> {
    translate(java, flags, true).map(|pattern| pattern.text)
}

/// The only text that a pattern matches, if it is as plain as that.
pub(super) fn as_literal(java: &str) -> Option<String> {
    let mut characters = java.chars();
    let mut text = String::new();
    while let Some(next) = characters.next() {
        text.push(match next {
            '\\' => characters.next().filter(char::is_ascii_punctuation)?,
            _ if "^$.|?*+()[]{}".contains(next) => return None,
            _ => next,
        });
    }
    Some(text)
}

fn translate(java: &str, flags: &str, is_whole: bool) -> Translated<Pattern> {
    let java_text = unquote(java);
    let mut reader =
        Reader { rest: &java_text, flags: flags.into(), is_whole, ..Reader::default() };
    let text = reader.alternatives(0).and_then(|text| {
        if !reader.rest.is_empty() {
            return Err("a `)` closes no group".to_owned());
        }
        let text = if is_whole { format!("^(?:{text})$") } else { text };
        let text = if reader.has_dot { format!("(?s){text}") } else { text };
        compile_regex(&text).map(|_| text)
    });
    let text = text.map_err(|why| {
        Problem::Remote(format!("the regular expression `{java}` cannot be translated: {why}"))
    })?;
    Ok(Pattern { text, groups: reader.groups.len() })
}

/// With each `\Q...\E` spelled out in escapes, which is also Java's first step.
fn unquote(java: &str) -> String {
    let (mut text, mut characters) = (String::new(), java.chars());
    while let Some(next) = characters.next() {
        match (next, characters.as_str().strip_prefix('Q')) {
            ('\\', Some(quoted)) => {
                let (inside, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
                inside.chars().for_each(|it| _ = write!(text, r"\x{{{:X}}}", u32::from(it)));
                characters = rest.chars();
            }
            ('\\', None) => text.extend([next].into_iter().chain(characters.next())),
            _ => text.push(next),
        }
    }
    text
}

type Read<T> = Result<T, String>;

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    /// Those in force. None reaches the result: each is spelled out where it applies.
    flags: String,
    /// The name, if any, of each group so far.
    groups: Vec<&'a str>,
    /// The numbers of the closed groups that can hold nothing but ASCII.
    ascii_groups: Vec<usize>,
    has_dot: bool,
    is_whole: bool,
}

impl<'a> Reader<'a> {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn take(&mut self, mark: &str) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Read<char> {
        let next = self.rest.chars().next().ok_or("it ends too soon")?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn until(&mut self, end: char) -> Read<&'a str> {
        let (inside, rest) = self.rest.split_once(end).ok_or(format!("a `{end}` is missing"))?;
        self.rest = rest;
        Ok(inside)
    }

    fn skip_comments(&mut self) {
        while self.has('x') {
            self.rest = self.rest.trim_ascii_start();
            if !self.take("#") {
                break;
            }
            self.rest = self.rest.trim_start_matches(|next| !matches!(next, '\n' | '\r'));
        }
    }

    /// Up to the end of the pattern, or of the group.
    fn alternatives(&mut self, depth: usize) -> Read<String> {
        let mut text = String::new();
        loop {
            self.skip_comments();
            if self.rest.is_empty() || self.rest.starts_with(')') {
                return Ok(text);
            } else if self.take("|") {
                text.push('|');
            } else {
                let atom = self.atom(depth)?;
                text += &self.repeated(atom)?;
            }
        }
    }

    fn repeated(&mut self, atom: String) -> Read<String> {
        self.skip_comments();
        let count = match ["*", "+", "?", "{"].into_iter().find(|mark| self.take(mark)) {
            None => return Ok(atom),
            Some("{") => self.count()?,
            Some(mark) => mark.to_owned(),
        };
        // Java does not go back into a repeated `\R`, unless that is in an optional group.
        let inside = atom.strip_prefix("(?:").or(atom.strip_prefix('('));
        let is_grouped = inside.and_then(|it| it.strip_suffix(')')) == Some(LINE_BREAK);
        let is_atomic = atom == LINE_BREAK || (is_grouped && !matches!(&*count, "?" | "{0,1}"));
        let atom = if is_atomic { format!("(?>{atom})") } else { atom };
        self.skip_comments();
        match ["?", "+"].into_iter().find(|mark| self.take(mark)) {
            _ if atom.is_empty() => Err("there is nothing to repeat".into()),
            Some("+") => Ok(format!("(?>{atom}{count})")),
            lazy => Ok(format!("{atom}{count}{}", lazy.unwrap_or_default())),
        }
    }

    fn count(&mut self) -> Read<String> {
        let count = self.until('}')?;
        let (least, most) = count.split_once(',').unwrap_or((count, ""));
        let number = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
        match number(least).is_some() && (most.is_empty() || number(most) >= number(least)) {
            true => Ok(format!("{{{count}}}")),
            false => Err("a `{` starts no valid count".into()),
        }
    }

    fn atom(&mut self, depth: usize) -> Read<String> {
        Ok(match self.next()? {
            '(' => self.group(depth + 1)?,
            '[' => self.class(depth + 1)?,
            '.' if self.has('s') => {
                self.has_dot = true;
                ".".into()
            }
            '.' if self.has('d') => r"[^\n]".into(),
            '.' => format!(r"[^\n\r{RARE_ENDS}]"),
            '^' if !self.has('m') => "^".into(),
            '^' if self.has('d') => r"(?:(?m:^)(?!\z))".into(),
            '^' => format!(r"(?:(?:^|(?<=[\n{RARE_ENDS}])|(?<=\r)(?!\n))(?!\z))"),
            // Needs no look-around, so the pattern can run without backtracking.
            '$' if self.is_whole && self.rest.is_empty() => String::new(),
            '$' if !self.has('m') => self.last_line_end(),
            '$' if self.has('d') => "(?m:$)".into(),
            '$' => format!(r"(?=\z|[\r{RARE_ENDS}]|(?<!\r)\n)"),
            '*' | '+' | '?' | '{' => return Err("there is nothing to repeat".into()),
            '\\' => self.escape()?,
            other => self.literal(other),
        })
    }

    fn last_line_end(&self) -> String {
        match self.has('d') {
            true => r"(?=\n?\z)".into(),
            false => format!(r"(?=(?:\r\n|(?<!\r)\n|[\r{RARE_ENDS}])?\z)"),
        }
    }

    fn other_cases(&self, first: char, last: char) -> Vec<(char, char)> {
        if self.has('i') { case::others(first, last, self.has('u')) } else { Vec::new() }
    }

    fn literal(&self, character: char) -> String {
        match self.other_cases(character, character).is_empty() {
            true => spell(character, r"\.+*?()|[]{}^$#"),
            false => format!("[{}]", self.range(character, character)),
        }
    }

    /// For the inside of a class, with the other case of its letters where that counts.
    fn range(&self, first: char, last: char) -> String {
        let one = |(first, last)| match (spell(first, r"\[]^-&~:"), first == last) {
            (first, true) => first,
            (first, false) => format!("{first}-{}", spell(last, r"\[]^-&~:")),
        };
        [(first, last)].into_iter().chain(self.other_cases(first, last)).map(one).collect()
    }

    fn group(&mut self, depth: usize) -> Read<String> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply".into());
        }
        let outer_flags = self.flags.clone();
        let plain = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|it| self.take(it));
        let opening = if let Some(opening) = plain {
            opening
        } else if self.take("?<") {
            let name = self.until('>')?;
            self.groups.push(name);
            ""
        } else if self.take("?") {
            let mut is_on = true;
            loop {
                match self.next()? {
                    ')' => return Ok(String::new()),
                    ':' => break "?:",
                    '-' => is_on = false,
                    flag if !"idmsuxU".contains(flag) => {
                        return Err(format!("`{flag}` is no flag"));
                    }
                    'U' if is_on => self.flags += "Uu",
                    'U' => self.flags.retain(|own| !matches!(own, 'U' | 'u')),
                    flag if is_on => self.flags.push(flag),
                    flag => self.flags.retain(|own| own != flag),
                }
            }
        } else {
            self.groups.push("");
            ""
        };
        let number = self.groups.len();
        let inside = self.alternatives(depth)?;
        if opening.is_empty() && matches_only_ascii(&inside) {
            self.ascii_groups.push(number);
        }
        self.until(')')?;
        self.flags = outer_flags;
        Ok(format!("({opening}{inside})"))
    }
}

/// Whether a rewritten pattern surely matches no other characters.
fn matches_only_ascii(pattern: &str) -> bool {
    let mut rest = pattern.chars();
    while let Some(next) = rest.next() {
        let is_ascii = match next {
            '\\' => rest.next().is_some_and(|it| match it {
                'x' => rest.as_str().starts_with(|digit: char| digit.is_digit(8)),
                _ => it.is_ascii_punctuation() || "nrtbBAz".contains(it),
            }),
            '[' => !rest.as_str().starts_with('^'),
            _ => next.is_ascii() && next != '.',
        };
        if !is_ascii {
            return false;
        }
    }
    true
}

/// `character`, with a backslash if it is `special`.
fn spell(character: char, special: &str) -> String {
    match character {
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        ':' if special.contains(':') => r"\x3A".into(),
        _ if character.is_control() => format!(r"\x{:02X}", u32::from(character)),
        _ if special.contains(character) => format!(r"\{character}"),
        _ => character.to_string(),
    }
}
