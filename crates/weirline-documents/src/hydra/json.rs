//! JSON as leniently as Hydra reads it.

use indexmap::IndexMap;

use crate::json::is_number;

/// Well below the depth of a pipeline file, which has to hold these values.
const MAX_DEPTH: usize = 48;

pub(super) type Object = IndexMap<String, Json>;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Json {
    Null,
    Bool(bool),
    /// Spelled as strict JSON.
    Number(String),
    Text(String),
    /// Only written: text whose every `${` is already as the pipeline file must have it.
    Variables(String),
    List(Vec<Json>),
    Object(Object),
}

impl Json {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) | Self::Variables(_) => "text",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// `2.0` is one too.
    pub fn as_integer(&self) -> Option<i32> {
        let Self::Number(spelling) = self else { return None };
        let number: f64 = spelling.parse().ok()?;
        (f64::from(number as i32) == number).then_some(number as i32)
    }

    pub fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(entries) = self { Some(entries) } else { None }
    }

    pub fn object<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }
}

/// The object that `text` holds. An error quotes none of it, since it may hold a password.
pub(super) fn parse(text: &str) -> Result<Object, String> {
    let text = text.trim_start_matches('\u{FEFF}');
    let mut reader = Reader(text);
    reader.whole().map_err(|why| {
        let before = &text[..text.len() - reader.0.len()];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        format!("line {line}, column {column}: {why}")
    })
}

/// The text that is still to be read.
struct Reader<'a>(&'a str);

type Read<T> = Result<T, &'static str>;

impl Reader<'_> {
    fn whole(&mut self) -> Read<Object> {
        if !self.take(&["{"])? {
            return Err("expected `{`; a stage's configuration is one JSON object");
        }
        let object = self.object(1)?;
        self.skip_space()?;
        match self.0.is_empty() {
            true => Ok(object),
            false => Err("there is text after the closing `}`; keep one stage in a file"),
        }
    }

    fn skip_space(&mut self) -> Read<()> {
        loop {
            self.0 = self.0.trim_ascii_start();
            if self.0.starts_with("//") || self.0.starts_with('#') {
                self.0 = self.0.trim_start_matches(|next| !matches!(next, '\n' | '\r'));
            } else if let Some(comment) = self.0.strip_prefix("/*") {
                self.0 = comment.split_once("*/").ok_or("this comment never ends; add `*/`")?.1;
            } else {
                return Ok(());
            }
        }
    }

    /// Steps over the first of these that comes next.
    fn take(&mut self, marks: &[&str]) -> Read<bool> {
        self.skip_space()?;
        let rest = marks.iter().find_map(|mark| self.0.strip_prefix(mark));
        self.0 = rest.unwrap_or(self.0);
        Ok(rest.is_some())
    }

    fn value(&mut self, depth: usize) -> Read<Json> {
        if depth > MAX_DEPTH {
            Err("nested deeper than 48 levels; flatten it")
        } else if self.take(&["{"])? {
            self.object(depth + 1).map(Json::Object)
        } else if self.take(&["["])? {
            self.list(depth + 1).map(Json::List)
        } else if self.0.starts_with(['"', '\'']) {
            self.quoted().map(Json::Text)
        } else {
            self.word().map(literal).ok_or("a value is missing here")
        }
    }

    fn object(&mut self, depth: usize) -> Read<Object> {
        let mut object = Object::new();
        let mut is_over = self.take(&["}"])?;
        while !is_over {
            self.skip_space()?;
            let key = match self.0.starts_with(['"', '\'']) {
                true => self.quoted()?,
                false => self.word().ok_or("expected a key; remove a `,` before `}`")?.to_owned(),
            };
            if !self.take(&[":", "=>", "="])? {
                return Err("expected `:` after the key");
            }
            object.insert(key, self.value(depth)?);
            is_over = self.take(&["}"])?;
            if !is_over && !self.take(&[",", ";"])? {
                return Err("expected `,` or `}`; put a value of more than one word in quotes");
            }
        }
        Ok(object)
    }

    fn list(&mut self, depth: usize) -> Read<Vec<Json>> {
        let mut items = Vec::new();
        let mut is_over = self.take(&["]"])?;
        while !is_over {
            self.skip_space()?;
            let is_empty = self.0.starts_with([',', ';', ']']);
            items.push(if is_empty { Json::Null } else { self.value(depth)? });
            is_over = self.take(&["]"])?;
            if !is_over && !self.take(&[",", ";"])? {
                return Err("expected `,` or `]`; put a value of more than one word in quotes");
            }
        }
        Ok(items)
    }

    fn word(&mut self) -> Option<&str> {
        let ends = |next: char| next.is_ascii_whitespace() || r"/\;#={}[]:,".contains(next);
        let (word, rest) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn quoted(&mut self) -> Read<String> {
        let mut characters = self.0.chars();
        let (quote, mut units) = (characters.next(), Vec::new());
        let unclosed = "this text never ends; add its closing quote";
        loop {
            let next = match characters.next().ok_or(unclosed)? {
                end if Some(end) == quote => break,
                '\\' => match characters.next().ok_or(unclosed)? {
                    'u' => {
                        let digits: String = characters.by_ref().take(4).collect();
                        let unit = u16::from_str_radix(&digits, 16);
                        units.push(unit.map_err(|_| r"`\u` needs four hex digits")?);
                        continue;
                    }
                    'b' => '\u{8}',
                    'f' => '\u{C}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                },
                other => other,
            };
            units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
        }
        let text = String::from_utf16(&units).map_err(|_| "this text has half a surrogate pair")?;
        self.0 = characters.as_str();
        Ok(text)
    }
}

fn literal(word: &str) -> Json {
    let as_float = || serde_json::Number::from_f64(word.parse().ok()?);
    match word.to_ascii_lowercase().as_str() {
        "null" => Json::Null,
        "true" => Json::Bool(true),
        "false" => Json::Bool(false),
        _ if is_number(word) => Json::Number(word.to_owned()),
        _ => match (word.parse::<i64>(), as_float()) {
            (Ok(integer), _) => Json::Number(integer.to_string()),
            (_, Some(float)) => Json::Number(float.to_string()),
            _ => Json::text(word),
        },
    }
}
