//! Puts hidden logins back into an edited pipeline file.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::find::comments;
use super::{MARKER, hide_logins, replaced, split_byte_order_mark};
use crate::file::error::{LoadError, Mistake, Place};
use crate::file::quoting::escaped;
use crate::file::uses::{Use, Used, uses};
use crate::file::yaml::{Scalar, Style, Written, parse_written};

/// `edited`, with what [`hide_logins`] hid of `earlier` in place of each `(hidden)`. A login comes
/// back only where it is used as it was, with the same address beside it, so that an edit can
/// neither put it in a document nor send it elsewhere.
///
/// # Errors
/// At a `(hidden)` that has no such counterpart, or if a text with one is not YAML.
pub fn restore_logins(edited: &str, earlier: &str, origin: &str) -> Result<String, LoadError> {
    if !edited.contains(MARKER) {
        return Ok(edited.to_owned());
    }
    let hidden = hide_logins(earlier);
    if edited == hidden {
        return Ok(earlier.to_owned());
    }
    let (mark, edited) = split_byte_order_mark(edited);
    let restored = parse_written(edited).and_then(|file| {
        let [whole, hidden] = [earlier, &hidden].map(|text| split_byte_order_mark(text).1);
        restore(edited, &file, Earlier::of(whole, hidden).as_ref())
    });
    restored.map(|text| mark.to_owned() + &text).map_err(|it| LoadError::new(it, edited, origin))
}

/// The earlier file, whole and hidden. The two have the same scalars and comments, in order.
struct Earlier<'a> {
    whole: (&'a str, Written),
    hidden: (&'a str, Written),
}

impl<'a> Earlier<'a> {
    fn of(whole: &'a str, hidden: &'a str) -> Option<Self> {
        let [whole, hidden] = [whole, hidden].map(|text| Some((text, parse_written(text).ok()?)));
        Some(Self { whole: whole?, hidden: hidden? })
            .filter(|it| it.whole.1.scalars.len() == it.hidden.1.scalars.len())
    }

    /// A comment that was edited keeps its marker, which does no harm there.
    fn comments_for(&self, text: &str, file: &Written) -> Vec<(Range<usize>, &'a str)> {
        let all = |(text, file): &(&'a str, Written)| {
            Vec::from_iter(comments(text, file).into_iter().map(|range| &text[range]))
        };
        let mut known: HashMap<&str, Vec<&str>> = HashMap::new();
        for (hidden, whole) in all(&self.hidden).into_iter().zip(all(&self.whole)).rev() {
            known.entry(hidden).or_default().push(whole);
        }
        let restored = |at: Range<usize>| Some((at.clone(), known.get_mut(&text[at])?.pop()?));
        let places = comments(text, file);
        let mut parts = Vec::from_iter(places.iter().cloned().map(restored));
        // What made a comment a login may be a line above it, and that may be gone.
        let again = hide_logins(&replaced(text, parts.iter().flatten().cloned()));
        let Ok(file) = parse_written(&again) else { return Vec::new() };
        for ((part, place), hidden) in parts.iter_mut().zip(places).zip(comments(&again, &file)) {
            part.take_if(|_| text[place] != again[hidden]);
        }
        parts.into_iter().flatten().collect()
    }
}

fn restore(text: &str, file: &Written, earlier: Option<&Earlier<'_>>) -> Result<String, Mistake> {
    let pairs = counterparts(file, earlier)?;
    let Some(earlier) = earlier else { return Ok(text.to_owned()) };
    let (whole, hidden) = (&earlier.whole.1.scalars, &earlier.hidden.1.scalars);
    let meant = |at| pairs.get(&at).map_or(&file.scalars[at].text, |&own| &whole[own].text);
    // The old spelling may mean something else in its new place, as `a,b` does within braces.
    for keeps_spelling in [true, false] {
        let logins = Vec::from_iter(pairs.iter().map(|(&at, &own)| {
            let new = &file.scalars[at];
            let is_as_hidden = source(text, new) == source(earlier.hidden.0, &hidden[own]);
            let login = match (keeps_spelling && is_as_hidden) || new.style == Style::Block {
                true => source(earlier.whole.0, &whole[own]).to_owned(),
                false => escaped(&whole[own].text),
            };
            (new.source.clone(), login)
        }));
        let mut parts = Vec::from_iter(logins.iter().map(|(at, login)| (at.clone(), &**login)));
        parts.extend(earlier.comments_for(text, file));
        parts.sort_by_key(|(at, _)| at.start);
        let restored = replaced(text, parts);
        let is_as_meant = |made: Written| {
            made.scalars.iter().map(|it| &it.text).eq((0..file.scalars.len()).map(meant))
        };
        if parse_written(&restored).is_ok_and(is_as_meant) {
            return Ok(restored);
        }
    }
    let scalars = pairs.keys().map(|&at| &file.scalars[at]);
    let blamed = scalars.min_by_key(|scalar| scalar.style != Style::Block);
    Err(unknown_login(blamed.map_or(file.root.place, |scalar| scalar.place)))
}

fn source<'a>(text: &'a str, scalar: &Scalar) -> &'a str {
    text.get(scalar.source.clone()).unwrap_or_default()
}

