//! The dead letters of a server's pipeline or of a stream, behind the same calls.

use weirline_client::RemotePipeline;
use weirline_client::wire::{DeadLetter, DocumentVersion, Handled, Selection};
use weirline_server::stream::{self, Address};

use super::{Server, failed, named_or_only, names, only, usage};
use crate::Status;

const PAGE: u32 = 1000;

pub(super) enum Letters {
    Server(RemotePipeline),
    Stream(String, Box<stream::Letters>),
}

impl Letters {
    /// A `name` that turns out to be a sequence number is added to `sequences`.
    pub async fn open(
        server: &Server,
        name: Option<String>,
        sequences: &mut Vec<i64>,
    ) -> Result<Self, Status> {
        if let Some(urls) = server.nats() {
            let name =
                name.ok_or_else(|| usage("name the stream, as STREAM or STREAM/PIPELINE"))?;
            let (stream, pipeline) = name.split_once('/').unzip();
            let address = Address::new(&urls, stream.unwrap_or(&name), None).map_err(usage)?;
            let letters = stream::Letters::open(&address, pipeline).await.map_err(failed)?;
            return Ok(Self::Stream(name, Box::new(letters)));
        }
        let server = server.connect()?;
        Ok(Self::Server(match name.as_ref().and_then(|name| Some((name, name.parse().ok()?))) {
            // A number is a sequence number, unless a pipeline has it for a name.
            Some((name, sequence)) => match names(&server).await.map_err(failed)? {
                names if names.contains(name) => server.pipeline(name),
                names => {
                    sequences.insert(0, sequence);
                    only(&server, &names)?
                }
            },
            None => named_or_only(&server, name).await?,
        }))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Server(pipeline) => pipeline.name(),
            Self::Stream(name, _) => name,
        }
    }

    /// Gives `take` each page, and says how many letters there were.
    pub async fn each_page(
        &self,
        mut selection: Selection,
        mut take: impl AsyncFnMut(&[DeadLetter]) -> Result<(), Status>,
    ) -> Result<usize, Status> {
        let pipeline = match self {
            Self::Server(pipeline) => pipeline,
            Self::Stream(_, stream) => {
                let found = stream.find(&selection).await.map_err(failed)?;
                let letters = Vec::from_iter(found.into_iter().map(|it| it.letter));
                return take(&letters).await.map(|()| letters.len());
            }
        };
        selection.most = Some(PAGE);
        let mut count = 0;
        loop {
            let page = pipeline.admin().dead_letters(&selection).await.map_err(failed)?;
            take(&page.letters).await?;
            count += page.letters.len();
            let Some(next) = page.next else { return Ok(count) };
            selection.after = Some(next);
        }
    }

    /// Gives `take` each whole letter, and says how many there were.
    pub async fn each_version(
        &self,
        selection: Selection,
        take: impl Fn(DocumentVersion) -> Result<(), Status>,
    ) -> Result<usize, Status> {
        match self {
            Self::Server(pipeline) => {
                let each = self.each_page(selection, async |letters| {
                    for letter in letters {
                        take(pipeline.admin().dead_letter(letter.sequence).await.map_err(failed)?)?;
                    }
                    Ok(())
                });
                each.await
            }
            Self::Stream(_, stream) => {
                let found = stream.find(&selection).await.map_err(failed)?;
                for letter in &found {
                    take(stream.version(letter).await.map_err(failed)?)?;
                }
                Ok(found.len())
            }
        }
    }

    pub async fn replay(&self, selection: Selection) -> Result<Handled, Status> {
        match self {
            Self::Server(pipeline) => pipeline.admin().replay(selection).await.map_err(failed),
            Self::Stream(_, stream) => stream.replay(&selection).await.map_err(failed),
        }
    }

    pub async fn remove(&self, selection: Selection) -> Result<Handled, Status> {
        match self {
            Self::Server(pipeline) => pipeline.admin().remove(selection).await.map_err(failed),
            Self::Stream(_, stream) => stream.remove(&selection).await.map_err(failed),
        }
    }
}
