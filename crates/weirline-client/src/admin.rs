//! One pipeline on a server, for its operator.

use reqwest::Method;

use crate::wire::{
    Checked, DeadLetters, DocumentVersion, Draft, Handled, Rollback, Selection, Stats,
};
use crate::{Error, RemotePipeline};

/// The calls on a pipeline that need the token for administering.
#[derive(Debug, Clone, Copy)]
pub struct Admin<'a>(pub(crate) &'a RemotePipeline);

impl Admin<'_> {
    /// Pauses the pipeline, or resumes it.
    pub async fn set_paused(self, paused: bool) -> Result<Stats, Error> {
        let path = if paused { "pause" } else { "resume" };
        self.0.connection.json(self.0.request(Method::POST, &[path], None)).await
    }

    /// Makes a pipeline file the next version. A mistake has the status 422, and its place.
    pub async fn apply(self, draft: &Draft) -> Result<Checked, Error> {
        self.0.post(&["versions"], draft).await
    }

    /// Like [`apply`](Self::apply), but changes nothing.
    pub async fn check(self, draft: &Draft) -> Result<Checked, Error> {
        self.0.post(&["check"], draft).await
    }

    /// Makes the file of version `to`, or else of the one before the newest, the next version.
    pub async fn roll_back(self, to: Option<u32>) -> Result<Checked, Error> {
        self.0.post(&["rollback"], &Rollback { to }).await
    }

    /// One page of dead letters.
    pub async fn dead_letters(self, selection: &Selection) -> Result<DeadLetters, Error> {
        self.0.post(&["dead", "search"], selection).await
    }

    /// One dead letter, with its document and its trace.
    pub async fn dead_letter(self, sequence: i64) -> Result<DocumentVersion, Error> {
        self.0.get(&["dead", &sequence.to_string()], None).await
    }

    /// Starts the selected dead letters again, in as many requests as that takes.
    pub async fn replay(self, selection: Selection) -> Result<Handled, Error> {
        self.handle("replay", selection).await
    }

    /// Removes the selected dead letters, in as many requests as that takes.
    pub async fn remove(self, selection: Selection) -> Result<Handled, Error> {
        self.handle("remove", selection).await
    }

    async fn handle(self, verb: &str, mut selection: Selection) -> Result<Handled, Error> {
        let mut total = Handled::default();
        loop {
            let page: Handled = self.0.post(&["dead", verb], &selection).await?;
            total.handled += page.handled;
            total.superseded += page.superseded;
            let Some(next) = page.next else { return Ok(total) };
            selection.after = Some(next);
        }
    }
}
