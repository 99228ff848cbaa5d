//! Java's regular expressions, rewritten in the syntax of scripts.

use std::fmt::Write;

use super::parameters::{Problem, Translated};
use crate::stages::script::compile_regex;

/// What ends a line in Java, beside `\n` and `\r`.
const RARE_ENDS: &str = r"\x85\u2028\u2029";
const VERTICAL: &str = r"\n\x0B\f\r\x85\u2028\u2029";
const HORIZONTAL: &str = r" \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000";
const POSIX: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];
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

enum Item {
    Character(char),
    /// As it is written inside `[ ]`.
    Set(String),
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    /// Those in force. None reaches the result: each is spelled out where it applies.
    flags: String,
    /// The name, if any, of each group so far.
    groups: Vec<&'a str>,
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
            Some("{") => match self.until('}')? {
                count
                    if count.splitn(2, ',').all(|it| it.bytes().all(|it| it.is_ascii_digit()))
                        && count.starts_with(|first: char| first.is_ascii_digit()) =>
                {
                    format!("{{{count}}}")
                }
                _ => return Err("a `{` starts no count".into()),
            },
            Some(mark) => mark.to_owned(),
        };
        self.skip_comments();
        match ["?", "+"].into_iter().find(|mark| self.take(mark)) {
            _ if atom.is_empty() => Err("there is nothing to repeat".into()),
            Some("+") => Ok(format!("(?>{atom}{count})")),
            lazy => Ok(format!("{atom}{count}{}", lazy.unwrap_or_default())),
        }
    }

    fn atom(&mut self, depth: usize) -> Read<String> {
        Ok(match self.next()? {
            '(' => self.group(depth + 1)?,
            '[' => self.class(depth + 1).map(|class| self.folded(class))?,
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

    fn folds_unicode(&self) -> bool {
        self.has('i') && (self.has('u') || self.has('U'))
    }

    fn folded(&self, text: String) -> String {
        if self.folds_unicode() { format!("(?i:{text})") } else { text }
    }

    fn literal(&self, character: char) -> String {
        match self.has('i') && !self.folds_unicode() && character.is_ascii_alphabetic() {
            true => format!("[{}]", self.range(character, character)),
            false => self.folded(spell(character, r"\.+*?()|[]{}^$#")),
        }
    }

    /// For the inside of a class, with the other case of its ASCII letters where that counts.
    fn range(&self, first: char, last: char) -> String {
        let one = |first, last| match (spell(first, r"\[]^-&~:"), first == last) {
            (first, true) => first,
            (first, false) => format!("{first}-{}", spell(last, r"\[]^-&~:")),
        };
        let mut text = one(first, last);
        for (low, high) in [(first.max('a'), last.min('z')), (first.max('A'), last.min('Z'))] {
            if self.has('i') && low <= high {
                text += &one(char::from(low as u8 ^ 0x20), char::from(high as u8 ^ 0x20));
            }
        }
        text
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
                    flag if is_on => self.flags.push(flag),
                    flag => self.flags.retain(|own| own != flag),
                }
            }
        } else {
            self.groups.push("");
            ""
        };
        let inside = self.alternatives(depth)?;
        self.until(')')?;
        self.flags = outer_flags;
        Ok(format!("({opening}{inside})"))
    }

    fn class(&mut self, depth: usize) -> Read<String> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply".into());
        }
        let opening = if self.take("^") { "[^" } else { "[" };
        let mut inside = String::new();
        loop {
            self.skip_comments();
            if !inside.is_empty() && self.take("]") {
                return Ok(format!("{opening}{inside}]"));
            } else if self.take("[") {
                inside += &self.class(depth + 1)?;
            } else if self.take("&&") {
                inside += "&&";
            } else {
                inside += &self.member()?;
            }
        }
    }

    fn member(&mut self) -> Read<String> {
        let first = match self.item()? {
            Item::Set(set) => return Ok(set),
            Item::Character(first) => first,
        };
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.take("-") {
            return Ok(self.range(first, first));
        }
        match self.item()? {
            Item::Character(last) if first <= last => Ok(self.range(first, last)),
            _ => Err("a range is not valid".into()),
        }
    }

    fn item(&mut self) -> Read<Item> {
        match self.next()? {
            '\\' => self.escaped_item(),
            other => Ok(Item::Character(other)),
        }
    }

    /// An escape outside a class.
    fn escape(&mut self) -> Read<String> {
        let digit = |text: &str| text.chars().next()?.to_digit(10).map(|digit| digit as usize);
        let group = if let Some(mut group @ 1..) = digit(self.rest) {
            self.next()?;
            while let Some(next) = digit(self.rest)
                && group * 10 + next <= self.groups.len()
            {
                group = group * 10 + next;
                self.next()?;
            }
            group
        } else if self.take("k<") {
            let name = self.until('>')?;
            1 + self.groups.iter().position(|own| *own == name).ok_or("no group has that name")?
        } else if let Some(mark) = ["A", "z", "b", "B", "G"].into_iter().find(|it| self.take(it)) {
            return Ok(format!(r"\{mark}"));
        } else if self.take("Z") {
            return Ok(self.last_line_end());
        } else if self.take("R") {
            return Ok(format!(r"(?:\r\n|[{VERTICAL}])"));
        } else {
            return Ok(match self.escaped_item()? {
                Item::Character(character) => self.literal(character),
                Item::Set(set) => set,
            });
        };
        Ok(format!(r"(?{}:\{group})", if self.has('i') { "i" } else { "" }))
    }

    fn escaped_item(&mut self) -> Read<Item> {
        let letter = self.next()?;
        let set = |inside: &str| {
            Ok(Item::Set(format!("[{}{inside}]", if letter.is_uppercase() { "^" } else { "" })))
        };
        let code = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.has('U') => {
                return Ok(Item::Set(format!(r"\{letter}")));
            }
            'd' | 'D' => return set("0-9"),
            's' | 'S' => return set(r" \t-\r"),
            'w' | 'W' => return set("0-9A-Za-z_"),
            'h' | 'H' => return set(HORIZONTAL),
            'v' | 'V' => return set(VERTICAL),
            'p' | 'P' => return set(&self.property()?),
            'a' => 7,
            't' => 9,
            'n' => 10,
            'f' => 12,
            'r' => 13,
            'e' => 27,
            'c' => u32::from(self.next()?) ^ 64,
            '0' => {
                let most = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
                let count = self.rest.chars().take(most).take_while(|it| it.is_digit(8)).count();
                self.code(count, 8)?
            }
            'x' if self.take("{") => {
                u32::from_str_radix(self.until('}')?, 16).map_err(|_| "a code is not valid")?
            }
            'x' => self.code(2, 16)?,
            'u' => match self.code(4, 16)? {
                high @ 0xD800..0xDC00 if self.take(r"\u") => {
                    0x10000 + ((high & 0x3FF) << 10 | self.code(4, 16)? & 0x3FF)
                }
                code => code,
            },
            _ if letter.is_ascii_alphanumeric() => return Err(format!(r"`\{letter}` is unknown")),
            _ => letter.into(),
        };
        char::from_u32(code).map(Item::Character).ok_or("a code is no character".into())
    }

    fn code(&mut self, digits: usize, radix: u32) -> Read<u32> {
        let (code, rest) = self.rest.split_at_checked(digits).unwrap_or_default();
        self.rest = rest;
        u32::from_str_radix(code, radix).map_err(|_| "a code is not valid".into())
    }

    fn property(&mut self) -> Read<String> {
        let name = if self.take("{") { self.until('}')?.into() } else { self.next()?.to_string() };
        let is_posix = POSIX.contains(&name.as_str());
        let unicode = match name.as_str() {
            "Lower" | "Upper" if self.has('i') && !self.has('U') => return Ok("[:alpha:]".into()),
            _ if is_posix && !self.has('U') => return Ok(format!("[:{}:]", name.to_lowercase())),
            "Lu" | "Ll" | "Lt" | "IsLu" | "IsLl" | "IsLt" if self.has('i') => "LC",
            "javaLowerCase" => "Lowercase",
            "javaUpperCase" => "Uppercase",
            "javaLetter" => "L",
            "javaDigit" => "Nd",
            "javaLetterOrDigit" => return Ok(r"\p{L}\p{Nd}".into()),
            // Blocks are not known here, and a script of the same name is another set.
            _ if name.starts_with("In") => return Err(format!("the block `{name}` is unknown")),
            _ => name.strip_prefix("Is").unwrap_or(&name),
        };
        Ok(format!(r"\p{{{unicode}}}"))
    }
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
