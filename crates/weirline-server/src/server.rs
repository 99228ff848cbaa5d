//! Starts a server, and stops it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use weirline_documents::{Allowance, Registry};

use crate::http::{self, Listening};
use crate::pipeline::{Pipeline, Source, supervise};
use crate::service::Service;
use crate::shared::Core;
use crate::store::{Store, StoreError};
use crate::{Settings, api, hydra, page};

/// Why a server could not start. It says what to try.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub(crate) String);

impl From<StoreError> for StartError {
    fn from(error: StoreError) -> Self {
        Self(error.0)
    }
}

/// A running server. It needs a multi-threaded Tokio runtime.
///
/// ```no_run
/// # async fn example() -> Result<(), weirline_server::StartError> {
/// use weirline_server::{Server, Settings};
///
/// let mut settings = Settings::default();
/// settings.pipelines.push("news.yaml".into());
/// let server = Server::start(settings, weirline_documents::Registry::standard()).await?;
/// println!("listening on {}", server.address());
/// server.stop().await;
/// # Ok(())
/// # }
/// ```
pub struct Server {
    service: Arc<Service>,
    address: SocketAddr,
    hydra_address: Option<SocketAddr>,
    listeners: Vec<JoinHandle<()>>,
    supervisors: Vec<JoinHandle<()>>,
    housekeeper: JoinHandle<()>,
}

impl Server {
    /// Opens the store and the outputs, and listens.
    ///
    /// # Errors
    /// If a setting or a pipeline file is wrong, or the address or the store cannot be had.
    pub async fn start(settings: Settings, registry: Registry) -> Result<Self, StartError> {
        settings.tokens.check(settings.listen).map_err(StartError)?;
        settings.check_hydra().map_err(StartError)?;
        let sources = Source::read_all(&settings.pipelines, &registry)?;
        let (data, retention) = (settings.data.clone(), settings.retention);
        let takeover = settings.takeover.max(Duration::from_secs(1));
        let store = tokio::task::spawn_blocking(move || Store::open(&data, retention, takeover));
        let store = store.await.map_err(|why| StartError(why.to_string()))??;
        let (listener, address) =
            http::bind(settings.listen, "--listen").await.map_err(StartError)?;
        let hydra = match settings.hydra_listen {
            Some(address) => Some(http::bind(address, "--hydra-listen").await.map_err(StartError)?),
            None => None,
        };
        let allowance = Allowance {
            variables: settings.allowed_variables.clone(),
            folders: settings.allowed_folders.clone(),
            forbidden: settings
                .pipelines
                .iter()
                .cloned()
                .chain(settings.data.folder().map(Into::into))
                .collect(),
        };
        let core =
            Arc::new(Core { store, settings, registry, allowance, stopping: Default::default() });
        let mut pipelines = Vec::new();
        for source in sources {
            pipelines.push(Pipeline::open(&core, source).await?);
        }
        for (name, pending) in core.store.backlogs().await? {
            if !pipelines.iter().any(|pipeline| pipeline.name == name) {
                tracing::warn!(
                    "the store has {pending} pending documents of `{name}`, which is not served here"
                );
            }
        }

        let service = Arc::new(Service { core: Arc::clone(&core), pipelines });
        let router = api::router(&service).merge(page::router(&service)?);
        let supervisors =
            service.pipelines.iter().cloned().map(supervise).map(tokio::spawn).collect();
        let housekeeper = tokio::spawn(Arc::clone(&core).keep_house());
        let serve = |listener, router, listening| {
            tokio::spawn(http::serve(listener, router, listening, core.stopping.subscribe()))
        };
        let mut listeners = vec![serve(listener, router, Listening::API)];
        let hydra_address = hydra.zip(service.pipelines.first()).map(|((listener, at), first)| {
            let router = hydra::router(first, at.ip().to_canonical().is_loopback());
            listeners.push(serve(listener, router, Listening::HYDRA));
            at
        });
        Ok(Self { service, address, hydra_address, listeners, supervisors, housekeeper })
    }

    /// Where the API listens, which tells the port if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address of the admin page, for a browser on this machine.
    pub fn page_url(&self) -> String {
        weirline_admin::url(self.address)
    }

    /// Where Hydra's protocol is spoken, if that was asked for.
    pub fn hydra_address(&self) -> Option<SocketAddr> {
        self.hydra_address
    }

    /// The name of each pipeline, with the version that is running.
    pub fn pipelines(&self) -> impl Iterator<Item = (&str, u32)> {
        self.service.pipelines.iter().map(|pipeline| (&*pipeline.name, pipeline.newest().number))
    }

    /// Answers the requests that it has, and delivers what it can in a few seconds. All else stays
    /// in the store.
    pub async fn stop(self) {
        self.service.core.stopping.send_replace(true);
        for task in self.listeners.into_iter().chain(self.supervisors) {
            let _ = task.await;
        }
        self.housekeeper.abort();
        let _ = self.housekeeper.await;
    }
}

/// Moves the whole store in `folder` into an empty PostgreSQL database, and gives how many documents
/// it has received. The folder cannot be served after that. It blocks, so it is not for async code.
///
/// # Errors
/// If a server is using the folder, or the database cannot be reached or holds a store.
#[cfg(feature = "postgres")]
pub fn move_store(folder: &std::path::Path, url: &str) -> Result<u64, StartError> {
    Ok(crate::store::move_store(folder, url)?)
}
