//! One pipeline on a server, for those that send documents and those that work on them.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weirline_documents::{Action, Attachment, Value, read_parameters};

use crate::connection::with_json;
use crate::wire::{Answer, Answered, Claim, Claimed, History, Leased, Parameters, Receipt, Stats};
use crate::{Admin, Connection, Error, multipart};

/// How long after the end of its wait a claim is given up, in case the server has vanished.
const CLAIM_SLACK: Duration = Duration::from_secs(60);

/// A pipeline on a server. Each call is one request, which [`retrying`](crate::retrying) can repeat.
#[derive(Debug, Clone)]
pub struct RemotePipeline {
    pub(crate) connection: Connection,
    pub(crate) name: String,
}

impl RemotePipeline {
    /// The pipeline `name` at `WEIRLINE_SERVER`, or else on this machine, with any `WEIRLINE_TOKEN`.
    /// [`Connection::pipeline`] gives one anywhere.
    pub fn from_env(name: impl Into<String>) -> Result<Self, Error> {
        Ok(Connection::from_env(None)?.pipeline(name))
    }

    /// Its name on the server.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The calls that need the token for administering.
    pub fn admin(&self) -> Admin<'_> {
        Admin(self)
    }

    /// Sends values that serialize to JSON objects. The receipt lists those that were refused, with
    /// their positions from 1 as lines.
    pub async fn send<T: Serialize>(
        &self,
        documents: &[T],
        action: Action,
    ) -> Result<Receipt, Error> {
        let mut lines = String::new();
        for (document, number) in documents.iter().zip(1..) {
            let json = Value::from_serialize(document).map_err(|error| {
                Error::Invalid(format!("document {number} has no JSON form: {error}"))
            })?;
            lines.extend([json.json(), "\n"]);
        }
        self.send_lines(lines, action).await
    }

    /// Sends JSON Lines as they are.
    pub async fn send_lines(
        &self,
        lines: impl Into<Bytes>,
        action: Action,
    ) -> Result<Receipt, Error> {
        self.post_documents("application/x-ndjson", lines.into(), action).await
    }

    /// Sends one document, as JSON text, with attached files. It blocks while it reads them.
    pub async fn send_with_files(
        &self,
        document: &str,
        files: &[Attachment],
        action: Action,
    ) -> Result<Receipt, Error> {
        let (media_type, body) = multipart::encode(document, files)?;
        self.post_documents(&media_type, body.into(), action).await
    }

    async fn post_documents(
        &self,
        media_type: &str,
        body: Bytes,
        action: Action,
    ) -> Result<Receipt, Error> {
        let action = match action {
            Action::Add => None,
            Action::Update => Some(("action", "update")),
            Action::Delete => Some(("action", "delete")),
        };
        let request = self.request(Method::POST, &["documents"], action);
        self.connection.json(request.header(CONTENT_TYPE, media_type).body(body)).await
    }

    /// Its counts.
    pub async fn stats(&self) -> Result<Stats, Error> {
        self.get(&["stats"], None).await
    }

    /// What the server has of one id. If it has nothing, the error has the status 404.
    pub async fn history(&self, id: &str) -> Result<History, Error> {
        self.get(&["history"], Some(("id", id))).await
    }

    /// Leases documents that wait for `worker`.
    pub async fn claim(&self, worker: &str, claim: &Claim) -> Result<Vec<Leased>, Error> {
        let wait = Duration::from_millis(claim.wait_ms.unwrap_or(0));
        let request = self.request(Method::POST, &["workers", worker, "claim"], None);
        let request = with_json(request.timeout(wait + CLAIM_SLACK), claim)?;
        Ok(self.connection.json::<Claimed>(request).await?.documents)
    }

    /// Extends, saves, finishes, discards, fails or releases documents; see [`Leased::answer`].
    /// The reply lists the answers that changed nothing.
    pub async fn answer(&self, worker: &str, answers: &[Answer]) -> Result<Answered, Error> {
        #[derive(Serialize)]
        struct Borrowed<'a> {
            answers: &'a [Answer],
        }
        self.post(&["workers", worker, "answers"], &Borrowed { answers }).await
    }

    /// The parameters of `worker` in a version of the pipeline, or else in the newest, read as a
    /// pipeline file reads them.
    pub async fn parameters<T: DeserializeOwned>(
        &self,
        worker: &str,
        version: Option<u32>,
    ) -> Result<T, Error> {
        let Parameters { version, parameters } = self.raw_parameters(worker, version).await?;
        read_parameters(parameters.get(), |_| Ok(())).map_err(|wrong| Error::Parameters {
            worker: worker.into(),
            version,
            wrong,
        })
    }

    /// Like [`parameters`](Self::parameters), as JSON and with their version.
    pub(crate) async fn raw_parameters(
        &self,
        worker: &str,
        version: Option<u32>,
    ) -> Result<Parameters, Error> {
        let version = version.map(|version| version.to_string());
        let query = version.as_deref().map(|version| ("version", version));
        self.get(&["workers", worker, "parameters"], query).await
    }

    /// The content of a file of a leased document.
    pub async fn read_file(&self, lease: &str, name: &str) -> Result<Vec<u8>, Error> {
        self.connection.bytes(self.file(Method::GET, lease, name)).await.map(Into::into)
    }

    /// Attaches a file to a leased document, in place of any of that name.
    pub async fn write_file(
        &self,
        lease: &str,
        name: &str,
        media_type: Option<&str>,
        content: impl Into<Bytes>,
    ) -> Result<(), Error> {
        let request = self.file(Method::PUT, lease, name).body(content.into());
        let request = media_type.into_iter().fold(request, |it, own| it.header(CONTENT_TYPE, own));
        self.connection.bytes(request).await.map(drop)
    }

    /// Removes a file of a leased document.
    pub async fn remove_file(&self, lease: &str, name: &str) -> Result<(), Error> {
        self.connection.bytes(self.file(Method::DELETE, lease, name)).await.map(drop)
    }

    fn file(&self, method: Method, lease: &str, name: &str) -> RequestBuilder {
        self.request(method, &["leases", lease, "file"], Some(("name", name)))
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Option<(&str, &str)>,
    ) -> Result<T, Error> {
        self.connection.json(self.request(Method::GET, path, query)).await
    }

    pub(crate) async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.connection.json(with_json(self.request(Method::POST, path, None), body)?).await
    }

    pub(crate) fn request(
        &self,
        method: Method,
        path: &[&str],
        query: Option<(&str, &str)>,
    ) -> RequestBuilder {
        self.connection.request(method, &[&["v1", "pipelines", &self.name], path].concat(), query)
    }
}
