//! Sends records in batches, one request at a time, which is what keeps their order.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use bytes::Bytes;
use weirline_client::wire::Receipt;
use weirline_client::{Error, RemotePipeline, retrying};
use weirline_documents::Action;
use weirline_documents::run::{Rejects, WholeRecord};

use super::{Block, Recipient};

const BATCH_DOCUMENTS: usize = 5000;
const BATCH_BYTES: usize = 4 << 20;

type Failure = Box<dyn std::error::Error>;

#[derive(Default)]
pub(super) struct Tally {
    pub read: u64,
    pub accepted: u64,
    pub rejected: u64,
    pub first_reject: Option<String>,
    pub rejects_name: Option<String>,
    /// The place of the first record that is neither accepted nor rejected.
    pub first_unsent: Option<String>,
}

pub(super) struct Sender<'a> {
    pipeline: &'a Recipient,
    action: Action,
    patience: Duration,
    rejects: Rejects,
    /// Read, and not yet accepted or rejected.
    unsent: VecDeque<WholeRecord>,
    tally: Tally,
}

impl<'a> Sender<'a> {
    pub fn new(
        pipeline: &'a Recipient,
        action: Action,
        patience: Duration,
        rejects: Rejects,
    ) -> Self {
        let (unsent, tally) = Default::default();
        Self { pipeline, action, patience, rejects, unsent, tally }
    }

    pub fn finish(self) -> Tally {
        let first_unsent = self.unsent.front().map(WholeRecord::place);
        Tally { rejects_name: self.rejects.into_name(), first_unsent, ..self.tally }
    }

    /// A batch is what has been read by the time the last one is acknowledged, so none waits for
    /// a slow input.
    pub async fn send_all(&mut self, blocks: &Receiver<Block>) -> Result<(), Failure> {
        let mut unreadable = None;
        loop {
            while unreadable.is_none() && !self.has_full_batch() {
                let block = match self.unsent.is_empty() {
                    true => blocks.recv().ok(),
                    false => blocks.try_recv().ok(),
                };
                match block {
                    Some(Ok(records)) => {
                        self.tally.read += records.len() as u64;
                        self.unsent.extend(records);
                    }
                    Some(Err(error)) => unreadable = Some(error),
                    None => break,
                }
            }
            if self.unsent.is_empty() {
                return unreadable.map_or(Ok(()), |error| Err(error.into()));
            }
            // The wait for input blocks the runtime, which has yet to learn of closed sockets.
            tokio::task::yield_now().await;
            self.send_batch().await?;
        }
    }

    fn has_full_batch(&self) -> bool {
        self.batch_length() < self.unsent.len()
    }

    /// How many records the next request stands for. A large one, or one with files, goes alone.
    fn batch_length(&self) -> usize {
        let mut bytes = 0;
        let fits = |record: &&WholeRecord| {
            bytes += record.document.as_ref().map_or(0, |it| match it.attachments() {
                [] => it.as_str().len(),
                _ => BATCH_BYTES + 1,
            });
            bytes <= BATCH_BYTES
        };
        let fitting = self.unsent.iter().take(BATCH_DOCUMENTS).take_while(fits).count();
        fitting.max(1).min(self.unsent.len())
    }

    async fn send_batch(&mut self) -> Result<(), Failure> {
        let length = self.batch_length();
        let posted = match self.pipeline {
            Recipient::Server(pipeline) => self.post(pipeline, length).await,
            Recipient::Stream(stream) => {
                let records = self.unsent.iter().take(length);
                let documents = Vec::from_iter(records.filter_map(|it| it.document.as_ref().ok()));
                Ok(stream.send(&documents, self.action).await?)
            }
        };
        let mut refused: HashMap<u64, String> = match posted {
            Ok(receipt) => receipt.refused.into_iter().map(|it| (it.line, it.cause)).collect(),
            Err(error) if length == 1 && is_about_record(&error) => [(1, error.to_string())].into(),
            Err(error) if error.is_retryable() => {
                let seconds = self.patience.as_secs();
                return Err(format!("gave up after {seconds} s (--retry-for): {error}").into());
            }
            Err(error) => return Err(error.into()),
        };
        let (mut line, mut rejected) = (0, Vec::new());
        for record in self.unsent.drain(..length) {
            line += u64::from(record.document.is_ok());
            match record.document.as_ref().err().cloned().or_else(|| refused.remove(&line)) {
                Some(cause) => rejected.push((record, cause)),
                None => self.tally.accepted += 1,
            }
        }
        for (record, cause) in rejected {
            let reject = self.rejects.keep(record, &cause)?;
            self.tally.first_reject.get_or_insert(reject);
            self.tally.rejected += 1;
        }
        Ok(())
    }

    async fn post(&self, pipeline: &RemotePipeline, length: usize) -> Result<Receipt, Error> {
        let action = self.action;
        let mut lines = Vec::new();
        for document in self.unsent.iter().take(length).filter_map(|it| it.document.as_ref().ok()) {
            let (text, files) = (document.as_str(), document.attachments());
            if !files.is_empty() {
                return retrying(self.patience, || pipeline.send_with_files(text, files, action))
                    .await;
            }
            lines.extend_from_slice(text.as_bytes());
            lines.push(b'\n');
        }
        if lines.is_empty() {
            return Ok(Receipt::default());
        }
        let lines = Bytes::from(lines);
        retrying(self.patience, || pipeline.send_lines(lines.clone(), action)).await
    }
}

/// The server refuses it, or its file cannot be read.
fn is_about_record(error: &Error) -> bool {
    error.is_about_body() || matches!(error, Error::Io { .. })
}
