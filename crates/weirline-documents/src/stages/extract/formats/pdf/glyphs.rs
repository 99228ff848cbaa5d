//! Finds the words, lines and paragraphs of a page from where its glyphs are drawn.

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::BfString;
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::kurbo::{Affine, BezPath, Point, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};

use super::lines::Lines;
use crate::stages::html::layout::Gap;

/// Glyphs are measured in thousandths of the font's size.
const EM: f64 = 1000.0;
/// Distances, as parts of the font's size, beyond which a new word, line or paragraph starts.
const WORD: f64 = 0.12;
const LINE: f64 = 0.6;
const PARAGRAPH: f64 = 1.6;
/// Glyphs whose middles are closer than this are in one place. An accent on a capital is raised.
const OVERLAP: f64 = 0.3;

#[derive(Default)]
pub(super) struct Glyphs {
    pub lines: Lines,
    pub readable: usize,
    pub unreadable: usize,
    last: Option<Place>,
    /// Where the last run started, its first code and its length.
    last_run: Option<(Point, u32, usize)>,
    open_marks: usize,
    /// Text that the file gives for the glyphs inside a mark, and the level of that mark.
    actual: Option<(String, usize)>,
}

#[derive(Clone, Copy)]
struct Place {
    start: Point,
    end: Point,
    direction: Vec2,
    size: f64,
}

impl Place {
    fn of(glyph: &Glyph<'_>, transform: Affine) -> Self {
        let width = match glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let at = |x, y| transform * Point::new(x, y);
        let (start, end) = (at(0.0, 0.0), at(width.map_or(EM / 2.0, f64::from), 0.0));
        // Bitmap fonts can state a size that is nothing like that of their glyphs.
        let size = (at(0.0, EM) - start).length().max((end - start).length());
        Self { start, end, direction: (at(EM, 0.0) - start).normalize(), size }
    }

    fn overlaps(self, other: Self) -> bool {
        let step = self.start.midpoint(self.end) - other.start.midpoint(other.end);
        // The middles of narrow glyphs are close even if they stand side by side.
        let beside = (self.start.distance(self.end) + other.start.distance(other.end)) / 2.0;
        step.length() < OVERLAP * self.size && step.dot(self.direction).abs() < 0.75 * beside
    }
}

impl Glyphs {
    pub fn end_page(&mut self) {
        self.lines.gap(Gap::Paragraph);
        (self.last, self.last_run, self.actual, self.open_marks) = (None, None, None, 0);
    }

    fn move_to(&mut self, place: Place, is_vertical: bool) {
        let Some(last) = self.last.replace(place) else { return };
        let size = last.size.max(place.size);
        let step = (place.start - if is_vertical { last.start } else { last.end }) / size;
        let (along, across) = (step.dot(last.direction), step.cross(last.direction).abs());
        if is_vertical {
            if along.abs() > LINE {
                self.lines.gap(Gap::Line);
            }
        } else if across > LINE {
            self.lines.gap(if across > PARAGRAPH { Gap::Paragraph } else { Gap::Line });
        } else if self.lines.ends_right_to_left()
            && (place.start - last.start).dot(last.direction) < -LINE * size / 2.0
        {
            self.lines.note_leftward_step();
        } else if !(-1.0..=WORD).contains(&along) {
            self.lines.gap(Gap::Space);
        }
    }

    /// Text is drawn twice to give it an outline, or to make it look bold.
    fn repeats_last_run(&mut self, first: Place, code: u32, length: usize) -> bool {
        self.last_run.replace((first.start, code, length)).is_some_and(|last| {
            (last.1, last.2) == (code, length) && last.0.distance(first.start) < first.size / 12.0
        })
    }
}

impl Device<'_> for Glyphs {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, '_>, props: DrawProps<'_>, _: &DrawMode) {
        let is_vertical = run.writing_mode() == hayro_interpret::hayro_cmap::WritingMode::Vertical;
        for (index, glyph) in run.glyphs().iter().enumerate() {
            let place = Place::of(glyph, props.transform * glyph.transform());
            if index == 0 && self.repeats_last_run(place, glyph.char_code(), run.glyphs().len()) {
                return;
            }
            let overlaps = self.last.is_some_and(|last| place.overlaps(last));
            self.move_to(place, is_vertical);
            let is_readable = match &mut self.actual {
                Some((text, _)) => {
                    self.lines.push(&std::mem::take(text));
                    true
                }
                None => match glyph.as_unicode() {
                    Some(BfString::Char(one)) => self.lines.push(one.encode_utf8(&mut [0; 4])),
                    Some(BfString::String(many)) => self.lines.push(&many),
                    None => false,
                },
            };
            if overlaps {
                self.lines.overlay();
            }
            *(if is_readable { &mut self.readable } else { &mut self.unreadable }) += 1;
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.open_marks += 1;
        if self.actual.is_none() {
            let text = properties.and_then(|it| it.get::<object::String<'_>>(b"ActualText"));
            self.actual = text.and_then(|it| super::decode(&it)).map(|it| (it, self.open_marks));
        }
    }

    fn end_marked_content(&mut self) {
        self.actual.take_if(|(_, level)| *level == self.open_marks);
        self.open_marks = self.open_marks.saturating_sub(1);
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'_>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'_, '_>, _: ImageDrawProps<'_>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'_>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}
