//! The requests of operators.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use weirline_client::wire::{
    self, Checked, DeadGroups, DeadLetters, DocumentVersion, Draft, Handled, Pipelines, Rollback,
    Selection, Stats, Trial, Version, Versions,
};

use super::extract::At;
use crate::http::Json;
use crate::pipeline::Handling;
use crate::refusal::Result;
use crate::service::Service;
use crate::store::StoreError;

pub(super) async fn health(State(service): State<Arc<Service>>) -> Result<&'static str> {
    // It needs no token, so it does not repeat what the database said.
    let away = |_| StoreError("the store cannot be reached".into());
    Ok(service.core.store.ping().await.map(|()| "ready\n").map_err(away)?)
}

pub(super) async fn pipelines(State(service): State<Arc<Service>>) -> Result<Json<Pipelines>> {
    let mut pipelines = Vec::new();
    for pipeline in &service.pipelines {
        pipelines.push(pipeline.stats().await?);
    }
    Ok(Json(Pipelines { pipelines }))
}

pub(super) async fn metrics(State(service): State<Arc<Service>>) -> Result<impl IntoResponse> {
    let mut all = Vec::new();
    for pipeline in &service.pipelines {
        let stages = pipeline.newest().served.file().pipeline().stage_counts();
        all.push((pipeline.stats().await?, stages));
    }
    Ok(crate::metrics::reply(all))
}

pub(super) async fn stats(At(pipeline, _): At) -> Result<Json<Stats>> {
    pipeline.stats().await.map(Json)
}

pub(super) async fn pause<const IS_PAUSED: bool>(At(pipeline, _): At) -> Result<Json<Stats>> {
    pipeline.core.store.pause(pipeline.number, IS_PAUSED).await?;
    pipeline.stats().await.map(Json)
}

pub(super) async fn search(
    At(pipeline, _): At,
    Json(selection): Json<Selection>,
) -> Result<Json<DeadLetters>> {
    pipeline.search(selection).await.map(Json)
}

pub(super) async fn groups(At(pipeline, _): At) -> Result<Json<DeadGroups>> {
    Ok(Json(DeadGroups { groups: pipeline.core.store.groups(pipeline.number).await? }))
}

pub(super) async fn letter(At(pipeline, sequence): At<i64>) -> Result<Json<DocumentVersion>> {
    pipeline.dead_letter(sequence).await.map(Json)
}

pub(super) async fn replay(
    At(pipeline, _): At,
    Json(selection): Json<Selection>,
) -> Result<Json<Handled>> {
    pipeline.handle(Handling::Replay, selection).await.map(Json)
}

pub(super) async fn remove(
    At(pipeline, _): At,
    Json(selection): Json<Selection>,
) -> Result<Json<Handled>> {
    pipeline.handle(Handling::Remove, selection).await.map(Json)
}

pub(super) async fn versions(At(pipeline, _): At) -> Result<Json<Versions>> {
    Ok(Json(Versions { versions: pipeline.core.store.versions(pipeline.number).await? }))
}

pub(super) async fn version(At(pipeline, number): At<u32>) -> Result<Json<Version>> {
    pipeline.shown(number).await.map(Json)
}

pub(super) async fn apply(At(pipeline, _): At, Json(draft): Json<Draft>) -> Result<Json<Checked>> {
    pipeline.apply(draft).await.map(Json)
}

pub(super) async fn check(At(pipeline, _): At, Json(draft): Json<Draft>) -> Result<Json<Checked>> {
    pipeline.check(draft).await.map(Json)
}

pub(super) async fn roll_back(
    At(pipeline, _): At,
    Json(Rollback { to }): Json<Rollback>,
) -> Result<Json<Checked>> {
    pipeline.roll_back(to).await.map(Json)
}

pub(super) async fn trial(
    At(pipeline, _): At,
    Json(trial): Json<Trial>,
) -> Result<Json<wire::Json>> {
    pipeline.trial(trial).await.map(Json)
}
