//! The spellings of numbers that a sample is tried against.

use crate::json::is_number;

/// Longer runs of digits are more often codes.
const MOST_DIGITS: usize = 15;

/// The marks of a number, as `convert` takes them.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub decimal: char,
    pub thousands: Option<char>,
}

/// The plainest first.
pub(super) const NOTATIONS: [Notation; 6] = [
    Notation { decimal: '.', thousands: None },
    Notation { decimal: ',', thousands: None },
    Notation { decimal: '.', thousands: Some(',') },
    Notation { decimal: ',', thousands: Some('.') },
    Notation { decimal: '.', thousands: Some(' ') },
    Notation { decimal: ',', thousands: Some(' ') },
];

impl Notation {
    /// Stricter than `convert`, since `12E4` and `+46` are more often codes.
    pub fn reads(self, text: &str) -> bool {
        let text = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = text.split_once(self.decimal).unwrap_or((text, "0"));
        let is_mark = |it: char| {
            self.thousands.is_some_and(|mark| mark == it || mark == ' ' && it.is_whitespace())
        };
        let groups = Vec::from_iter(whole.split(is_mark));
        let is_grouped =
            (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|it| it.len() == 3);
        let digits = groups.concat();
        (groups.len() == 1 || is_grouped)
            && digits.len() <= MOST_DIGITS
            && digits.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit())
            && is_number(&format!("{digits}.{fraction}"))
    }

    /// What follows `type` in the stage's parameters.
    pub fn parameters(self) -> String {
        let decimal = if self.decimal == ',' { ", decimal: ','" } else { "" };
        let thousands = self.thousands.map(|mark| format!(", thousands: '{mark}'"));
        format!("{decimal}{}", thousands.unwrap_or_default())
    }
}
