//! A document as each output gets it.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{Route, Routes, takes};
use crate::delivery::{Fence, Item, Items};
use crate::{Action, Editor, Edits, FieldPath, Processed, Value, View};

/// What one source document has for the outputs.
pub(super) struct Parcel {
    pub id: Option<CompactString>,
    pub fence: Option<Fence>,
    pub items: SmallVec<[Items; 1]>,
    pub kept: u64,
    pub taken: u64,
}

impl Routes {
    pub(super) fn pack(
        &self,
        processed: &Processed,
        is_child: bool,
        parcel: &mut Parcel,
        files: &mut [Vec<u8>],
    ) -> Result<(), String> {
        processed.with_view(|view| {
            // A stage may have set the action.
            let (action, changed) = (self.ids.action_of(&view)?, std::cell::OnceCell::new());
            let view = match action == view.action() {
                true => view,
                false => {
                    view.over(changed.get_or_init(|| view.document().clone().with_action(action)))
                }
            };
            let stamped = std::cell::OnceCell::new();
            let view = match self.stamps(&view, parcel.fence.map(|it| it.version))? {
                Some(stamps) => view.under(stamped.get_or_init(|| stamps)),
                None => view,
            };
            let mut is_taken = false;
            for (_, file) in self.files.iter().zip(files).filter(|it| takes(it.0.as_deref(), &view))
            {
                if action == Action::Delete {
                    self.ids.check_line(&view)?;
                }
                match self.unsaid_delete(&view).filter(|_| parcel.fence.is_some()) {
                    Some(field) => {
                        write_edited(view, file, |it| drop(it.set(&field, Value::text("delete"))))
                    }
                    None => view.write(file),
                }
                file.push(b'\n');
                is_taken = true;
            }
            if !self.services.is_empty() {
                let id = self.ids.id_of(&view).map_err(|error| error.to_string())?;
                let id = id.as_text().unwrap_or_default();
                let family = parcel.id.get_or_insert_with(|| (*id).into());
                for (route, items) in self.services.iter().zip(&mut parcel.items) {
                    if takes(route.when.as_deref(), &view) {
                        let body =
                            self.body(route, view, &id, is_child.then_some(family.as_str()))?;
                        let parent = is_child.then(|| family.to_string());
                        items.push(Item {
                            id: (*id).into(),
                            parent,
                            action,
                            body,
                            fence: parcel.fence,
                        });
                        is_taken = true;
                    }
                }
            }
            if parcel.id.is_none() && parcel.fence.is_some() {
                parcel.id = self.ids.own_id(&view).map(Into::into);
            }
            (parcel.kept, parcel.taken) = (parcel.kept + 1, parcel.taken + u64::from(is_taken));
            Ok(())
        })
    }

    fn stamps(&self, view: &View<'_>, sequence: Option<i64>) -> Result<Option<Edits>, String> {
        let Some((field, sequence)) = self.sequence_field.as_ref().zip(sequence) else {
            return Ok(None);
        };
        if view.has(field) {
            return Err(format!(
                "the document has a `{field}` of its own; name another field with `sequence_field`"
            ));
        }
        let mut editor = Editor::new("output", *view);
        drop(editor.set(field, Value::owned(itoa::Buffer::new().format(sequence))));
        Ok(editor.finish())
    }

    /// The field that must say so, if a line of this delete would look like an add.
    fn unsaid_delete(&self, view: &View<'_>) -> Option<FieldPath> {
        (view.action() == Action::Delete && !self.ids.names_action(view))
            .then(|| self.ids.action.clone().unwrap_or_else(|| FieldPath::key("_action")))
    }

    fn body(
        &self,
        route: &Route,
        view: View<'_>,
        id: &str,
        parent: Option<&str>,
    ) -> Result<Vec<u8>, String> {
        let mut body = Vec::new();
        let reserved = route.reserved.as_ref().and_then(|it| Some((it, view.get(it)?)));
        // A child's may still be that of its parent.
        if let Some((field, value)) = &reserved
            && view.action() != Action::Delete
            && !value.as_text().is_some_and(|it| it == id || Some(&*it) == parent)
        {
            return Err(format!(
                "a search engine takes no field `{field}` in a document; make it the id with \
                 `id_field: {field}`, or rename or remove it"
            ));
        }
        let (field, mut lost_parent) = (&self.ids.parent_id, None);
        if route.sweeps && view.action() != Action::Delete {
            match view.get(field).filter(|it| !it.is_null()) {
                None => lost_parent = parent,
                Some(own) if parent.is_some() && own.as_text().as_deref() == parent => {}
                Some(_) => {
                    return Err(format!(
                        "the document has a `{field}` of its own, and would be taken for a stale \
                         child of that id; name another field with `parent_id_field`"
                    ));
                }
            }
        }
        match (reserved, lost_parent) {
            (None, None) => view.write(&mut body),
            (reserved, parent) => write_edited(view, &mut body, |editor| {
                reserved.iter().for_each(|(field, _)| editor.remove(field));
                parent.iter().for_each(|parent| drop(editor.set(field, Value::text(parent))));
            }),
        }
        Ok(body)
    }
}

pub(super) fn write_edited(view: View<'_>, out: &mut Vec<u8>, edit: impl FnOnce(&mut Editor<'_>)) {
    let mut editor = Editor::new("output", view);
    edit(&mut editor);
    let mut line = Vec::new();
    view.write(&mut line);
    let document = crate::Document::parse(&line).expect("a document is written as valid JSON");
    View::new(&document, &[&editor.made]).write(out);
}
