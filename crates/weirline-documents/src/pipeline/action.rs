//! The action that a document's `action_field` names.

use super::IdFields;
use super::children::{is_set, refuse_other_case};
use crate::{Action, Document, Fate, View};

impl IdFields {
    /// Gives a document the action that its field names. An unknown one may yet be mapped by a stage.
    #[inline]
    pub(super) fn with_action(&self, document: Document) -> Document {
        match self.action.as_ref().and_then(|_| self.named(&View::new(&document, &[]))) {
            Some(Ok(action)) => document.with_action(action),
            _ => document,
        }
    }

    /// The action of a document that has passed its stages, or why it cannot be carried out.
    pub fn action_of(&self, view: &View<'_>) -> Result<Action, String> {
        let named = self.named(view).or_else(|| self.named(&View::new(view.document(), &[])));
        if let (None, Some(field)) = (&named, &self.action) {
            refuse_other_case(view, field, "action_field")?;
        }
        let action = named.unwrap_or(Ok(view.action()))?;
        if action == Action::Delete && self.last_id(view).is_none() {
            return Err(self.delete_without_id());
        }
        Ok(action)
    }

    /// A file gets nothing but the line, so that of a delete must still hold the id.
    pub fn check_line(&self, view: &View<'_>) -> Result<(), String> {
        let lacks_id = || !view.get(&self.id).as_ref().is_some_and(is_set);
        match self.action_of(view)? == Action::Delete && lacks_id() {
            true => Err(self.delete_without_id()),
            false => Ok(()),
        }
    }

    /// [`Self::check_line`] for each document of a run that has only files.
    #[inline]
    pub fn check_lines(&self, fate: &Fate) -> Result<(), String> {
        match fate {
            _ if self.action.is_none() => Ok(()),
            Fate::Kept(processed) => processed.with_view(|view| self.check_line(&view)),
            Fate::Split(children) => children.iter().try_for_each(|it| self.check_lines(it)),
            _ => Ok(()),
        }
    }

    pub fn delete_without_id(&self) -> String {
        format!(
            "a delete needs an id, and `{}` is missing; add it, or name another field with \
             `id_field`",
            self.id
        )
    }

    /// Whether the document's own field gives its action.
    pub fn names_action(&self, view: &View<'_>) -> bool {
        self.named(view).is_some()
    }

    fn named(&self, view: &View<'_>) -> Option<Result<Action, String>> {
        let field = self.action.as_ref()?;
        let value = view.get(field).filter(|value| !value.is_null())?;
        let word = value.as_text().unwrap_or(value.json().into()).trim().to_ascii_lowercase();
        Some(match &*word {
            "" => return None,
            "add" => Ok(Action::Add),
            "update" => Ok(Action::Update),
            "delete" => Ok(Action::Delete),
            _ => Err(format!(
                "the action `{field}` is {:.40}; it must be add, update or delete, to which a \
                 `map` stage can turn other words",
                value.json()
            )),
        })
    }
}
