//! Turns the lines of a page, as they are drawn, into text as it is read.

use unicode_bidi::{BidiClass, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

use crate::stages::html::layout::{Gap, Layout};

#[derive(Default)]
pub(super) struct Lines {
    layout: Layout,
    line: String,
    /// The line before ended in the middle of a word, and its hyphen is held back.
    is_hyphenated: bool,
    ended_in_capital: bool,
    leftward_steps: usize,
}

fn is_right_to_left(character: char) -> bool {
    character >= '\u{590}' && matches!(bidi_class(character), BidiClass::R | BidiClass::AL)
}

/// The letter with the accent, where one character stands for both.
fn accented(letter: char, accent: char) -> Option<char> {
    let mark = match accent {
        '`' => '\u{300}',
        'ˆ' | '^' => '\u{302}',
        '~' => '\u{303}',
        'ˇ' => '\u{30c}',
        // A letter that has an accent is not one.
        _ => accent.nfkd().find(|part| *part != ' ')?,
    };
    compose(if letter == 'ı' { 'i' } else { letter }, mark)
}

impl Lines {
    /// Joins the last two characters, drawn in one place, if they are a letter and its accent.
    /// That is how TeX writes `ö`.
    pub fn overlay(&mut self) {
        let mut last = self.line.char_indices().rev();
        if let (Some((_, second)), Some((at, first))) = (last.next(), last.next())
            && let Some(both) = accented(second, first).or_else(|| accented(first, second))
        {
            self.line.truncate(at);
            self.line.push(both);
        }
    }

    /// Adds the characters of a glyph, unless they stand for nothing.
    pub fn push(&mut self, text: &str) -> bool {
        if text.contains(|it: char| it == '\u{fffd}' || it.is_control() && !it.is_whitespace()) {
            return false;
        }
        // A ligature's letters are in reading order already, and the line will be turned around.
        if self.leftward_steps == 0 && text.starts_with(is_right_to_left) {
            self.line.extend(text.chars().rev());
        } else {
            self.line.push_str(text);
        }
        true
    }

    pub fn ends_right_to_left(&self) -> bool {
        self.line.trim_end().ends_with(is_right_to_left)
    }

    pub fn note_leftward_step(&mut self) {
        self.leftward_steps += 1;
    }

    pub fn gap(&mut self, gap: Gap) {
        if gap < Gap::Line {
            return self.line.push(' ');
        }
        let line = self.take_line();
        let line = line.trim();
        let goes_on =
            |next: char| next.is_alphabetic() && next.is_uppercase() == self.ended_in_capital;
        if std::mem::take(&mut self.is_hyphenated) && !line.starts_with(goes_on) {
            self.layout.words(b"-");
            self.layout.gap(Gap::Line);
        }
        match line.strip_suffix(['-', '\u{ad}', '\u{2010}']) {
            Some(start) if gap == Gap::Line && start.ends_with(char::is_alphabetic) => {
                self.layout.words(start.as_bytes());
                self.is_hyphenated = true;
                self.ended_in_capital = start.ends_with(char::is_uppercase);
            }
            _ => {
                self.layout.words(line.as_bytes());
                self.layout.gap(gap);
            }
        }
    }

    fn take_line(&mut self) -> String {
        let mut line = std::mem::take(&mut self.line);
        let leftward_steps = std::mem::take(&mut self.leftward_steps);
        if line.is_ascii() {
            return line;
        }
        // Hebrew and Arabic are mostly drawn from the left, that is, last letter first.
        if line.chars().filter(|it| is_right_to_left(*it)).count() > 2 * leftward_steps {
            line = ParagraphBidiInfo::new(&line, None).reorder_line(0..line.len()).into_owned();
        }
        let mut plain = String::with_capacity(line.len());
        for character in line.chars() {
            match character {
                // Ligatures and shaped forms, which no search would find.
                '\u{fb00}'..='\u{fefc}' => plain.extend(character.nfkc()),
                _ => plain.push(character),
            }
        }
        plain
    }

    pub fn finish(self) -> String {
        self.layout.finish()
    }
}
