//! Checking, applying and loading the versions of a pipeline.

use std::sync::Arc;

use axum::http::StatusCode;
use serde_json::value::to_raw_value;
use tokio::task::spawn_blocking;
use weirline_client::wire::{self, Checked, Draft, Problem, Trial};
use weirline_documents::run::RunError;
use weirline_documents::serve::Served;
use weirline_documents::{LoadError, Value, hide_logins, restore_logins};

use super::lookup::chain;
use super::{Pipeline, Version, origin};
use crate::lock;
use crate::refusal::{Refusal, Result};

const MOST_EARLIER: usize = 16;
const MAX_FILE_BYTES: usize = 16 << 20;

impl Pipeline {
    /// A version that documents have started on, or once did.
    pub async fn version(self: &Arc<Self>, number: u32) -> Result<Arc<Version>> {
        let newest = Some(self.newest()).filter(|newest| newest.number == number);
        if let Some(known) = newest.or_else(|| lock(&self.earlier).get(&number).cloned()) {
            return Ok(known);
        }
        let text = self.stored(number).await?.text.unwrap_or_default();
        let version = Arc::new(self.load(number, text).await?);
        self.remember(Arc::clone(&version));
        Ok(version)
    }

    /// With the passwords hidden that it spells out.
    pub async fn shown(&self, number: u32) -> Result<wire::Version> {
        let stored = self.stored(number).await?;
        Ok(spawn_blocking(move || wire::Version {
            text: stored.text.as_deref().map(hide_logins),
            ..stored
        })
        .await?)
    }

    pub async fn check(self: &Arc<Self>, draft: Draft) -> Result<Checked> {
        let newest = self.caught_up().await?;
        let version = self.vetted(draft.text, &newest).await?;
        version.served.check_folders().map_err(unusable)?;
        Ok(checked(&version, None, version.text != newest.text))
    }

    pub async fn apply(self: &Arc<Self>, draft: Draft) -> Result<Checked> {
        let newest = self.caught_up().await?;
        if draft.based_on.is_some_and(|base| base != newest.number) {
            return Err(overtaken());
        }
        self.take_over(self.vetted(draft.text, &newest).await?, &newest, "api".into()).await
    }

    pub async fn roll_back(self: &Arc<Self>, to: Option<u32>) -> Result<Checked> {
        let newest = self.caught_up().await?;
        let to = to.unwrap_or(newest.number - 1);
        let text = self.stored(to).await?.text.unwrap_or_default();
        let version = self.load(newest.number + 1, text).await?;
        self.take_over(version, &newest, format!("rollback to {to}")).await
    }

    pub async fn trial(self: &Arc<Self>, trial: Trial) -> Result<wire::Json> {
        if trial.child.is_some() && trial.field.is_none() {
            return Err(Refusal::bad("`child` says whose `field` is meant; give a `field` too"));
        }
        let newest = self.newest();
        // Loaded anew, so that it is not counted with the documents.
        let version = match trial.text {
            Some(text) => self.vetted(text, &newest).await?,
            None => self.load(0, newest.text.clone()).await?,
        };
        let run = move || {
            let line = Value::from_json(trial.document.get()).map_err(|why| why.to_string())?;
            version.served.trial(line.json())
        };
        let trace = crate::pipeline::queue::on_a_deep_stack(run).await?;
        let trace = trace.map_err(|why| Refusal::bad(format!("`document`: {why}")))?;
        let reply = move || {
            let reply = match &trial.field {
                Some(field) => to_raw_value(&chain(&trace, field, trial.child.as_deref())?),
                None => to_raw_value(&trace),
            };
            reply.map_err(|why| Refusal::bad(format!("cannot trace this document: {why}")))
        };
        spawn_blocking(reply).await?
    }

    /// The newest version, also if another server has only just applied it.
    async fn caught_up(self: &Arc<Self>) -> Result<Arc<Version>> {
        let newest = self.version(self.core.store.counts(self.number).await?.version).await?;
        self.advance_to(Arc::clone(&newest));
        Ok(newest)
    }

    /// Makes `version` the one that documents start on, unless a later one is.
    pub(super) fn advance_to(&self, version: Arc<Version>) {
        let mut newest = lock(&self.newest);
        if version.number > newest.number {
            tracing::info!("{}: version {} takes over", self.name, version.number);
            let replaced = std::mem::replace(&mut *newest, version);
            drop(newest);
            self.remember(replaced);
            self.warn_of_unshared_variables();
        }
    }

    async fn take_over(
        &self,
        version: Version,
        newest: &Version,
        source: String,
    ) -> Result<Checked> {
        if version.text == newest.text {
            return Ok(checked(newest, Some(newest.number), false));
        }
        let served = Arc::clone(&version.served);
        let opened = spawn_blocking(move || served.check_outputs()).await?;
        opened.map_err(unusable)?;
        if !self.core.store.apply(self.number, newest.number, source, version.text.clone()).await? {
            return Err(overtaken());
        }
        let answer = checked(&version, Some(version.number), true);
        self.advance_to(Arc::new(version));
        Ok(answer)
    }

    /// Loads a text from the API, if it keeps within what the operator allows.
    async fn vetted(self: &Arc<Self>, text: String, newest: &Arc<Version>) -> Result<Version> {
        if text.len() > MAX_FILE_BYTES {
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "a pipeline file may hold 16 MiB",
            ));
        }
        let (own, base) = (Arc::clone(self), Arc::clone(newest));
        let vet = move || {
            let origin = origin(&own.name);
            let text = restore_logins(&text, &base.text, &origin)?;
            own.core.allowance.vet(&text, &origin, &own.operators_text)?;
            Ok::<_, LoadError>(text)
        };
        let version = self.load(newest.number + 1, spawn_blocking(vet).await??).await?;
        match version.served.file().name() {
            name if name == self.name => Ok(version),
            other => Err(Refusal::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                format!(
                    "the file is named `{other}`, and this pipeline `{}`; change its `name`",
                    self.name
                ),
            )),
        }
    }

    async fn load(self: &Arc<Self>, number: u32, text: String) -> Result<Version> {
        let own = Arc::clone(self);
        spawn_blocking(move || {
            let served = Served::parse(&text, &origin(&own.name), &own.core.registry)?;
            Ok(Version { number, text, served: Arc::new(served) })
        })
        .await?
    }

    async fn stored(&self, number: u32) -> Result<wire::Version> {
        self.core.store.version(self.number, number).await?.ok_or_else(|| {
            let (name, newest) = (&self.name, self.newest().number);
            Refusal::not_found(format!("`{name}` has no version {number}; it has 1 to {newest}"))
        })
    }

    fn remember(&self, version: Arc<Version>) {
        let mut earlier = lock(&self.earlier);
        if earlier.len() >= MOST_EARLIER {
            earlier.pop_first();
        }
        earlier.insert(version.number, version);
    }
}

fn checked(file: &Version, version: Option<u32>, changed: bool) -> Checked {
    let warnings = file.served.warnings().iter().map(|warning| {
        let (line, column) = warning.place();
        Problem { error: warning.message().to_owned(), line: Some(line), column: Some(column) }
    });
    Checked { version, changed, warnings: warnings.collect() }
}

fn unusable(why: RunError) -> Refusal {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, why.to_string())
}

fn overtaken() -> Refusal {
    let error = "another version has been applied meanwhile; make the change on that one";
    Refusal::new(StatusCode::CONFLICT, error)
}
