//! Reading a field where "missing" must not hide a path that runs into a list.

use crate::json::items;
use crate::{Editor, FieldPath, StageError, Value};

impl<'a> Editor<'a> {
    /// Like [`get`](Self::get), for a stage that would otherwise pass over fields that are there.
    ///
    /// # Errors
    /// If the path runs into a list of objects, as `authors.email` may.
    #[inline(always)]
    pub fn read(&mut self, path: &FieldPath) -> Result<Option<Value<'a>>, StageError> {
        let value = self.get(path);
        if value.is_none() && path.is_nested() {
            self.refuse_lists(path)?;
        }
        Ok(value)
    }

    #[inline(never)]
    fn refuse_lists(&mut self, path: &FieldPath) -> Result<(), StageError> {
        for parent in path.parents() {
            let Some(value) = self.get(&parent) else { break };
            let json = value.json();
            if json.starts_with('[') && items(json).any(|item| item.starts_with(['{', '['])) {
                return Err(format!(
                    "cannot read `{path}`: `{parent}` is a list, and this stage does not reach \
                     into lists; `split` it into documents first, or use a `script`"
                )
                .into());
            }
        }
        Ok(())
    }
}
