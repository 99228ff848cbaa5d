//! Takes documents in, and keeps their files.

use weirline_documents::serve::Record;

use super::sql::{Access, encode, with};
use super::{Result, Signal, Store, Transaction, pack_keys, unpack_keys};

/// Documents that are stored in one row.
pub(crate) struct Batch {
    keys: Vec<u8>,
    records: Vec<u8>,
    /// The contents of the files of its first document, by key.
    files: Vec<(i64, Vec<u8>)>,
}

impl Batch {
    pub fn new(records: &[Record], files: Vec<(i64, Vec<u8>)>) -> Self {
        Self { keys: pack_keys(records.iter().map(|it| &*it.id)), records: encode(records), files }
    }

    fn len(&self) -> usize {
        unpack_keys(&self.keys).len()
    }
}

impl Store {
    /// Gives the sequence number of the first document once all are on disk, or `None` if
    /// `max_backlog` documents are pending already.
    pub async fn accept(
        &self,
        pipeline: i64,
        batches: Vec<Batch>,
        max_backlog: u64,
    ) -> Result<Option<i64>> {
        self.transact(Access::Durable, move |tx| {
            if tx.count(pipeline, "pending")?.unsigned_abs() >= max_backlog {
                return Ok(None);
            }
            let count = batches.iter().map(Batch::len).sum();
            let first = tx.numbers(count)?;
            let numbered = Vec::from_iter(batches.iter().scan(first, |next, batch| {
                Some((std::mem::replace(next, *next + batch.len() as i64), batch))
            }));
            tx.sql.run_each(
                "INSERT INTO batches (batch, pipeline, attempts, bytes, keys) VALUES ($1, $2, 0, $3, $4)",
                numbered.iter().map(|(number, it)| with![*number, pipeline, it.records.len(), &it.keys]),
            )?;
            tx.sql.run_each(
                "INSERT INTO contents VALUES ($1, $2)",
                numbered.iter().map(|(number, it)| with![*number, &it.records]),
            )?;
            numbered.iter().try_for_each(|(number, batch)| tx.store_files(*number, &batch.files))?;
            for name in ["received", "pending", "unstarted"] {
                tx.add(pipeline, name, count as i64);
            }
            tx.signal(Signal::Work(pipeline));
            Ok(Some(first))
        })
        .await
    }

    /// `None` once its document has finished.
    pub async fn file(&self, sequence: i64, key: i64) -> Result<Option<Vec<u8>>> {
        self.transact(Access::Read, move |tx| {
            let sql = "SELECT content FROM files WHERE sequence = $1 AND key = $2";
            Ok(tx.sql.row(sql, with![sequence, key])?.map(|mut row| row.bytes()))
        })
        .await
    }
}

impl Transaction<'_> {
    pub fn store_files(&mut self, sequence: i64, files: &[(i64, Vec<u8>)]) -> Result<()> {
        let sets = files.iter().map(|(key, content)| with![sequence, *key, content]);
        self.sql.run_each("INSERT INTO files VALUES ($1, $2, $3)", sets).map(drop)
    }

    pub fn remove_files(&mut self, sequences: impl IntoIterator<Item = i64>) -> Result<()> {
        let mut sequences = sequences.into_iter().peekable();
        if sequences.peek().is_some()
            && self.sql.row("SELECT key FROM files LIMIT 1", with![])?.is_some()
        {
            self.sql
                .run_each("DELETE FROM files WHERE sequence = $1", sequences.map(|it| with![it]))?;
        }
        Ok(())
    }
}
