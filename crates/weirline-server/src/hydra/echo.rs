//! Tells what a stage has changed from what Hydra's client alters merely by reading it.

use std::borrow::Cow;

use indexmap::IndexMap;
use jiff::civil::DateTime;
use serde_json::value::RawValue;
use weirline_documents::serve::Change;
use weirline_documents::{FieldPath, Value};

use super::document::object;

type Members<'a> = IndexMap<String, &'a RawValue>;

/// The edits that a write makes to `body`. A partial write has only fields that the stage set, so
/// there an echo is looked for only within lists and objects.
pub(super) fn change(
    body: &str,
    sent: &IndexMap<String, Value<'static>>,
    is_partial: bool,
) -> Change {
    let mut change = Change::default();
    if sent.is_empty() {
        return change;
    }
    let stored: Members<'_> = serde_json::from_str(body).unwrap_or_default();
    // The client reads a dot in a field's name as a dash.
    let mut dotted = IndexMap::<_, Vec<_>>::new();
    for key in stored.keys().filter(|key| key.contains('.')) {
        dotted.entry(key.replace('.', "-")).or_default().push(key);
    }
    for (name, value) in sent {
        let alike = dotted.get(name).into_iter().flatten().copied();
        let keys =
            Vec::from_iter(stored.contains_key(name).then_some(name).into_iter().chain(alike));
        let olds = Vec::from_iter(keys.iter().map(|key| stored[*key].get()));
        let (new, field) = (value.json(), FieldPath::key(keys.first().copied().unwrap_or(name)));
        let is_set = is_partial && !new.starts_with(['{', '[']);
        if !is_set && olds.iter().any(|old| mended(old, new) == *old) {
            continue;
        }
        match olds.first() {
            None if value.is_null() => {}
            _ if value.is_null() => change.edit(&field, None),
            Some(old) if is_set && is_same_text(old, new) => {}
            Some(old) if !is_set => {
                let mended = Value::from_json(&mended(old, new));
                change.edit(&field, Some(mended.as_ref().unwrap_or(value)));
            }
            _ => change.edit(&field, Some(value)),
        }
    }
    change
}

