//! The parts of a stage's entry.

use super::text::Text;
use crate::{Attachment, Edit, FieldPath, Query, View};

impl Text<'_> {
    /// The tests by which `when` `holds` for `document`, or does not.
    pub fn tests(&mut self, when: &Query, document: &View<'_>, holds: bool) {
        self.raw(if holds { ",\"met\":[" } else { ",\"unmet\":[" });
        when.explain(document, !holds, &mut |test| {
            self.next().raw("{\"test\":\"").raw(test.test).raw("\"");
            if test.is_negated != holds {
                self.raw(",\"not\":true");
            }
            if let Some(wanted) = test.wanted {
                self.raw(",\"value\":").value(wanted.json());
            }
            if let Some(field) = test.field {
                self.raw(",\"field\":").path(field);
            }
            if let Some(found) = test.found {
                self.raw(",\"found\":").excerpt(found.json());
            }
            self.raw("}");
        });
        self.raw("]");
    }

    pub fn reads(&mut self, key: &str, reads: &[FieldPath]) {
        if !reads.is_empty() {
            self.paths(key, reads);
        }
    }

    fn paths(&mut self, key: &str, paths: &[FieldPath]) {
        self.raw(key);
        paths.iter().for_each(|path| _ = self.next().path(path));
        self.raw("]");
    }

    pub fn files(&mut self, key: &str, files: &[Attachment]) {
        if !files.is_empty() {
            self.raw(key);
            files.iter().for_each(|file| _ = self.next().text(&file.name()));
            self.raw("]");
        }
    }

    /// `from` gives an edit's own reads, where they are known apart from its stage's.
    pub fn edits<'a>(&mut self, edits: &[Edit], from: impl Fn(usize) -> Option<&'a [FieldPath]>) {
        if edits.is_empty() {
            return;
        }
        self.raw(",\"edits\":[");
        for (at, edit) in edits.iter().enumerate() {
            self.next().raw("{\"field\":").path(edit.path());
            match edit.value() {
                Some(value) => self.raw(",\"value\":").value(value.json()),
                None => self.raw(",\"removed\":true"),
            };
            if let Some(reads) = from(at) {
                self.paths(",\"from\":[", reads);
            }
            self.raw("}");
        }
        self.raw("]");
    }
}
