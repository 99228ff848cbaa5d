//! Leases tasks to workers.

use std::sync::Arc;
use std::time::Duration;

use weirline_documents::Query;

use super::sql::{Access, with};
use super::task::{Notes, millis};
use super::{Result, Store, Task, Transaction, fitting, ranges};

/// Of the documents in one claim, and of those that a search holds at once.
const MOST_BYTES: usize = 8 << 20;
/// A search that has a match looks no further than this for more.
const MOST_SEARCHED: usize = 8192;

/// Where tasks wait for workers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Line {
    Remote(String),
    /// All pools of a pipeline share one.
    Pool,
}

impl Line {
    pub(super) fn queue(&self) -> String {
        match self {
            Self::Remote(stage) => format!("remote:{stage}"),
            Self::Pool => "pool".into(),
        }
    }
}

/// What a worker asks for.
pub(crate) struct Terms {
    pub pipeline: i64,
    pub worker: String,
    pub most: usize,
    pub lease: Duration,
    pub query: Option<Query>,
    /// The query names an action, which a document without one never has.
    pub needs_action: bool,
}

/// Of an offered task.
#[derive(Clone, Copy)]
struct Offer {
    task: i64,
    offer: i64,
    has_lapsed: bool,
    bytes: usize,
}

impl Offer {
    fn of(mut row: super::sql::Row) -> Self {
        Self { task: row.number(), offer: row.number(), has_lapsed: row.flag(), bytes: row.size() }
    }
}

impl Store {
    /// Leases the first tasks in `line` that fit.
    ///
    /// Where not all tasks fit, `seen` is the offer up to which none does. A task that changes is
    /// offered anew, so those are never looked at again.
    pub async fn claim(
        &self,
        terms: &Arc<Terms>,
        line: &Line,
        seen: &mut i64,
    ) -> Result<Vec<Task>> {
        let (own, queue) = (Arc::clone(terms), line.queue());
        if *line != Line::Pool && terms.query.is_none() {
            return self.transact(Access::Claim, move |tx| tx.lease_first(&own, &queue)).await;
        }
        loop {
            if let Some(tasks) = self.claim_fitting(terms, &queue, seen).await? {
                return Ok(tasks);
            }
        }
    }

    /// `None` if other workers took all that it found, which says nothing of the tasks behind.
    async fn claim_fitting(
        &self,
        terms: &Arc<Terms>,
        queue: &str,
        seen: &mut i64,
    ) -> Result<Option<Vec<Task>>> {
        let (mut matches, mut last, mut searched) = (Vec::new(), *seen, 0);
        while matches.len() < terms.most && (matches.is_empty() || searched < MOST_SEARCHED) {
            let (own, queue) = (Arc::clone(terms), queue.to_owned());
            // The first page is small, as a worker that keeps up finds its task at once.
            let page = (terms.most - matches.len() + searched).min(1024);
            let page = self
                .transact(Access::Read, move |tx| tx.search_offers(&own, &queue, last, page))
                .await?;
            let Some((end, _)) = page.last() else { break };
            (last, searched) = (end.offer, searched + page.len());
            matches.extend(page.into_iter().filter(|(_, fits)| *fits).map(|(offer, _)| offer));
            if matches.is_empty() {
                *seen = last;
            }
        }
        if matches.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let own = Arc::clone(terms);
        let wanted = Vec::from_iter(matches.iter().copied().take(terms.most));
        let tasks = self.transact(Access::Claim, move |tx| tx.lease_these(&own, &wanted)).await?;
        let Some(tasks) = tasks else { return Ok(None) };
        let mut leased = tasks.iter().peekable();
        let left =
            matches.iter().find(|it| leased.next_if(|task| task.number == it.task).is_none());
        *seen = left.map_or(last, |it| it.offer - 1);
        Ok(Some(tasks))
    }

