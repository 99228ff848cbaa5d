//! Keeps a delete from reading as an add in a file, and an add from reading as a delete.

use super::Served;
use crate::run::takes;
use crate::{Action, Fate, View};

impl Served {
    /// Fails if a file would misstate whether the document, or one of its children, is a delete.
    pub(super) fn refuse_false_actions(&self, fate: &Fate) -> Result<(), String> {
        match fate {
            Fate::Split(all) => all.iter().try_for_each(|it| self.refuse_false_actions(it)),
            Fate::Kept(processed) => processed.with_view(|view| {
                // A stage may have set the action.
                match self.file.pipeline().ids().action_of(&view)? {
                    Action::Delete => self.refuse_false_add(view),
                    _ => self.refuse_false_delete(view),
                }
            }),
            _ => Ok(()),
        }
    }

    fn refuse_false_add(&self, view: View<'_>) -> Result<(), String> {
        let field = self.file.pipeline().ids().action.as_ref().unwrap_or(&self.delete_field);
        for table in self.outputs.iter().filter(|output| !output.shows(field)) {
            let delete = view.document().clone().with_action(Action::Delete);
            if takes(table.when.as_deref(), &view.over(&delete)) {
                return Err(format!(
                    "the document is a delete, but would read as an add in {}; list `{field}` in \
                     its `columns`, or keep deletes from it with `when: {{ not: {{ action: delete \
                     }} }}`",
                    table.name()
                ));
            }
        }
        Ok(())
    }

    /// With no `action_field`, a file is told of a delete in `_action`, so no other line may say that.
    fn refuse_false_delete(&self, view: View<'_>) -> Result<(), String> {
        let field = &self.delete_field;
        let mut files = self.outputs.iter().filter(|it| it.is_file() && it.shows(field));
        let is_false = self.file.pipeline().ids().action.is_none()
            && view.get(field).is_some_and(|it| {
                it.as_text().is_some_and(|it| it.trim().eq_ignore_ascii_case("delete"))
            })
            && files.any(|file| takes(file.when.as_deref(), &view));
        if is_false {
            return Err(
                "the document is no delete, but its own `_action` would read as one in a file; set \
                 `action_field: _action` if it is meant as one, or else `rename` that field"
                    .into(),
            );
        }
        Ok(())
    }
}
