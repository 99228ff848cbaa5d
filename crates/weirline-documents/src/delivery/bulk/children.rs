//! Finds what an index holds of a parent.
//!
//! A search only proposes: it may find too much, as on analysed text, and each hit's stored parent
//! id decides. That is why this is no delete by query.

use std::collections::HashMap;

use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::{Bulk, error_of};
use crate::delivery::unsearchable::Unsearchable;
use crate::delivery::{Failure, Family};
use crate::{Action, FieldPath, Value, document};

/// Keeps a query below the engines' limit of 1024 clauses.
const PARENTS_PER_SEARCH: usize = 500;
const LOOSE_PARENTS_PER_SEARCH: usize = 4;
const HITS_PER_PAGE: usize = 5000;

pub(super) struct Children {
    parent_id: FieldPath,
    /// As the engine spells it.
    field: String,
    unsearchable: Unsearchable,
}

#[derive(Deserialize)]
struct Page {
    #[serde(rename = "_scroll_id")]
    scroll: Option<String>,
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Completeness {
    #[serde(default)]
    timed_out: bool,
    #[serde(default, rename = "_shards")]
    shards: Json,
}

impl Children {
    pub fn new(parent_id: &FieldPath) -> Self {
        let (field, unsearchable) = (parent_id.dotted(), Unsearchable::default());
        Self { parent_id: parent_id.clone(), field, unsearchable }
    }

    pub async fn stored(
        &self,
        bulk: &Bulk,
        families: &[Family<'_>],
    ) -> Result<Vec<Vec<String>>, Failure> {
        let path = [&bulk.index, "_refresh"];
        let refresh = async { ask(bulk, Method::POST, &path, &[], None).await.map(drop) };
        self.unsearchable.before_search(families, refresh).await?;
        let (exact, is_mapped) = self.exact_field(bulk).await?;
        let has_children = |family: &Family<'_>| {
            let mut items = family.items.iter();
            !family.is_refused && items.any(|it| it.id != family.id && it.action != Action::Delete)
        };
        if !is_mapped && families.iter().any(has_children) {
            return Err(Failure::Fatal(format!(
                "the index cannot search `{}`, so stale children cannot be found; map it as a \
                 `keyword`",
                self.field
            )));
        }

        let positions: HashMap<&str, usize> = families.iter().map(|it| it.id).zip(0..).collect();
        let mut stored = vec![Vec::new(); families.len()];
        let ids = families.iter().filter(|it| !it.is_refused).map(|it| it.id);
        let fits = |id: &&str| exact.as_ref().is_some_and(|it| id.encode_utf16().count() <= it.1);
        let (fitting, loose): (Vec<_>, Vec<_>) = ids.partition(fits);
        let mut queries = Vec::new();
        for ids in fitting.chunks(PARENTS_PER_SEARCH) {
            let field = exact.as_ref().map_or("", |it| &it.0);
            queries.push(vec![
                json!({ "ids": { "values": ids } }),
                json!({ "terms": { field: ids } }),
            ]);
        }
        let words = |id: &str| id.split(|c: char| !c.is_ascii_alphanumeric()).count();
        let is_wordy = loose.iter().any(|id| words(id) > 8);
        for ids in loose.chunks(if is_wordy { LOOSE_PARENTS_PER_SEARCH } else { 100 }) {
            let mut any = vec![json!({ "ids": { "values": ids } })];
            if exact.as_ref().is_some_and(|it| it.0 == self.field) {
                // A keyword that is too long is not indexed at all.
                any.push(json!({ "bool": { "must_not": { "exists": { "field": self.field } } } }));
            } else {
                any.extend(ids.iter().map(|id| {
                    json!({ "match": { &self.field: {
                    "query": id, "operator": "and", "lenient": true, "zero_terms_query": "all",
                } } })
                }));
            }
            queries.push(any);
        }
        let mut lacks_source = false;
        for any in queries {
            let query = json!({
                "query": { "bool": { "should": any } },
                "_source": [self.field],
                "size": HITS_PER_PAGE,
                "sort": ["_doc"],
            });
            search(bulk, &query, |hit| {
                let source = hit.source.as_ref().map(|it| it.get());
                let parent =
                    source.and_then(|it| document::descend(it, Some(self.parent_id.keys())));
                let parent = parent.map(Value::borrowed);
                let parent = parent.as_ref().filter(|it| !it.is_null()).and_then(Value::as_text);
                if let Some(&at) = positions.get(parent.as_deref().unwrap_or(&hit.id)) {
                    stored[at].push(hit.id);
                } else {
                    lacks_source |= source.is_none();
                }
            })
            .await?;
        }
        if lacks_source {
            return Err(Failure::Fatal(
                "the index keeps no `_source`, so stale children cannot be told; enable it".into(),
            ));
        }
        for ids in &mut stored {
            ids.sort_unstable();
            ids.dedup();
        }
        Ok(stored)
    }

