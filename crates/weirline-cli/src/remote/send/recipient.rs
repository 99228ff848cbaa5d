//! Where `send` sends to.

use weirline_client::RemotePipeline;
use weirline_server::stream;

pub(super) enum Recipient {
    Server(RemotePipeline),
    Stream(Box<stream::Sender>),
}

impl Recipient {
    pub fn name(&self) -> &str {
        match self {
            Self::Server(pipeline) => pipeline.name(),
            Self::Stream(stream) => stream.name(),
        }
    }
}
