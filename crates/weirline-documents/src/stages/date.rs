//! The `date` stage.

use std::str::FromStr;

use compact_str::CompactString;
use jiff::Timestamp;
use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::each::each_text;
use crate::file::closest;
use crate::parameters::from_text;
use crate::{Editor, FieldPath, OneOrMany, Outcome, ParameterError, Stage, StageError, Value};

/// Reads a date or a time and writes it in UTC, as `2025-07-01T12:00:00Z`. Text that fits no format
/// fails the stage.
///
/// Formats are those of [strftime](https://docs.rs/jiff/latest/jiff/fmt/strtime/); `%s` is seconds
/// since 1970, and `unix_ms` milliseconds.
///
/// Text that two formats read as different times fails the stage, but `%s` and `unix_ms` yield to the
/// others. A format that ends in `Z`, `UTC` or `GMT` reads UTC, whatever the `zone`.
///
/// An empty text becomes `null`, and a date alone means midnight.
/// A time that a clock change skips moves forward by the gap, and one
/// that occurs twice is the earlier. The zone database is built in, so the host's zone plays no part.
///
/// ```yaml
/// stages:
///   - date: { from: at, format: ['%Y-%m-%d %H:%M', '%d.%m.%Y', '%s'], zone: America/New_York }
/// ```
/// ```jsonl
/// {"at":"2025-07-01 12:00"}
/// {"at":"24.12.2025"}
/// {"at":1400000000}
/// ```
/// ```jsonl
/// {"at":"2025-07-01T16:00:00Z"}
/// {"at":"2025-12-24T05:00:00Z"}
/// {"at":"2014-05-13T16:53:20Z"}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Date {
    /// The field to read.
    from: FieldPath,
    /// The field to set; by default, `from`.
    to: Option<FieldPath>,
    /// A strftime format such as `%d/%m/%Y %H:%M`, `unix_ms`, or a list; by default, ISO 8601.
    #[schemars(with = "Option<OneOrMany<String>>")]
    format: Option<OneOrMany<Format>>,
    /// The zone of a time that gives no offset, as `Europe/Berlin` or `+02:00`; by default, UTC.
    #[schemars(with = "Option<String>")]
    zone: Option<Zone>,
    /// For a format without a year: a year, or `nearest` for the one that puts it closest to now.
    #[schemars(schema_with = "year_schema", default)]
    year: Option<Year>,
}

impl Stage for Date {
    fn prepare(&mut self) -> Result<(), ParameterError> {
        let yearless = self.formats().iter().find(|format| !format.has_year);
        match (yearless, &self.year) {
            (Some(Format { text, .. }), None) => Err(ParameterError::new(
                "format",
                format!(
                    "`{text}` has no year; add `year: nearest`, or a year such as `year: 2025`"
                ),
            )),
            (None, Some(_)) => Err(ParameterError::new(
                "year",
                "`year` is only for a `format` without a year; remove it",
            )),
            _ => Ok(()),
        }
    }

    fn run(&self, document: &mut Editor<'_>) -> Result<Outcome, StageError> {
        each_text(document, &self.from, self.to.as_ref(), |text| {
            // An empty cell is no date, and `null` says so to an index.
            let trimmed = text.trim();
            if trimmed.is_empty() {
                return Ok(Some(Value::borrowed("null")));
            }
            let time =
                self.read(trimmed, Timestamp::now).map_err(|why| self.explain(text, &why))?;
            let mut json = String::with_capacity(48);
            json.push('"');
            DateTimePrinter::new().print_timestamp(&time, &mut json)?;
            json.push('"');
            Ok(Some(Value::owned(CompactString::from_string_buffer(json))))
        })
    }
}

impl Date {
    fn formats(&self) -> &[Format] {
        self.format.as_deref().unwrap_or_default()
    }

    fn read(&self, text: &str, now: impl Fn() -> Timestamp) -> Result<Timestamp, StageError> {
        if self.formats().is_empty() {
            let pieces = DateTimeParser::new().parse_pieces(text)?;
            let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            return match pieces.to_numeric_offset() {
                Some(offset) => Ok(offset.to_timestamp(local)?),
                None => self.place(local, pieces.to_time_zone_with(&TimeZoneDatabase::bundled())?),
            };
        }
        let (mut found, mut refusal) = (None::<(Timestamp, &Format)>, None);
        // Any digits are a count since 1970, so that reading yields to one such as `%Y%m%d`.
        for counts in [false, true] {
            for format in self.formats().iter().filter(|format| format.counts == counts) {
                match (self.read_as(format, text, &now), found) {
                    (Ok(time), Some((other, first))) if time != other => {
                        return Err(Ambiguous([first.text.clone(), format.text.clone()]).into());
                    }
                    (Ok(time), _) => found = Some((time, format)),
                    (Err(why), _) => refusal = refusal.or(Some(why)),
                }
            }
            if let Some((time, _)) = found {
                return Ok(time);
            }
        }
        Err(refusal.unwrap_or_else(|| "no format fits".into()))
    }

