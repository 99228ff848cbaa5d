//! Which characters Java takes for the same where case does not count.

use std::sync::LazyLock;

const LAST_CASED: char = '\u{1E943}';

/// Each character that has another case, then it in upper case, then that in lower case.
static CASED: LazyLock<Vec<[char; 3]>> = LazyLock::new(|| {
    let is_cased = |it: &char| it.to_uppercase().ne(it.to_lowercase());
    ('A'..=LAST_CASED).filter(is_cased).map(cases).collect()
});

/// Java maps one character to one, so `ß` stays as it is.
fn cases(own: char) -> [char; 3] {
    let upper = Some(own.to_uppercase()).filter(|it| it.len() == 1).and_then(|mut it| it.next());
    let upper = upper.unwrap_or(own);
    [own, upper, upper.to_lowercase().next().unwrap_or(upper)]
}

/// The ranges outside `first..=last` that match as well.
pub(super) fn others(first: char, last: char, is_unicode: bool) -> Vec<(char, char)> {
    let (range, folded) = (first..=last, cases(first)[2]);
    let is_known = |own: char| is_unicode || (own.is_ascii() && first.is_ascii());
    let matching = CASED.iter().filter(|[own, upper, lower]| {
        let matches = range.contains(upper) || range.contains(lower);
        is_known(*own) && !range.contains(own) && (matches || (first == last && *lower == folded))
    });
    let found = Vec::from_iter(matching.map(|[own, ..]| *own));
    let runs = found.chunk_by(|one, next| u32::from(*one) + 1 == u32::from(*next));
    runs.map(|run| (run[0], run[run.len() - 1])).collect()
}
