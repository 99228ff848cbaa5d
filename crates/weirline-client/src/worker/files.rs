//! Moves a document's files between the server and a stage.

use std::io;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Handle;
use weirline_documents::{Attachment, Lasting, StageError};

use crate::wire::{FileInfo, MAX_BODY_BYTES};
use crate::{RemotePipeline, retrying};

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Files {
    pub pipeline: Arc<RemotePipeline>,
    /// Of the thread that talks to the server, on which no stage runs, so any stage may wait for it.
    pub runtime: Handle,
}

impl Files {
    /// A file that is fetched only if the stage reads it.
    pub fn attachment(&self, lease: &str, file: &FileInfo) -> Attachment {
        let (files, lease, name) = (self.clone(), lease.to_owned(), file.name.clone());
        let fetch = move || files.fetch(lease.clone(), name.clone());
        Attachment::stored(&file.name, file.media_type.clone(), file.bytes, fetch)
    }

    fn fetch(&self, lease: String, name: String) -> io::Result<Vec<u8>> {
        let (pipeline, (give, given)) = (Arc::clone(&self.pipeline), mpsc::channel());
        self.runtime.spawn(async move {
            _ = give.send(retrying(PATIENCE, || pipeline.read_file(&lease, &name)).await);
        });
        let content = given.recv().map_err(|_| io::Error::other("the worker has stopped"))?;
        content.map_err(io::Error::other)
    }

    pub async fn upload(&self, lease: &str, file: &Attachment) -> Result<(), StageError> {
        let name = file.name().into_owned();
        let failed = |why: &dyn std::fmt::Display| format!("cannot attach {}: {why}", file.name());
        let content = file.read(MAX_BODY_BYTES as u64).map_err(|error| failed(&error))?;
        let content = Bytes::from(content.into_owned());
        let (pipeline, lease) = (Arc::clone(&self.pipeline), lease.to_owned());
        let media_type = file.media_type().map(str::to_owned);
        let written = self.runtime.spawn(async move {
            let write =
                || pipeline.write_file(&lease, &name, media_type.as_deref(), content.clone());
            retrying(PATIENCE, write).await
        });
        written.await?.map_err(|error| match error.is_about_body() {
            true => Lasting(failed(&error)).into(),
            false => failed(&error).into(),
        })
    }
}
