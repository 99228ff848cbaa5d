//! The pipeline, and the routes that run it.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weirline::prelude::*;
use weirline::wrapper::{CircuitBreaker, Retry};
use weirline::{Error, Metrics};

use super::flaky::Services;

struct City(String);

#[derive(Clone, Deserialize, Serialize)]
struct Fare(u32);

#[derive(Clone, Deserialize, Serialize)]
struct Weather(String);

#[derive(Clone, Deserialize, Serialize)]
struct Tip(String);

#[derive(Serialize)]
struct Trip {
    fare: Fare,
    weather: Weather,
    tip: Option<Tip>,
}

#[initializer]
fn city(#[input] typed: &str) -> City {
    City(typed.trim().to_lowercase())
}

#[step]
fn trip(fare: &Fare, weather: &Weather, tip: Option<&Tip>) -> Trip {
    Trip { fare: fare.clone(), weather: weather.clone(), tip: tip.cloned() }
}

#[sink]
fn record(#[payload] city: &City, trip: &Trip) {
    tracing::info!(city = city.0, fare = trip.fare.0, "planned a trip");
}

pub fn pipeline(services: Services) -> weirline::Result<Pipeline<String>> {
    let Services { fares, forecasts, guide } = services;
    let fare = step_fn!(async move |#[payload] city: &City| fares.ask::<Fare>(&city.0).await);
    let weather =
        step_fn!(async move |#[payload] city: &City| forecasts.ask::<Weather>(&city.0).await);
    let tip = step_fn!(async move |#[payload] city: &City| guide.ask::<Tip>(&city.0).await);

    let retry = Retry::times(2).backoff(Duration::from_millis(20)).if_error(|e| !is_not_found(e));
    let breaker =
        CircuitBreaker::new().count_window(4).minimum_calls(4).open_for(Duration::from_secs(2));

    Pipeline::builder("trips")
        .initializer(city)
        // There is no trip without a fare, so it is worth asking again.
        .step(fare.with_id("fare").wrap(retry))
        // The forecasts go down for a while. Leave them alone then, and answer without.
        .step(weather.with_id("weather").wrap(breaker).fallback(|_, _| Weather("unknown".into())))
        // A tip is welcome if it comes in time.
        .step(tip.with_id("tip").optional())
        .step(trip)
        .sink(record.background())
        // The three questions read nothing from each other, so they go out together.
        .overlap(3)
        .build()
}

pub fn router(pipeline: Pipeline<String>) -> weirline::Result<Router> {
    let metrics = Metrics::new().with(&pipeline)?;
    Ok(Router::new().route("/trips/{city}", get(plan)).merge(metrics.router()).with_state(pipeline))
}

async fn plan(
    State(pipeline): State<Pipeline<String>>,
    Path(city): Path<String>,
) -> Result<Json<Value>, (StatusCode, Json<Value>)> {
    let in_time = Context::new().within(Duration::from_millis(400));
    let output = pipeline.run_async_with(city, in_time).await.map_err(refusal)?;
    Ok(Json(json!({
        "trip": output.get::<Trip>(),
        "unanswered": Vec::from_iter(output.failures().iter().map(Error::component)),
        "lineage": output.lineage_of::<Trip>(),
    })))
}

fn refusal(error: Error) -> (StatusCode, Json<Value>) {
    tracing::warn!("{error}");
    let (status, text) = match error.kind() {
        ErrorKind::Timeout => (StatusCode::GATEWAY_TIMEOUT, "no fare came in time"),
        _ if is_not_found(&error) => (StatusCode::NOT_FOUND, "no train goes there"),
        _ => (StatusCode::BAD_GATEWAY, "the fares are unavailable"),
    };
    (status, Json(json!({ "error": text })))
}

fn is_not_found(error: &Error) -> bool {
    error.downcast_ref().and_then(reqwest::Error::status) == Some(StatusCode::NOT_FOUND)
}