/// `sent`, with each part that only echoes a part of `stored` spelled and ordered as it is there.
fn mended<'a>(stored: &'a str, sent: &'a str) -> Cow<'a, str> {
    let mend = |old: &'a RawValue, new: &'a RawValue| mended(old.get(), new.get());
    let both = |start| stored.starts_with(start) && sent.starts_with(start);
    if stored == sent {
        stored.into()
    } else if both('{')
        && let [Ok(old), Ok(new)] = [stored, sent].map(serde_json::from_str::<Members<'a>>)
    {
        let kept = old.iter().filter_map(|(key, it)| Some((key, mend(it, new.get(key)?))));
        let added = new.iter().filter(|(key, _)| !old.contains_key(*key));
        let all = Vec::from_iter(kept.chain(added.map(|(key, it)| (key, it.get().into()))));
        let is_echo = all
            .iter()
            .map(|(key, it)| (*key, &**it))
            .eq(old.iter().map(|(key, it)| (key, it.get())));
        if is_echo { stored.into() } else { object(all).into() }
    } else if both('[')
        && let [Ok(old), Ok(new)] = [stored, sent].map(serde_json::from_str::<Vec<&'a RawValue>>)
    {
        let items = new.iter().enumerate();
        let all = Vec::from_iter(items.map(|(at, it)| mend(old.get(at).unwrap_or(it), it)));
        let is_echo = all.iter().map(|it| &**it).eq(old.iter().map(|it| it.get()));
        if is_echo { stored.into() } else { format!("[{}]", all.join(",")).into() }
    } else if is_same_text(stored, sent)
        || is_same_number(stored, sent).or_else(|| is_same_time(stored, sent)) == Some(true)
    {
        stored.into()
    } else {
        sent.into()
    }
}

fn is_same_text(stored: &str, sent: &str) -> bool {
    let read = |json| serde_json::from_str::<String>(json).ok();
    stored == sent || read(stored).is_some_and(|text| Some(text) == read(sent))
}

/// The client reads a whole number into 64 bits, wrapping, and any other as a double.
fn is_same_number(stored: &str, sent: &str) -> Option<bool> {
    let (old, new): (f64, f64) = (stored.parse().ok()?, sent.parse().ok()?);
    Some(match (wrapped(stored), sent.parse::<i128>()) {
        (Some(old), Ok(new)) => i128::from(old) == new,
        // Whole numbers that differ can share a double.
        (Some(_), Err(_)) if !sent.contains(['.', 'e', 'E']) => false,
        _ => old == new,
    })
}

/// The low 64 bits of a number, if it is whole.
fn wrapped(number: &str) -> Option<i64> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_end_matches('0');
    let shift = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    let zeros = exponent.parse::<i64>().ok()?.saturating_add(shift);
    if zeros < 0 && !significant.is_empty() {
        return None;
    }
    let add = |sum: i64, digit: u8| sum.wrapping_mul(10).wrapping_add(i64::from(digit & 15));
    let low = significant
        .bytes()
        .fold(0, add)
        .wrapping_mul(10i64.wrapping_pow(zeros.clamp(0, 64) as u32));
    Some(if whole.starts_with('-') { low.wrapping_neg() } else { low })
}

/// The client reads a text that starts with a time and a zone as a date. It writes that with
/// milliseconds, in its own zone, and without the rest of the text.
fn is_same_time(stored: &str, sent: &str) -> Option<bool> {
    const MINUTE: i128 = 60_000;
    let read = |json| serde_json::from_str::<String>(json).ok();
    let sent = read(sent).filter(|it| it.len() == "2020-01-01T12:00:01.000+0000".len())?;
    let stored = read(stored)?;
    let ((old, old_fraction, old_zone), (new, new_fraction, new_zone)) =
        (time(&stored)?, time(&sent)?);
    let millis = |digits: &str| digits.parse::<u32>().map_or(0, i128::from);
    let later =
        new.duration_since(old).as_millis() + millis(new_fraction) - offset(new_zone)? * MINUTE;
    let name = old_zone.split(|it: char| !it.is_ascii_alphabetic()).next()?;
    let zone = match name {
        "" => Some(offset(old_zone)?),
        "UTC" | "GMT" => Some(offset(&old_zone[3..].replacen(':', "", 1)).unwrap_or(0)),
        _ if name.len() >= 3 => None,
        _ => return None,
    };
    // Java takes the fraction for a count of milliseconds, so that `.5` is 5 ms.
    let fractions = [millis(old_fraction), millis(&format!("{old_fraction:0<3.3}"))];
    Some(fractions.into_iter().map(|fraction| fraction - later).any(|ahead| match zone {
        Some(minutes) => ahead == minutes * MINUTE,
        None => ahead % (15 * MINUTE) == 0 && ahead.abs() <= 14 * 60 * MINUTE,
    }))
}

/// The time to the second, the digits of its fraction, and what follows.
fn time(text: &str) -> Option<(DateTime, &str, &str)> {
    let (start, rest) = text.split_at_checked("2020-01-01T12:00:01".len())?;
    let time = DateTime::strptime("%Y-%m-%dT%H:%M:%S", start).ok()?;
    let Some(rest) = rest.strip_prefix('.') else { return Some((time, "", rest)) };
    let (fraction, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
    Some((time, fraction, rest))
}

/// In minutes, from a text that starts like `+0100`.
fn offset(zone: &str) -> Option<i128> {
    let number: i128 = zone.get(..5).filter(|it| it.starts_with(['+', '-']))?.parse().ok()?;
    Some(number / 100 * 60 + number % 100)
}

#[cfg(test)]
mod tests {
    use super::mended;

    #[test]
    fn what_the_client_alters_is_an_echo_and_a_real_change_is_none() {
        let time = |text| format!("\"2014-03-01T{text}\"");
        for (stored, sent, is_echo) in [
            ("10:00:00+0100", "09:00:00.000+0000", true),
            ("10:00:00-0330, or so", "14:30:00.000+0100", true),
            ("10:00:00.5UTC", "10:00:00.005+0000", true),
            ("10:00:00.250GMT+02:00", "08:00:00.250+0000", true),
            ("10:00:00CET", "09:00:00.000+0000", true),
            ("10:00:00+0100", "10:00:00.000+0000", false),
            ("10:00:00CET", "09:00:01.000+0000", false),
            ("10:00:00Z", "10:00:00.000+0000", false),
            ("10:00:00+01:00", "09:00:00.000+0000", false),
            ("10:00:00+0100", "09:00:00Z", false),
        ] {
            let (stored, sent) = (time(stored), time(sent));
            assert_eq!(mended(&stored, &sent) == stored, is_echo, "{stored} {sent}");
        }
        for (stored, sent, is_echo) in [
            ("1.0", "1", true),
            ("-1e3", "-1000", true),
            ("0.00", "0", true),
            ("0.0000001", "1.0E-7", true),
            ("0.12345678901234567890", "0.12345678901234568", true),
            ("18446744073709551617", "1", true),
            ("9223372036854775808", "-9223372036854775808", true),
            ("1e99999999999", "0", true),
            ("9007199254740993", "9007199254740992", false),
            ("1e50", "100000000000000000000000000000000000000000000000001", false),
            ("1.5", "1", false),
            ("1", "\"1\"", false),
        ] {
            assert_eq!(mended(stored, sent) == stored, is_echo, "{stored} {sent}");
        }
    }
}
