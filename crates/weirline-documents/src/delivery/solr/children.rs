//! Finds what a collection holds of a parent.
//!
//! Solr guesses analysed text for a new field, where a delete by query for the children of `a`
//! would also take those of `a/b`. So a search only proposes, and the stored parent id decides.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use serde_json::{Value as Json, json};
use tokio::sync::Mutex;

use super::Solr;
use crate::FieldPath;
use crate::delivery::{Failure, Family};

/// Keeps a query below Solr's limit of 1024 clauses.
const PARENTS_PER_SEARCH: usize = 250;
const ROWS: usize = 5000;
const MOST_REMEMBERED: usize = 1 << 20;

pub(super) struct Children {
    /// The field with the parent's id, by its dotted name.
    field: String,
    hasher: RandomState,
    /// Hashes of the parents written since the last commit, whose children a search could miss.
    /// None before the first, when that holds for any.
    uncommitted: Mutex<Option<HashSet<u64>>>,
}

impl Children {
    pub fn new(parent_id: &FieldPath) -> Self {
        let (hasher, uncommitted) = Default::default();
        Self { field: parent_id.dotted(), hasher, uncommitted }
    }

    pub async fn stored(
        &self,
        solr: &Solr,
        families: &[Family<'_>],
    ) -> Result<Vec<Vec<String>>, Failure> {
        let hashes = Vec::from_iter(families.iter().map(|it| self.hasher.hash_one(it.id)));
        let mut uncommitted = self.uncommitted.lock().await;
        if families.iter().any(|it| it.is_shared)
            || uncommitted.as_ref().is_none_or(|known| {
                known.len() > MOST_REMEMBERED || hashes.iter().any(|it| known.contains(it))
            })
        {
            solr.commit(r#"{"commit":{"softCommit":true}}"#).await?;
            *uncommitted = None;
        }
        uncommitted.get_or_insert_default().extend(hashes);
        drop(uncommitted);

        let key = &solr.collection.unique_key;
        let positions: HashMap<&str, usize> = families.iter().map(|it| it.id).zip(0..).collect();
        let mut stored = vec![Vec::new(); families.len()];
        for families in families.chunks(PARENTS_PER_SEARCH) {
            let phrases = families.iter().map(|it| format!("\"{}\"", escaped(it.id)));
            let phrases = Vec::from_iter(phrases).join(" OR ");
            let [own, children] =
                [key, &self.field].map(|it| format!("{}:({phrases})", escaped(it)));
            let hits = match self.search(solr, &format!("{own} OR {children}")).await {
                // No child has been indexed yet.
                Err(Failure::Refused(why)) if why.contains("undefined field") => {
                    self.search(solr, &own).await
                }
                hits => hits,
            };
            let hits = hits.map_err(|failure| match failure {
                Failure::Outage(why) => Failure::Outage(why),
                why => Failure::Fatal(format!("cannot look for stale children: {why}")),
            })?;
            for hit in hits {
                let (id, parent) = (text(&hit[key]).unwrap_or_default(), text(&hit[&self.field]));
                match positions.get(parent.as_deref().unwrap_or(&id)) {
                    Some(&at) => stored[at].push(id),
                    None if parent.is_some() => {}
                    None => {
                        return Err(Failure::Fatal(format!(
                            "the collection does not store `{}`, so stale children cannot be \
                             told; make it a stored `string` field",
                            self.field
                        )));
                    }
                }
            }
        }
        for ids in &mut stored {
            ids.sort_unstable();
            ids.dedup();
        }
        Ok(stored)
    }

    async fn search(&self, solr: &Solr, query: &str) -> Result<Vec<Json>, Failure> {
        let (key, mut cursor, mut hits) = (&solr.collection.unique_key, json!("*"), Vec::new());
        loop {
            let request = json!({ "params": {
                "q": query, "defType": "lucene", "fl": format!("{key},{}", self.field),
                "sort": format!("{key} asc"), "rows": ROWS, "cursorMark": cursor,
            } });
            // Solr expands `${...}` in a request, which an id may hold.
            let plainly = [("expandMacros", "false")];
            let answer = solr.answer(&solr.post("select", &plainly, request.to_string()).await?)?;
            if answer["responseHeader"]["partialResults"] == true {
                return Err(Failure::Outage("some shards did not answer".into()));
            }
            let page = answer["response"]["docs"].as_array();
            let page = page.ok_or_else(|| Failure::Fatal("its reply lists no documents".into()))?;
            hits.extend(page.iter().cloned());
            if page.len() < ROWS || answer["nextCursorMark"] == cursor {
                return Ok(hits);
            }
            cursor = answer["nextCursorMark"].clone();
        }
    }
}

/// A guessed field has a list of values, and may be one of numbers.
fn text(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(number) => Some(number.to_string()),
        Json::Array(values) => text(values.first()?),
        _ => None,
    }
}

fn escaped(text: &str) -> String {
    let is_special = |it: char| it.is_whitespace() || r#"+-&|!(){}[]^"~*?:\/"#.contains(it);
    text.chars().flat_map(|it| is_special(it).then_some('\\').into_iter().chain([it])).collect()
}