    fn read_as(
        &self,
        format: &Format,
        text: &str,
        now: &impl Fn() -> Timestamp,
    ) -> Result<Timestamp, StageError> {
        if format.text == MILLISECONDS {
            return Ok(Timestamp::from_millisecond(text.parse()?)?);
        }
        let mut parts = strtime::parse(&format.text, text)?;
        if format.says_utc {
            parts.set_offset(Some(Offset::UTC));
        }
        // `%Y` also takes one to three digits, which would put `01/02/24` in the year 24.
        if let Some(year @ 0..1000) = parts.year()
            && !text.contains(&format!("{year:04}"))
        {
            return Err("the year does not have four digits (`%y` reads two)".into());
        }
        match self.year.as_ref().filter(|_| !format.has_year) {
            None => self.resolve(&parts),
            Some(&Year::Given(year)) => {
                parts.set_year(Some(year))?;
                self.resolve(&parts)
            }
            Some(Year::Nearest) => {
                let now = now();
                let this_year = Offset::UTC.to_datetime(now).year();
                // Or a weekday that does not fit would silently choose a year further off.
                parts.set_weekday(None);
                // Four years each way always hold a 29 February.
                let candidates = (this_year - 4..=this_year + 4).filter_map(|year| {
                    parts.set_year(Some(year)).ok()?;
                    self.resolve(&parts).ok()
                });
                let nearest = candidates.min_by_key(|time| time.duration_since(now).abs());
                nearest.ok_or_else(|| "no year has that day".into())
            }
        }
    }

    fn resolve(&self, parts: &BrokenDownTime) -> Result<Timestamp, StageError> {
        if parts.timestamp().is_some() || parts.offset().is_some() {
            return Ok(parts.to_timestamp()?);
        }
        let named = parts.iana_time_zone().map(|name| TimeZoneDatabase::bundled().get(name));
        self.place(parts.to_datetime()?, named.transpose()?)
    }

    /// A time that a clock change skips moves forward; one that it repeats is the earlier.
    fn place(&self, local: DateTime, named: Option<TimeZone>) -> Result<Timestamp, StageError> {
        Ok(match named.as_ref().or(self.zone.as_ref().map(|zone| &zone.0)) {
            Some(zone) => zone.to_timestamp(local)?,
            None => Offset::UTC.to_timestamp(local)?,
        })
    }

    #[cold]
    fn explain(&self, text: &str, why: &StageError) -> String {
        let shown: String = text.chars().take(60).collect();
        let more = if shown.len() < text.len() { "..." } else { "" };
        if let Some(Ambiguous([one, other])) = why.downcast_ref() {
            return format!(
                "`{}` is {shown:?}, which `{one}` and `{other}` read as different times; \
                 keep one of them, or choose between two stages with `when`",
                self.from
            );
        }
        let formats: Vec<_> = self.formats().iter().map(|one| format!("`{}`", one.text)).collect();
        let expected = if formats.is_empty() { "ISO 8601".into() } else { formats.join(" or ") };
        let is_millis = text.len() == 13 && text.bytes().all(|byte| byte.is_ascii_digit());
        let hint = if is_millis { ", and `unix_ms` is milliseconds since 1970" } else { "" };
        format!(
            "`{}` is {shown:?}{more}, which is not a date in the format {expected} ({why}); \
             `format` can list every spelling that occurs{hint}",
            self.from
        )
    }
}

const MILLISECONDS: &str = "unix_ms";

/// Two formats fit a text, and disagree.
#[derive(Debug, thiserror::Error)]
#[error("two formats disagree")]
struct Ambiguous([String; 2]);

struct Format {
    text: String,
    has_year: bool,
    /// It reads a count of seconds or milliseconds.
    counts: bool,
    /// It ends in a literal `Z`, `UTC` or `GMT`, which outranks `zone`.
    says_utc: bool,
}

/// A part that a format reads twice, as `%m` in `%Y-%m-%d %H:%m`. The second would overwrite the first.
fn repeated_part(format: &str) -> Option<char> {
    let format = format.replace("%%", "").replace("%F", "%Y%m%d").replace("%D", "%m%d%y");
    let format = format.replace("%T", "%H%M%S").replace("%R", "%H%M");
    let mut seen = Vec::new();
    let mut letters =
        format.split('%').skip(1).filter_map(|rest| rest.chars().find(char::is_ascii_alphabetic));
    letters.find(|&letter| {
        let same =
            ["YyG", "mbBh", "de", "HkIl", "M", "S"].into_iter().find(|same| same.contains(letter));
        let repeated = same.is_some_and(|same| seen.contains(&same));
        seen.extend(same);
        repeated
    })
}

