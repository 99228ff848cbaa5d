//! The cell of a workbook as text.

use std::fmt::{Result, Write};

use calamine::{DataRef, ExcelDateTime};

/// Its text, unless it holds a number, a time or the like.
pub(crate) fn text<'a>(value: &'a DataRef<'_>) -> Option<&'a str> {
    match value {
        DataRef::SharedString(text) => Some(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Some(text)
        }
        _ => None,
    }
}

/// A whole number gets at least `digits`, and `joint` stands between a date and its time.
pub(crate) fn write(value: &DataRef<'_>, digits: usize, joint: char, out: &mut String) -> Result {
    match value {
        DataRef::Int(number) => write!(out, "{number:0digits$}"),
        DataRef::Float(number) if number.fract() == 0.0 => write!(out, "{number:0digits$}"),
        // A sheet counts with 15 digits, so its 0.1 + 0.2 is 0.3.
        DataRef::Float(number) => {
            write!(out, "{}", format!("{number:.14e}").parse().unwrap_or(*number))
        }
        DataRef::Bool(flag) => write!(out, "{flag}"),
        DataRef::DateTime(time) => write_time(time, joint, out),
        DataRef::Error(error) => write!(out, "{error}"),
        _ => out.write_str(text(value).unwrap_or_default()),
    }
}

fn write_time(time: &ExcelDateTime, joint: char, out: &mut String) -> Result {
    const DAY_MS: u64 = 86_400_000;
    /// The first day of the year 10000.
    const END_OF_DATES: f64 = 2_958_466.0;
    let days = time.as_f64();
    let mut ms = (days.abs() * DAY_MS as f64).round() as u64;
    if days >= END_OF_DATES {
        return write!(out, "{days}");
    } else if time.is_datetime() && days >= 1.0 {
        let (year, month, day, ..) = time.to_ymd_hms_milli();
        write!(out, "{year:04}-{month:02}-{day:02}")?;
        ms %= DAY_MS;
        if ms == 0 {
            return Ok(());
        }
        out.push(joint);
    } else if days < 0.0 {
        out.push('-');
    }
    write!(out, "{:02}:{:02}:{:02}", ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60)?;
    match ms % 1000 {
        0 => Ok(()),
        ms => write!(out, ".{ms:03}"),
    }
}
