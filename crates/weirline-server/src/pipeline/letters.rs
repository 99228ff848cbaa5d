//! Searching, replaying and removing dead letters.

use std::sync::Arc;

use weirline_client::wire::{DeadLetters, Handled, Selection};
use weirline_documents::Query;

use super::Pipeline;
use crate::refusal::{Refusal, Result};
use crate::store::Filter;

const MOST_LETTERS: u32 = 1000;
/// One request handles so many pages, and then says where to go on.
const MOST_PAGES: usize = 20;

#[derive(Clone, Copy)]
pub(crate) enum Handling {
    Replay,
    Remove,
}

impl Pipeline {
    pub async fn search(&self, selection: Selection) -> Result<DeadLetters> {
        let most = selection.most.unwrap_or(100).clamp(1, MOST_LETTERS) as usize;
        let query = selection.query.as_ref().map(|json| Query::from_json(json.get())).transpose();
        let query = query.map_err(|why| Refusal::bad(why.to_string()))?;
        Ok(self.core.store.search(self.number, Arc::new(Filter { selection, query, most })).await?)
    }

    pub async fn handle(&self, handling: Handling, selection: Selection) -> Result<Handled> {
        let Selection { sequences, id, stage, group, text, query, all, .. } = &selection;
        let is_open = id.is_none() && stage.is_none() && group.is_none() && query.is_none();
        if is_open && sequences.is_empty() && text.as_deref().is_none_or(str::is_empty) && !all {
            return Err(Refusal::bad(
                "no dead letters are selected; give a condition, or `\"all\": true`",
            ));
        }
        let (store, mut done) =
            (&self.core.store, Handled { next: selection.after, ..Handled::default() });
        for _ in 0..MOST_PAGES {
            let page =
                Selection { after: done.next, most: Some(MOST_LETTERS), ..selection.clone() };
            let DeadLetters { letters, next } = self.search(page).await?;
            let sequences = Vec::from_iter(letters.iter().map(|letter| letter.sequence));
            let (handled, superseded) = match handling {
                _ if sequences.is_empty() => (0, 0),
                Handling::Replay => store.replay(self.number, sequences).await?,
                Handling::Remove => (store.remove(self.number, sequences).await?, 0),
            };
            done = Handled {
                handled: done.handled + handled,
                superseded: done.superseded + superseded,
                next,
            };
            if next.is_none() {
                break;
            }
        }
        Ok(done)
    }
}
