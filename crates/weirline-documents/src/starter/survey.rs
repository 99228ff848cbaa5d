//! What a sample shows of each field.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use indexmap::IndexMap;

use super::dates::{DateFormat, DateFormats};
use super::numbers::{NOTATIONS, Notation};
use crate::json::{members, unquote};
use crate::{Document, FieldPath, Value};

const MOST_FIELDS: usize = 500;
const MOST_DEPTH: usize = 3;
/// The longest key or value that goes into the file.
const SHORT_BYTES: usize = 200;
const TAGS: [&str; 13] = [
    "<p>",
    "</p>",
    "<br>",
    "<br/>",
    "<br />",
    "</div>",
    "</a>",
    "</li>",
    "</b>",
    "</span>",
    "</strong>",
    "</em>",
    "</h",
];
/// Words in the name of a field whose digits are a code, not an amount.
const CODES: [&str; 19] = [
    "id",
    "code",
    "zip",
    "zipcode",
    "postcode",
    "postal",
    "phone",
    "telephone",
    "tel",
    "mobile",
    "fax",
    "sku",
    "isbn",
    "ean",
    "no",
    "nr",
    "number",
    "version",
    "date",
];

#[derive(Default)]
pub(super) struct Survey {
    pub documents: u64,
    pub fields: IndexMap<FieldPath, Field>,
    hasher: RandomState,
}

pub(super) struct Field {
    /// The first short value that is not blank.
    pub example: Option<Value<'static>>,
    pub has_blanks: bool,
    /// How many values are not blank.
    filled: u64,
    is_text: bool,
    has_lists: bool,
    pub has_tags: bool,
    /// The first short value with tags.
    pub tagged: Option<Value<'static>>,
    /// The formats that read every value.
    dates: Vec<usize>,
    /// The notations in which every value is a number.
    notations: Vec<Notation>,
    /// Whether a mark was followed by three digits, and whether one cannot be one of thousands.
    marks: (bool, bool),
    /// Hashes of the values, while it may be the id.
    distinct: Option<HashSet<u64>>,
    is_code: bool,
}

/// What a field seems to hold.
pub(super) enum Finding<'a> {
    /// With more than one format, the sample does not tell which.
    Date(Vec<&'a DateFormat>),
    Number(Notation),
    /// Numbers such as `1.250`, whose mark may be either.
    UnclearNumber,
    Html,
}

impl Survey {
    pub fn add(&mut self, document: &Document, formats: &DateFormats) {
        self.documents += 1;
        self.add_object(None, document.as_str().trim_start(), formats);
    }

    fn add_object(&mut self, at: Option<&FieldPath>, object: &str, formats: &DateFormats) {
        for member in members(object) {
            let (key, json) = (unquote(member.quoted_key(object)), member.value(object));
            // No path names an empty key.
            if key.is_empty() || key.len() > SHORT_BYTES / MOST_DEPTH {
                continue;
            }
            let path = at.map_or_else(|| FieldPath::key(&key), |at| at.join(&FieldPath::key(&key)));
            if json.starts_with('{') && path.parents().count() + 1 < MOST_DEPTH {
                self.add_object(Some(&path), json, formats);
            }
            let count = self.fields.len();
            if count < MOST_FIELDS || self.fields.contains_key(&path) {
                let new = || Field::new(&key, at.is_none(), count == 0, formats);
                self.fields.entry(path).or_insert_with(new).add(json, formats, &self.hasher);
            }
        }
    }

    /// Whether an object around the field is a list in some document, where a stage would fail.
    pub fn meets_list(&self, path: &FieldPath) -> bool {
        path.parents().any(|parent| self.fields.get(&parent).is_none_or(|it| it.has_lists))
    }