    /// The keyword field that holds the parent's id and the longest id that it takes, if there is
    /// one, and whether the id can be searched at all. It is asked each time, since the first child
    /// may have mapped it.
    async fn exact_field(&self, bulk: &Bulk) -> Result<(Option<(String, usize)>, bool), Failure> {
        let path = [&bulk.index, "_mapping", "field", &self.field];
        let reply = ask(bulk, Method::GET, &path, &[], None).await?;
        let indices: Json = serde_json::from_slice(&reply.unwrap_or_default()).unwrap_or_default();
        let mut mappings = indices.as_object().into_iter().flatten().filter_map(|(_, index)| {
            index["mappings"][&self.field]["mapping"].as_object()?.values().next()
        });
        let Some(mapping) = mappings.next_back() else { return Ok((None, false)) };
        let inner = mapping["fields"].as_object().into_iter().flatten();
        let inner = inner.map(|(name, it)| (format!("{}.{name}", self.field), it));
        let exact =
            [(self.field.clone(), mapping)].into_iter().chain(inner).find_map(|(name, it)| {
                let longest = it["ignore_above"].as_u64().map_or(usize::MAX, |it| it as usize);
                (it["type"] == "keyword").then_some((name, longest))
            });
        Ok((exact, true))
    }
}

async fn search(bulk: &Bulk, query: &Json, mut found: impl FnMut(Hit)) -> Result<(), Failure> {
    let page = async |path: &[&str], parameters: &[(&str, &str)], body: &Json| {
        let reply = ask(bulk, Method::POST, path, parameters, Some(body)).await?;
        reply.map(|body| serde_json::from_slice::<Page>(&body)).transpose().map_err(|why| {
            Failure::Fatal(format!("its reply to a search for stale children is not valid: {why}"))
        })
    };
    let path = [&bulk.index, "_search"];
    let Some(first) = page(&path, &[], query).await? else { return Ok(()) };
    if first.hits.hits.len() < HITS_PER_PAGE {
        first.hits.hits.into_iter().for_each(found);
        return Ok(());
    }
    // Only now, since an engine allows few open scrolls.
    let mut next = page(&path, &[("scroll", "1m")], query).await?;
    while let Some(Page { scroll, hits }) = next {
        if hits.hits.is_empty() {
            // If this fails, the scroll runs out by itself.
            let body = json!({ "scroll_id": scroll });
            let _ = bulk.call(Method::DELETE, &["_search", "scroll"], &[], Some(&body)).await;
            break;
        }
        hits.hits.into_iter().for_each(&mut found);
        let body = json!({ "scroll": "1m", "scroll_id": scroll });
        next = page(&["_search", "scroll"], &[], &body).await?;
    }
    Ok(())
}

/// The body of a complete answer, or none if there is no index yet.
async fn ask(
    bulk: &Bulk,
    method: Method,
    path: &[&str],
    query: &[(&str, &str)],
    body: Option<&Json>,
) -> Result<Option<Vec<u8>>, Failure> {
    let reply = bulk.call(method, path, query, body).await?;
    if reply.status.is_success() {
        let is_partial = serde_json::from_slice::<Completeness>(&reply.body)
            .is_ok_and(|it| it.timed_out || it.shards["failed"].as_u64() > Some(0));
        return match is_partial {
            true => Err(Failure::Outage("some shards did not answer".into())),
            false => Ok(Some(reply.body)),
        };
    }
    match (error_of(&reply), bulk.connection.failure(&reply)) {
        (Some(error), _) if error["type"] == "index_not_found_exception" => Ok(None),
        (_, Failure::Outage(why)) => Err(Failure::Outage(why)),
        (Some(_), _) if reply.status == 404 => Err(Failure::Outage("a search was lost".into())),
        (_, why) => Err(Failure::Fatal(format!("cannot look for stale children: {why}"))),
    }
}
