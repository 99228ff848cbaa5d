//! Plain text, laid out from pieces and the gaps between them.

/// What stands between two pieces of text. Where several meet, the widest counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

/// Text with no gap at either end, and never more than one blank line for a gap.
#[derive(Default)]
pub(crate) struct Layout {
    text: Vec<u8>,
    gap: Gap,
}

impl Layout {
    #[inline]
    pub fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    /// Ends the line. Two in a row end the paragraph.
    pub fn line_break(&mut self) {
        self.gap = if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line };
    }

    /// Adds text in which each run of white space and control characters counts as one space.
    pub fn words(&mut self, text: &[u8]) {
        let is_blank = |byte: &&u8| **byte <= b' ';
        let leading = text.iter().take_while(is_blank).count();
        let trailing = text[leading..].iter().rev().take_while(is_blank).count();
        let words = &text[leading..text.len() - trailing];
        if leading > 0 {
            self.gap(Gap::Space);
        }
        self.verbatim(words);
        let start = self.text.len() - words.len();
        let added = &mut self.text[start..];
        // Free of branches, since where the next space comes cannot be predicted.
        let (mut kept, mut after_space) = (0, false);
        for &byte in words {
            let is_space = byte <= b' ';
            added[kept] = byte.max(b' ');
            kept += usize::from(!(is_space & after_space));
            after_space = is_space;
        }
        self.text.truncate(start + kept);
        if trailing > 0 {
            self.gap = Gap::Space;
        }
    }

    /// Adds text with its white space as it is.
    #[inline]
    pub fn verbatim(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        match std::mem::take(&mut self.gap) {
            Gap::None => {}
            _ if self.text.is_empty() => {}
            Gap::Space => self.text.push(b' '),
            Gap::Cell => self.text.push(b'\t'),
            gap => {
                self.trim_end();
                self.text.extend_from_slice(if gap == Gap::Line { b"\n" } else { b"\n\n" });
            }
        }
        self.text.extend_from_slice(text);
    }

    fn trim_end(&mut self) {
        self.text.truncate(self.text.trim_ascii_end().len());
    }

    pub fn finish(mut self) -> String {
        self.trim_end();
        // The pieces are UTF-8, and only ASCII is ever taken out.
        String::from_utf8(self.text)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}
