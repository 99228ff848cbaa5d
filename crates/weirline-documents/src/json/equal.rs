//! Whether two JSON texts mean the same, however they are spelled.

use std::collections::BTreeMap;

use super::string::is_plain;
use super::walk::{items, same};
use super::{members, unquote};

#[inline]
pub(super) fn equal(a: &str, b: &str) -> bool {
    let is_plain_text =
        |json: &str| matches!(json.as_bytes(), [b'"', text @ .., _] if is_plain(text));
    same(a.as_bytes(), b.as_bytes())
        || !(is_plain_text(a) && is_plain_text(b)) && mean_the_same(a, b)
}

fn mean_the_same(a: &str, b: &str) -> bool {
    match (a.as_bytes().first(), b.as_bytes().first()) {
        (Some(b'"'), Some(b'"')) => unquote(a) == unquote(b),
        (Some(b'-' | b'0'..=b'9'), Some(b'-' | b'0'..=b'9')) => equal_numbers(a, b),
        (Some(b'['), Some(b'[')) => {
            let mut others = items(b);
            items(a).all(|item| others.next().is_some_and(|other| equal(item, other)))
                && others.next().is_none()
        }
        (Some(b'{'), Some(b'{')) => {
            let [a, b] = [a, b].map(|object| {
                members(object)
                    .map(|member| (unquote(member.quoted_key(object)), member.value(object)))
                    .collect::<BTreeMap<_, _>>()
            });
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| equal(a, b))
        }
        _ => false,
    }
}

/// Compares decimal digits, so that no integer is rounded by a float.
fn equal_numbers(a: &str, b: &str) -> bool {
    let (Some((a_scale, a_digits)), Some((b_scale, b_digits))) = (decimal(a), decimal(b)) else {
        return false;
    };
    let is_zero = a_digits.clone().next().is_none();
    a_digits.eq(b_digits)
        && (is_zero || (a_scale == b_scale && a.starts_with('-') == b.starts_with('-')))
}

/// The power of ten of the first significant digit, and the significant digits.
fn decimal(number: &str) -> Option<(i128, impl Iterator<Item = u8> + Clone)> {
    let unsigned = number.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let whole_digits = mantissa.find('.').unwrap_or(mantissa.len());
    let digits = mantissa.trim_end_matches(['0', '.']).bytes().filter(|&byte| byte != b'.');
    let zeros = digits.clone().take_while(|&digit| digit == b'0').count();
    let scale = exponent.parse::<i128>().ok()?.checked_add(whole_digits as i128 - zeros as i128)?;
    Some((scale, digits.skip(zeros)))
}