/// For each scalar with a marker, the earlier one that it stands for. Both go by their position.
fn counterparts(
    file: &Written,
    earlier: Option<&Earlier<'_>>,
) -> Result<BTreeMap<usize, usize>, Mistake> {
    let mut pairs = BTreeMap::new();
    let marked = |root| uses(root, |text| text.contains(MARKER));
    let new = marked(&file.root);
    let Some(earlier) = earlier else {
        return new.first().map_or(Ok(pairs), |used| Err(unknown_login(used.node.place)));
    };
    let old = marked(&earlier.hidden.1.root);
    let (new_by_use, old_by_use) = (by_use(&new), by_use(&old));
    let (new_at, old_at) = (positions(file), positions(&earlier.hidden.1));
    let login = |at: usize| &earlier.whole.1.scalars[at].text;
    let login_of = |used: &Used<'_>| old_at.get(&used.node.place).map(|&at| login(at));
    for used in &new {
        let olds = old_by_use.get(&used.usage).map_or(&[][..], Vec::as_slice);
        let own = choose(used, &new_by_use[&used.usage], olds, login_of);
        let own = own.and_then(|own| old_at.get(&own.node.place));
        // Each alias of a value must stand for the same login.
        let fits = new_at
            .get(&used.node.place)
            .zip(own)
            .is_some_and(|(&at, &own)| login(*pairs.entry(at).or_insert(own)) == login(own));
        if !fits {
            return Err(unknown_login(used.node.place));
        }
    }
    Ok(pairs)
}

/// Several logins may have one use, such as two webhooks on one host. Then an unchanged stage or
/// output tells them apart, or else their order, as long as none was added or removed.
fn choose<'a, 'b>(
    used: &Used<'_>,
    news: &[&Used<'_>],
    olds: &[&'a Used<'b>],
    login: impl Fn(&Used<'_>) -> Option<&'a String>,
) -> Option<&'a Used<'b>> {
    let by_order = |news: &[&Used<'_>], olds: &[&'a Used<'b>]| {
        let position = news.iter().position(|new| std::ptr::eq(*new, used))?;
        match news.len() == olds.len() {
            true => olds.get(position).copied(),
            false => olds.first().copied().filter(|it| olds.iter().all(|o| login(o) == login(it))),
        }
    };
    if olds.len() < 2 {
        return olds.first().copied();
    }
    let item = used.item.json();
    let same_news = Vec::from_iter(news.iter().copied().filter(|it| it.item.json() == item));
    let same_olds = Vec::from_iter(olds.iter().copied().filter(|it| it.item.json() == item));
    by_order(&same_news, &same_olds).or_else(|| by_order(news, olds))
}

fn by_use<'a, 'b>(all: &'a [Used<'b>]) -> HashMap<&'a Use<'b>, Vec<&'a Used<'b>>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    all.iter().for_each(|used| groups.entry(&used.usage).or_default().push(used));
    groups
}

fn positions(file: &Written) -> HashMap<Place, usize> {
    let scalars = file.scalars.iter().enumerate().filter(|(_, it)| it.text.contains(MARKER));
    scalars.map(|(at, scalar)| (scalar.place, at)).collect()
}

fn unknown_login(place: Place) -> Mistake {
    let message = format!(
        "`{MARKER}` keeps a password only in its old place, with the same address beside it; type \
         the password again"
    );
    Mistake::at(place, message)
}
