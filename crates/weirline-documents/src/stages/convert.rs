//! Stages that give text a type.

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::Deserialize;

use super::each::{each_value, excerpt, text_of};
use crate::json::{is_number, pieces, scan_value};
use crate::{Editor, FieldPath, Outcome, ParameterError, Stage, StageError, Value};

/// Converts a value to another type. What cannot be converted exactly fails the stage.
///
/// A number keeps all its digits, however many. `1.234,5` needs `decimal` and `thousands`, `007`
/// needs `drop_zeros`, and `1.5` is no integer. A boolean is `true`, `yes` or `1`, or `false`, `no`
/// or `0`, in any case. White space around the value is ignored, and an empty cell becomes `null`.
///
/// ```yaml
/// stages:
///   - convert: { from: price, type: number, decimal: ',', thousands: '.' }
///   - convert: { from: serials, type: integer }
///   - convert: { from: sold, type: boolean }
/// ```
/// ```jsonl
/// {"price":"1.234,50","serials":["98765432109876543210",""],"sold":"Yes"}
/// ```
/// ```jsonl
/// {"price":1234.50,"serials":[98765432109876543210,null],"sold":true}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Convert {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// `integer`, `number`, `boolean` or `text`.
    r#type: Type,
    /// The decimal mark in a text, `.` (the default) or `,`.
    decimal: Option<char>,
    /// The mark between groups of three digits; by default, none. A space stands for any space.
    thousands: Option<char>,
    /// Read `007` as 7; by default `false`, since such a text is often a code.
    #[serde(default)]
    drop_zeros: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Type {
    Integer,
    Number,
    Boolean,
    Text,
}

const NOT_A_NUMBER: &str = "is not a number; if it is written like `1.234,5`, give the marks as \
                            `decimal` and `thousands`, and remove any unit first";
/// An exponent may add so many zeros to an integer.
const MOST_ZEROS: i64 = 1000;

impl Stage for Convert {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let decimal = self.decimal.unwrap_or('.');
        if !matches!(decimal, '.' | ',') {
            return Err(ParameterError::new("decimal", "not a decimal mark; write '.' or ','"));
        }
        match self.thousands {
            Some(mark) if mark == decimal || mark.is_alphanumeric() => Err(ParameterError::new(
                "thousands",
                "this cannot part thousands; give a mark other than `decimal`, whose default is '.'",
            )),
            _ => Ok(()),
        }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_value(document, &self.from, self.to.as_ref(), |value| {
            let (text, is_text) = (text_of(value, &self.from)?, value.json().starts_with('"'));
            let json = match self.r#type {
                Type::Text => return Ok((!is_text).then(|| Value::text(&text))),
                _ if text.trim().is_empty() => Ok("null".into()),
                Type::Boolean => boolean(text.trim()),
                Type::Number => self.number(text.trim(), is_text),
                Type::Integer => self.number(text.trim(), is_text).and_then(integer),
            };
            let json =
                json.map_err(|why| format!("`{}` in `{}` {why}", excerpt(&text), self.from))?;
            Ok((json != value.json()).then(|| Value::owned(json)))
        })
    }
}

