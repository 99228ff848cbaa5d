//! Finds dead letters. One call looks at a bounded number, however many there are.

use std::sync::Arc;

use weirline_client::wire::{DeadLetter, DeadLetters, Selection};
use weirline_documents::{Document, Query, View};

use super::sql::{Access, Row, with};
use super::{Result, Store, Transaction, fitting, key};

const MOST_LOOKED_AT: usize = 2000;
/// Of the letters that one call gives, which a replay then holds in memory.
const MOST_BYTES: usize = 32 << 20;

/// A selection with its query parsed.
pub(crate) struct Filter {
    pub selection: Selection,
    pub query: Option<Query>,
    pub most: usize,
}

macro_rules! letters_where {
    ($condition:literal) => {
        concat!(
            "SELECT sequence, cause_group, stage, is_superseded, died_at, length(letter), summary
             FROM letters WHERE ",
            $condition
        )
    };
}

impl Store {
    pub async fn search(&self, pipeline: i64, filter: Arc<Filter>) -> Result<DeadLetters> {
        self.transact(Access::Read, move |tx| tx.search(pipeline, &filter)).await
    }
}

impl Transaction<'_> {
    fn search(&mut self, pipeline: i64, filter: &Filter) -> Result<DeadLetters> {
        let Selection { id, stage, group, text, .. } = &filter.selection;
        let text = text.as_ref().map(|text| text.to_lowercase());
        let is_sifted =
            text.is_some() || filter.query.is_some() || (group.is_some() && stage.is_some());
        let page = if is_sifted { MOST_LOOKED_AT } else { filter.most + 1 };
        let (rows, mut next) = self.candidates(pipeline, &filter.selection, page)?;
        let mut found = Vec::new();
        for mut row in rows {
            let (sequence, own_group, own_stage) = (row.number(), row.number(), row.text());
            let (superseded, died_at, bytes) = (row.flag(), row.number(), row.size());
            let (own_id, cause): (String, String) = row.decoded()?;
            let holds =
                |text: &String| [&own_id, &cause].iter().any(|it| it.to_lowercase().contains(text));
            if id.as_ref().is_none_or(|id| *id == own_id)
                && stage.as_ref().is_none_or(|stage| *stage == own_stage)
                && group.is_none_or(|group| group == own_group)
                && text.as_ref().is_none_or(holds)
                && self.meets(pipeline, sequence, filter.query.as_ref())?
            {
                let (id, stage, group) = (own_id, own_stage, own_group);
                found.push((
                    DeadLetter {
                        sequence,
                        pipeline: None,
                        id,
                        stage,
                        cause,
                        group,
                        died_at,
                        superseded,
                    },
                    bytes,
                ));
                if found.len() > filter.most {
                    break;
                }
            }
        }
        let given = fitting(found.iter().map(|it| it.1), MOST_BYTES).min(filter.most);
        if given < found.len() {
            found.truncate(given);
            next = found.last().map(|it| it.0.sequence);
        }
        Ok(DeadLetters { letters: found.into_iter().map(|it| it.0).collect(), next })
    }

    /// A page by the narrowest index, and where the next starts.
    fn candidates(
        &mut self,
        pipeline: i64,
        selection: &Selection,
        page: usize,
    ) -> Result<(Vec<Row>, Option<i64>)> {
        let after = selection.after.unwrap_or(0);
        if !selection.sequences.is_empty() {
            let mut sequences =
                Vec::from_iter(selection.sequences.iter().copied().filter(|&it| it > after));
            sequences.sort_unstable();
            sequences.dedup();
            let next = (sequences.len() > page).then(|| sequences[page - 1]);
            let sql = letters_where!("pipeline + 0 = $1 AND sequence = $2");
            let rows = self
                .sql
                .rows_each(sql, sequences.iter().take(page).map(|&it| with![pipeline, it]))?;
            return Ok((rows.into_iter().map(|(_, row)| row).collect(), next));
        }
        let rows = match (&selection.id, selection.group, &selection.stage) {
            (Some(id), ..) => self.sql.rows(
                letters_where!("pipeline = $1 AND sequence + 0 > $2 AND key = $4 ORDER BY sequence + 0 LIMIT $3"),
                with![pipeline, after, page, key(id)],
            ),
            (_, Some(group), _) => self.sql.rows(
                letters_where!("pipeline + 0 = $1 AND sequence > $2 AND cause_group = $4 ORDER BY sequence LIMIT $3"),
                with![pipeline, after, page, group],
            ),
            (.., Some(stage)) => self.sql.rows(
                letters_where!("pipeline = $1 AND sequence > $2 AND stage = $4 ORDER BY sequence LIMIT $3"),
                with![pipeline, after, page, stage],
            ),
            _ => self.sql.rows(
                letters_where!("pipeline = $1 AND sequence > $2 ORDER BY sequence LIMIT $3"),
                with![pipeline, after, page],
            ),
        }?;
        let next = rows.get(page - 1).and_then(Row::first_number);
        Ok((rows, next))
    }

    fn meets(&mut self, pipeline: i64, sequence: i64, query: Option<&Query>) -> Result<bool> {
        let Some(query) = query else { return Ok(true) };
        Ok(self.letter(pipeline, sequence)?.is_some_and(|(_, letter)| {
            Document::parse(letter.record.body.as_bytes()).is_ok_and(|document| {
                let document = document.with_action(letter.record.action.unwrap_or_default());
                query.holds(&View::new(&document, &[]))
            })
        }))
    }
}