    /// For each stage and worker: how many leases there are, and when the first ends.
    pub async fn leases(&self, pipeline: i64) -> Result<Vec<(String, String, u64, i64)>> {
        self.transact(Access::Read, move |tx| {
            let sql = "SELECT stage, worker, count(*), min(until) FROM tasks
                       WHERE until > 0 AND until < 9000000000000000000 AND pipeline + 0 = $1
                       AND worker IS NOT NULL GROUP BY stage, worker";
            let rows = tx.sql.rows(sql, with![pipeline])?.into_iter();
            Ok(rows.map(|mut it| (it.text(), it.text(), it.size() as u64, it.number())).collect())
        })
        .await
    }
}

impl Transaction<'_> {
    /// The next offers, each with whether it fits.
    fn search_offers(
        &mut self,
        terms: &Terms,
        queue: &str,
        after: i64,
        page: usize,
    ) -> Result<Vec<(Offer, bool)>> {
        let sql = "SELECT task, offer, has_lapsed, bytes FROM tasks
                   WHERE pipeline = $1 AND queue = $2 AND offer > $3 ORDER BY offer LIMIT $4";
        let rows = self.sql.rows(sql, with![terms.pipeline, queue, after, page])?;
        let mut offers = Vec::from_iter(rows.into_iter().map(|row| (Offer::of(row), false)));
        offers.truncate(fitting(offers.iter().map(|it| it.0.bytes), MOST_BYTES));
        let sql = "SELECT notes FROM parts WHERE task = $1";
        for (at, mut row) in self.sql.rows_each(sql, offers.iter().map(|it| with![it.0.task]))? {
            offers[at].1 = {
                let Notes { part, done_by, .. } = row.decoded()?;
                !done_by.contains(&terms.worker)
                    && (part.action.is_some() || !terms.needs_action)
                    && terms.query.as_ref().is_none_or(|query| part.meets(query))
            };
        }
        Ok(offers)
    }

    fn lease_first(&mut self, terms: &Terms, queue: &str) -> Result<Vec<Task>> {
        let sql = "SELECT task, offer, has_lapsed, bytes FROM tasks
                   WHERE pipeline = $1 AND queue = $2 AND offer > 0 ORDER BY offer LIMIT $3
                   FOR UPDATE SKIP LOCKED";
        let rows = self.sql.rows(sql, with![terms.pipeline, queue, terms.most])?;
        self.lease(terms, rows.into_iter().map(Offer::of).collect())
    }

    /// Those that have not been claimed or changed since they were found, if there are any.
    fn lease_these(&mut self, terms: &Terms, found: &[Offer]) -> Result<Option<Vec<Task>>> {
        let sql = "SELECT task FROM tasks WHERE task = $1 AND coalesce(offer, 0) = $2 FOR UPDATE SKIP LOCKED";
        let still = self.sql.rows_each(sql, found.iter().map(|it| with![it.task, it.offer]))?;
        let still = Vec::from_iter(still.into_iter().map(|(at, _)| found[at]));
        (!still.is_empty()).then(|| self.lease(terms, still)).transpose()
    }

    fn lease(&mut self, terms: &Terms, mut offers: Vec<Offer>) -> Result<Vec<Task>> {
        if offers.is_empty() || self.setup(terms.pipeline)?.1 {
            return Ok(Vec::new());
        }
        // One that may have killed its worker goes alone, so that it takes no others down again.
        let sound = offers.iter().take_while(|it| !it.has_lapsed).count().max(1);
        offers.truncate(sound.min(fitting(offers.iter().map(|it| it.bytes), MOST_BYTES)));
        let (term, has_company) = (millis(terms.lease), offers.len() > 1);
        self.sql.run_each(
            "UPDATE tasks SET offer = NULL, worker = $3, until = $4, term = $5, has_company = $6,
             claims = claims + 1 WHERE task >= $1 AND task < $2",
            ranges(offers.iter().map(|it| it.task)).into_iter().map(|[first, end]| {
                with![first, end, &terms.worker, self.now + term, term, has_company]
            }),
        )?;
        self.read_tasks(offers.iter().map(|it| it.task), false)
    }
}
