//! Functions for text, digests and time that Rhai lacks.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZoneDatabase};
use rhai::{Array, Engine, ImmutableString};
use sha2::Digest;

use super::Fallible;
use super::engine::check_size;

pub(super) fn register(engine: &mut Engine) {
    engine
        .register_fn("join", join)
        .register_fn("flatten", flatten)
        .register_fn("replace", |text: &mut ImmutableString, old: &str, new: &str| {
            replace(text, old, new)
        })
        .register_fn("replace", |text: &mut ImmutableString, old: char, new: &str| {
            replace(text, &old.to_string(), new)
        })
        .register_fn("trimmed", |text: &str| text.trim().to_owned())
        .register_fn("to_exponential", |number: f64| format!("{number:e}"))
        .register_fn("digest", digest)
        .register_fn("parse_time", |text: &str| timed(text, parse_iso(text)))
        .register_fn("parse_time", |text: &str, format: &str| timed(text, parse_as(text, format)))
        .register_fn("format_time", |seconds: i64| format_time(seconds, "%FT%TZ", "UTC"))
        .register_fn("format_time", |seconds: i64, format: &str| {
            format_time(seconds, format, "UTC")
        })
        .register_fn("format_time", format_time);
}

/// In place of Rhai's own, which builds the result before it looks at its size.
fn replace(text: &mut ImmutableString, old: &str, new: &str) -> Fallible<()> {
    check_size(text.matches(old).count().saturating_mul(new.len()), 0)?;
    *text = text.replace(old, new).into();
    Ok(())
}

fn flatten(list: Array) -> Array {
    list.into_iter().flat_map(|item| item.try_cast_result().unwrap_or_else(|it| vec![it])).collect()
}

fn join(list: Array, separator: &str) -> Fallible<String> {
    let mut text = String::new();
    for (index, item) in list.iter().enumerate() {
        text.extend([if index > 0 { separator } else { "" }, &item.to_string()]);
        check_size(text.len(), 0)?;
    }
    Ok(text)
}

fn digest(text: &str, algorithm: &str) -> Fallible<String> {
    fn hex<D: Digest>(text: &str) -> String {
        let mut buffer = [0; 128];
        base16ct::lower::encode_str(&D::digest(text), &mut buffer).unwrap_or_default().to_owned()
    }
    Ok(match algorithm {
        "md5" => hex::<md5::Md5>(text),
        "sha1" => hex::<sha1::Sha1>(text),
        "sha224" => hex::<sha2::Sha224>(text),
        "sha256" => hex::<sha2::Sha256>(text),
        "sha384" => hex::<sha2::Sha384>(text),
        "sha512" => hex::<sha2::Sha512>(text),
        "sha512/224" => hex::<sha2::Sha512_224>(text),
        "sha512/256" => hex::<sha2::Sha512_256>(text),
        _ => return Err(format!("unknown algorithm `{algorithm}`; try `sha256`").into()),
    })
}

fn parse_iso(text: &str) -> Result<Timestamp, jiff::Error> {
    let pieces = DateTimeParser::new().parse_pieces(text)?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(local)
}

fn parse_as(text: &str, format: &str) -> Result<Timestamp, jiff::Error> {
    let parts = strtime::parse(format, text)?;
    parts.offset().unwrap_or(Offset::UTC).to_timestamp(parts.to_datetime()?)
}

fn timed(text: &str, time: Result<Timestamp, jiff::Error>) -> Fallible<i64> {
    let time = time.map_err(|why| format!("cannot read `{text:.60}` as a time: {why}"))?;
    Ok(time.as_second() - i64::from(time.subsec_nanosecond() < 0))
}

fn format_time(seconds: i64, format: &str, zone: &str) -> Fallible<String> {
    let text = TimeZoneDatabase::bundled().get(zone).and_then(|zone| {
        strtime::format(format, &Timestamp::from_second(seconds)?.to_zoned_datetime(zone))
    });
    Ok(text.map_err(|why| format!("cannot write {seconds} seconds as a time: {why}"))?)
}