impl FromStr for Format {
    type Err = String;

    /// Tries the format on a date of its own making, to learn what it can and cannot tell.
    fn from_str(text: &str) -> Result<Self, String> {
        let unusable = |why: jiff::Error| {
            format!("`{text}` cannot read dates ({why}); write a format such as '%d/%m/%Y %H:%M'")
        };
        let counting =
            Self { text: text.to_owned(), has_year: true, counts: true, says_utc: false };
        if text == MILLISECONDS {
            return Ok(counting);
        }
        if let Some(letter) = repeated_part(text) {
            return Err(format!(
                "`{text}` reads a part twice, at `%{letter}`; `%m` is the month and `%M` the minute"
            ));
        }
        let sample = civil::date(2024, 11, 23).at(15, 46, 57, 0);
        let zoned = sample.to_zoned_datetime(TimeZone::UTC).map_err(unusable)?;
        let written = strtime::format(text, &zoned).map_err(unusable)?;
        let mut parts = strtime::parse(text, written).map_err(unusable)?;
        if parts.timestamp().is_some() {
            return Ok(counting);
        }
        let has_year = parts.year().is_some() || parts.iso_week_year().is_some();
        if !has_year {
            parts.set_year(Some(sample.year())).map_err(unusable)?;
        }
        if parts.to_date().is_err() {
            return Err(format!(
                "`{text}` does not give a month and a day; write them as in '%d/%m/%Y %H:%M'"
            ));
        }
        if parts.to_datetime().map_err(unusable)?.hour() == sample.hour() - 12 {
            return Err(format!(
                "`{text}` cannot tell morning from afternoon; add `%p`, or use `%H` for the hour"
            ));
        }
        let literal = text.rsplit_once('%').and_then(|(_, last)| last.get(1..)).unwrap_or_default();
        let says_utc = parts.offset().is_none()
            && ["Z", "UTC", "GMT"].iter().any(|utc| literal.ends_with(utc));
        Ok(Self { has_year, counts: false, says_utc, ..counting })
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a format such as '%d/%m/%Y %H:%M'")
    }
}

/// Always from the database built into the program, so that every host gives the same result.
struct Zone(TimeZone);

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let database = TimeZoneDatabase::bundled();
        let zone = match name.starts_with(['+', '-']) {
            true => DateTimeParser::new().parse_time_zone_with(&database, name),
            false => database.get(name),
        };
        zone.map(Self).map_err(|_| {
            let names: Vec<String> = database.available().map(|name| name.to_string()).collect();
            // `UTC+2` is no slip for `UTC`.
            let near = closest(name, names.iter().map(String::as_str));
            match near.filter(|_| !name.contains(|c: char| c.is_ascii_digit())) {
                Some(near) => format!("unknown zone `{name}`; did you mean `{near}`?"),
                None => {
                    format!("unknown zone `{name}`; write one such as Europe/Berlin or '+02:00'")
                }
            }
        })
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a zone such as Europe/Berlin")
    }
}

enum Year {
    Given(i16),
    Nearest,
}

impl FromStr for Year {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(year @ 1000..=9999) => Ok(Self::Given(year)),
            _ if text == "nearest" => Ok(Self::Nearest),
            _ => Err(format!("`{text}` is not a year; write four digits, or `nearest`")),
        }
    }
}

impl<'de> Deserialize<'de> for Year {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a year or `nearest`")
    }
}

fn year_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "anyOf": [{ "type": "integer", "minimum": 1000, "maximum": 9999 }, { "const": "nearest" }],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_year_follows_the_clock_at_each_reading() {
        let parameters = r#"{"from":"t","format":"%b %d %H:%M:%S","year":"nearest"}"#;
        let stage: Date = serde_json::from_str(parameters).unwrap();
        for (text, now, expected) in [
            ("Dec 31 23:59:50", "2026-01-01T00:00:10Z", "2025-12-31T23:59:50Z"),
            ("Jan 01 00:00:05", "2025-12-31T23:59:50Z", "2026-01-01T00:00:05Z"),
            ("Feb 29 08:00:00", "2028-03-01T00:00:00Z", "2028-02-29T08:00:00Z"),
            ("Feb 29 08:00:00", "2025-06-01T00:00:00Z", "2024-02-29T08:00:00Z"),
        ] {
            assert_eq!(stage.read(text, || now.parse().unwrap()).unwrap().to_string(), expected);
        }
    }
}
