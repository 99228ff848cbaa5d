//! Finds what a collection holds of a parent.
//!
//! Solr guesses analysed text for a new field, where a delete by query for the children of `a`
//! would also take those of `a/b`. So a search only proposes, and the stored parent id decides.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::Solr;
use crate::FieldPath;
use crate::delivery::unsearchable::Unsearchable;
use crate::delivery::{Failure, Family};

/// Keeps a query below Solr's limit of 1024 clauses.
const PARENTS_PER_SEARCH: usize = 250;
const ROWS: usize = 5000;

pub(super) struct Children {
    /// The field with the parent's id, by its dotted name.
    field: String,
    unsearchable: Unsearchable,
}

impl Children {
    pub fn new(parent_id: &FieldPath) -> Self {
        Self { field: parent_id.dotted(), unsearchable: Unsearchable::default() }
    }

    pub async fn stored(
        &self,
        solr: &Solr,
        families: &[Family<'_>],
    ) -> Result<Vec<Vec<String>>, Failure> {
        let commit = solr.commit(r#"{"commit":{"softCommit":true}}"#);
        self.unsearchable.before_search(families, commit).await?;

        let key = &solr.collection.unique_key;
        let positions: HashMap<&str, usize> = families.iter().map(|it| it.id).zip(0..).collect();
        let mut stored = vec![Vec::new(); families.len()];
        for families in families.chunks(PARENTS_PER_SEARCH) {
            let phrases = phrases(families.iter().map(|it| it.id));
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

    /// Those of `ids` that a search does not find.
    pub async fn lacking(&self, solr: &Solr, ids: &[&str]) -> Result<Vec<String>, Failure> {
        let (key, mut found) = (&solr.collection.unique_key, HashSet::new());
        for ids in ids.chunks(PARENTS_PER_SEARCH) {
            let query = format!("{}:({})", escaped(key), phrases(ids.iter().copied()));
            found.extend(self.search(solr, &query).await?.iter().filter_map(|it| text(&it[key])));
        }
        Ok(ids.iter().filter(|id| !found.contains(**id)).map(|&id| id.into()).collect())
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

fn phrases<'a>(ids: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(ids.map(|id| format!("\"{}\"", escaped(id)))).join(" OR ")
}

fn escaped(text: &str) -> String {
    let is_special = |it: char| it.is_whitespace() || r#"+-&|!(){}[]^"~*?:\/"#.contains(it);
    text.chars().flat_map(|it| is_special(it).then_some('\\').into_iter().chain([it])).collect()
}
