//! The escapes and the classes of characters in a pattern.

use super::{MAX_DEPTH, Read, Reader};

pub(super) const LINE_BREAK: &str = r"(?:\r\n|[\n\x0B\f\r\x85\u2028\u2029])";
const VERTICAL: &str = r"\n\x0B\f\r\x85\u2028\u2029";
const HORIZONTAL: &str = r" \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000";
const POSIX: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

enum Item {
    Character(char),
    /// As it is written inside `[ ]`.
    Set(String),
}

impl Reader<'_> {
    pub(super) fn class(&mut self, depth: usize) -> Read<String> {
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
                self.skip_comments();
                if inside.is_empty() || self.rest.starts_with([']', '&']) {
                    return Err(r"`&&` needs a set on each side; for itself, write `\&`".into());
                }
                inside += "&&";
            } else {
                inside += &self.member()?;
            }
        }
    }

    fn member(&mut self) -> Read<String> {
        // Java reads the first as U+000B, and drops the `&` of the second.
        if self.rest.starts_with(r"\v-") {
            return Err(r"`\v-` is unclear in a class; write `\x0B-` or `\v\-`".into());
        }
        let is_blank = |next: char| next == '#' || next.is_ascii_whitespace();
        if self.has('x') && self.rest.strip_prefix('&').is_some_and(|it| it.starts_with(is_blank)) {
            return Err(r"`&` before a space is unclear in a class; write `\&` or `&&`".into());
        }
        let first = match self.item()? {
            Item::Set(set) => return Ok(set),
            Item::Character(first) => first,
        };
        self.skip_comments();
        if self.rest.starts_with("-]") || self.rest.starts_with("-[") || !self.take("-") {
            return Ok(self.range(first, first));
        }
        self.skip_comments();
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
    pub(super) fn escape(&mut self) -> Read<String> {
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
            return Ok(LINE_BREAK.into());
        } else {
            return Ok(match self.escaped_item()? {
                Item::Character(character) => self.literal(character),
                Item::Set(set) => set,
            });
        };
        // Scripts ignore the case of all letters or of none, and Java here only that of ASCII.
        if self.has('i') && !self.has('u') && !self.ascii_groups.contains(&group) {
            return Err("under `(?i)`, a backreference to more than ASCII needs `(?iu)`".into());
        }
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
        let prefixes = ["Is", "gc=", "general_category="];
        let bare = prefixes.iter().find_map(|it| name.strip_prefix(it)).unwrap_or(&name);
        let word = bare.strip_prefix("java").unwrap_or(bare).to_lowercase();
        let is_a_case = matches!(word.trim_end_matches("case"), "lower" | "upper" | "title");
        let unicode = match name.as_str() {
            "Lower" | "Upper" if self.has('i') && !self.has('U') => return Ok("[:alpha:]".into()),
            _ if is_posix && !self.has('U') => return Ok(format!("[:{}:]", name.to_lowercase())),
            _ if self.has('i') && is_a_case => "Cased",
            _ if self.has('i') && matches!(bare, "Lu" | "Ll" | "Lt") => "LC",
            "javaLowerCase" => "Lowercase",
            "javaUpperCase" => "Uppercase",
            "javaLetter" => "L",
            "javaDigit" => "Nd",
            "javaLetterOrDigit" => return Ok(r"\p{L}\p{Nd}".into()),
            // Blocks are not known here, and a script of the same name is another set.
            _ if name.starts_with("In") => return Err(format!("the block `{name}` is unknown")),
            _ => bare,
        };
        Ok(format!(r"\p{{{unicode}}}"))
    }
}