impl Convert {
    fn number(&self, text: &str, is_text: bool) -> Result<CompactString, &'static str> {
        // The marks say how texts are written. A JSON number is never read by them.
        if !is_text || self.decimal.is_none() && self.thousands.is_none() && is_number(text) {
            return if is_number(text) { Ok(text.into()) } else { Err("is not a number") };
        }
        let (sign, rest) = match text.strip_prefix(['-', '\u{2212}']) {
            Some(rest) => ("-", rest),
            None => ("", text.strip_prefix('+').unwrap_or(text)),
        };
        let (rest, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
        let (whole, fraction) = rest.split_once(self.decimal.unwrap_or('.')).unwrap_or((rest, ""));
        let is_mark =
            |c: char| self.thousands.is_some_and(|it| it == c || it == ' ' && c.is_whitespace());
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let (mut digits, is_grouped) = (CompactString::default(), whole.contains(is_mark));
        for (index, group) in whole.split(is_mark).enumerate() {
            let fits = match index {
                0 => !is_grouped || (1..=3).contains(&group.len()) && !group.starts_with('0'),
                _ => group.len() == 3,
            };
            if !(fits && is_digits(group)) {
                return Err(NOT_A_NUMBER);
            }
            digits.push_str(group);
        }
        if !is_digits(fraction) || digits.is_empty() && fraction.is_empty() {
            return Err(NOT_A_NUMBER);
        }
        if digits.len() > 1 && digits.starts_with('0') && !self.drop_zeros {
            return Err(
                "would lose its leading zeros; leave it as text, or add `drop_zeros: true`",
            );
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let json =
            CompactString::from_iter([sign, significant(&digits), point, fraction, exponent]);
        if is_number(&json) { Ok(json) } else { Err(NOT_A_NUMBER) }
    }
}

fn significant(digits: &str) -> &str {
    Some(digits.trim_start_matches('0')).filter(|rest| !rest.is_empty()).unwrap_or("0")
}

/// A JSON number without its point and exponent, if that loses nothing.
fn integer(number: CompactString) -> Result<CompactString, &'static str> {
    if !number.contains(['.', 'e', 'E']) {
        return Ok(number);
    }
    let (sign, rest) = number.split_at(usize::from(number.starts_with('-')));
    let (rest, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "0"));
    let (whole, fraction) = rest.split_once('.').unwrap_or((rest, ""));
    // `1.000` is as likely a thousand as it is one.
    if fraction == "000" && exponent == "0" && whole.len() <= 3 && whole != "0" {
        return Err("may be in thousands; give that mark as `thousands`, or use `type: number`");
    }
    let exponent = exponent.parse::<i32>().map(i64::from).ok().filter(|&it| it <= MOST_ZEROS);
    let shift =
        exponent.ok_or("has an exponent over 1000; use `type: number`")? - fraction.len() as i64;
    let digits = [whole, fraction, &"0".repeat(shift.max(0) as usize)].concat();
    let (whole, lost) = digits.split_at((digits.len() as i64 + shift.min(0)).max(0) as usize);
    match lost.bytes().all(|digit| digit == b'0') {
        true => Ok([sign, significant(whole)].into_iter().collect()),
        false => {
            Err("is not a whole number; use `type: number`, or check `decimal` and `thousands`")
        }
    }
}

fn boolean(text: &str) -> Result<CompactString, &'static str> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match (is_one_of(["true", "yes", "1"]), is_one_of(["false", "no", "0"])) {
        (true, _) => Ok("true".into()),
        (_, true) => Ok("false".into()),
        _ => Err("is not a boolean; use `map` for words other than true, yes, 1, false, no and 0"),
    }
}

/// Reads a text as JSON, keeping the spelling of its numbers and the order of its keys. An empty
/// cell becomes `null`.
///
/// ```yaml
/// stages:
///   - parse_json: { from: payload }
///   - copy: { from: payload.price, to: price }
/// ```
/// ```jsonl
/// {"payload":"{ \"price\": 19.90 }"}
/// ```
/// ```jsonl
/// {"payload":{"price":19.90},"price":19.90}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ParseJson {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
}

impl Stage for ParseJson {
    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        // The document must stay readable: count it, the objects on the way, and a list.
        let depth = self.to.as_ref().unwrap_or(&self.from).parents().count() + 2;
        each_value(document, &self.from, self.to.as_ref(), |value| {
            let text = text_of(value, &self.from)?;
            let text = Some(text.trim_start_matches('\u{FEFF}')).filter(|it| !it.trim().is_empty());
            let text = text.unwrap_or("null");
            scan_value(text, depth).map_err(|why| format!("`{}` is not JSON: {why}", self.from))?;
            let mut json = String::with_capacity(text.len());
            for piece in pieces(text) {
                match piece.starts_with('"') {
                    true => json.push_str(piece),
                    false => json.extend(piece.split_ascii_whitespace()),
                }
            }
            Ok(Some(Value::owned(json)))
        })
    }
}