    /// `id` if there is one, or else a field that is named like an id and differs in every document.
    pub fn id(&self) -> Option<&FieldPath> {
        let unique =
            |(_, field): &(_, &Field)| field.distinct.is_some() && field.filled == self.documents;
        let own = self.fields.get_key_value(&FieldPath::key("id"));
        own.or_else(|| self.fields.iter().find(unique)).map(|(path, _)| path)
    }
}

/// The words of a name such as `orderId` or `Order ID`, in lower case.
fn words(key: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for character in key.chars() {
        spaced.extend((after_lower && character.is_uppercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
        after_lower = character.is_lowercase();
    }
    spaced
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(Into::into)
        .collect()
}

impl Field {
    fn new(key: &str, is_top: bool, is_first: bool, formats: &DateFormats) -> Self {
        let words = words(key);
        let may_be_id = match words.as_slice() {
            [word] => ["id", "uuid", "guid", "sku"].contains(&word.as_str()),
            // Further on, `customer_id` more likely points at something else.
            [first, .., last] => is_first && last == "id" && first != "parent",
            [] => false,
        };
        Self {
            example: None,
            has_blanks: false,
            filled: 0,
            is_text: true,
            has_lists: false,
            has_tags: false,
            tagged: None,
            dates: (0..formats.len()).collect(),
            notations: NOTATIONS.into(),
            marks: (false, false),
            distinct: (is_top && may_be_id).then(HashSet::new),
            is_code: words.iter().any(|word| CODES.contains(&word.as_str())),
        }
    }

    fn add(&mut self, json: &str, formats: &DateFormats, hasher: &RandomState) {
        let value = Value::borrowed(json);
        let text = value.as_text();
        if value.is_null() || text.as_ref().is_some_and(|text| text.trim().is_empty()) {
            self.has_blanks = true;
            return;
        }
        self.filled += 1;
        self.has_lists |= value.is_list();
        self.is_text &= json.starts_with('"');
        self.distinct
            .take_if(|seen| text.as_ref().is_none_or(|it| !seen.insert(hasher.hash_one(it))));
        let Some(text) = text else { return };
        let short = || (json.len() <= SHORT_BYTES).then(|| Value::owned(json));
        self.example = self.example.take().or_else(short);
        if !self.is_text {
            return;
        }
        if self.tagged.is_none() && text.contains('<') {
            let lower = text.to_ascii_lowercase();
            if TAGS.iter().any(|tag| lower.contains(tag)) {
                (self.has_tags, self.tagged) = (true, short());
            }
        }
        self.dates.retain(|&format| formats.get(format).reads(&text));
        if !self.notations.is_empty() {
            self.add_number(text.trim());
        }
    }

    fn add_number(&mut self, text: &str) {
        self.notations.retain(|notation| notation.reads(text));
        if let Some((whole, fraction)) = text.trim_start_matches('-').split_once(['.', ',']) {
            match fraction.len() == 3 && whole.len() <= 3 && whole != "0" {
                true => self.marks.0 = true,
                false => self.marks.1 = true,
            }
        }
    }

    /// In a table all is text, so digits are taken for numbers. Elsewhere text was chosen.
    pub fn finding<'a>(&self, is_table: bool, formats: &'a DateFormats) -> Option<Finding<'a>> {
        if !self.is_text || self.filled == 0 {
            None
        } else if !self.dates.is_empty() {
            let mut fitting = Vec::from_iter(self.dates.iter().map(|&at| formats.get(at)));
            fitting.dedup_by_key(|format| format.is_month_first);
            Some(Finding::Date(fitting))
        } else if self.has_tags {
            Some(Finding::Html)
        } else {
            // Digits in groups alone are as often a telephone number.
            let is_amount = |it: &&Notation| it.thousands != Some(' ') || self.marks.1;
            let notation =
                self.notations.first().filter(is_amount).filter(|_| is_table && !self.is_code)?;
            Some(if self.marks == (true, false) {
                Finding::UnclearNumber
            } else {
                Finding::Number(*notation)
            })
        }
    }
}
