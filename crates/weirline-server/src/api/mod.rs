//! The HTTP API. One table gives its routes, who may use each, and its OpenAPI description.

mod access;
mod admin;
mod documents;
mod extract;
mod table;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::http::Method;
use weirline_client::wire::*;

use self::access::Role::{Admin, Any, Public, Send, Work};
use self::table::{Table, route};
use crate::service::Service;

pub(crate) fn router(service: &Arc<Service>) -> Router {
    let (get, post, put, delete) =
        (|| Method::GET, || Method::POST, || Method::PUT, || Method::DELETE);
    let file = "/leases/{lease}/file";
    let name = ("name", "The file's name.");
    let id = ("id", "The id of a document, or of one of its children.");
    Table::new(service)
        .add(route(get(), "/health", Public, "Answers 200 while the server is ready").gives_bytes("text/plain"), admin::health)
        .add(route(get(), "/metrics", Any, "The counts, for Prometheus").gives_bytes("text/plain"), admin::metrics)
        .add(route(get(), "/v1/pipelines", Any, "The counts of all pipelines").gives::<Pipelines>(), admin::pipelines)
        .under("/v1/pipelines/{name}")
        .add(route(get(), "/stats", Any, "The pipeline's counts").gives::<Stats>(), admin::stats)
        .add(
            route(post(), "/documents", Send, "Sends JSON Lines, or a form with the part `document` and its files")
                .asks(("action", "`add`, `update` or `delete`, for documents whose `action_field` names none. Default: `add`."), false)
                .takes_bytes(&["application/x-ndjson", "multipart/form-data"])
                .gives::<Receipt>(),
            documents::send,
        )
        .add(
            route(get(), "/history", Admin, "The state and lineage of an id's latest versions")
                .asks(id, true)
                .asks(("sequence", "Gives only the version with this sequence number, however old."), false)
                .asks(("brief", "If `true`, `original` and `trace` are null."), false)
                .gives::<History>(),
            documents::history,
        )
        .add(
            route(get(), "/source", Admin, "Where a field's value came from, as `weirline trace --field --json` gives it")
                .asks(id, true)
                .asks(("sequence", "The sequence number of one of its versions. Default: the newest."), false)
                .asks(("field", "The field's path."), true)
                .asks(("child", "The id of the child that is meant. Default: the first."), false)
                .gives::<Json>(),
            documents::source,
        )
        .add(route(get(), "/recent", Admin, "The documents that finished last").gives::<Recent>(), documents::recent)
        .add(route(post(), "/pause", Admin, "Starts and hands out no more documents").gives::<Stats>(), admin::pause::<true>)
        .add(route(post(), "/resume", Admin, "Ends a pause").gives::<Stats>(), admin::pause::<false>)
        .add(route(post(), "/workers/{worker}/claim", Work, "Leases documents").takes::<Claim>().gives::<Claimed>(), workers::claim)
        .add(
            route(post(), "/workers/{worker}/answers", Work, "Answers for leased documents").takes::<Answers>().gives::<Answered>(),
            workers::answer,
        )
        .add(
            route(get(), "/workers/{worker}/parameters", Work, "The worker's parameters")
                .asks(("version", "The pipeline's version. Default: the newest."), false)
                .gives::<Parameters>(),
            workers::parameters,
        )
        .add(route(get(), file, Work, "Reads a file of a leased document").asks(name, true).gives_bytes("*/*"), workers::read_file)
        .add(route(put(), file, Work, "Attaches a file to a leased document").asks(name, true).takes_bytes(&["*/*"]), workers::write_file)
        .add(route(delete(), file, Work, "Removes a file of a leased document").asks(name, true), workers::delete_file)
        .add(route(post(), "/dead/search", Admin, "Finds dead letters").takes::<Selection>().gives::<DeadLetters>(), admin::search)
        .add(route(get(), "/dead/groups", Admin, "Counts dead letters by stage and cause").gives::<DeadGroups>(), admin::groups)
        .add(route(get(), "/dead/{sequence}", Admin, "A dead letter with its lineage").gives::<DocumentVersion>(), admin::letter)
        .add(
            route(post(), "/dead/replay", Admin, "Starts dead letters over on the newest version").takes::<Selection>().gives::<Handled>(),
            admin::replay,
        )
        .add(route(post(), "/dead/remove", Admin, "Discards dead letters").takes::<Selection>().gives::<Handled>(), admin::remove)
        .add(route(get(), "/versions", Admin, "Lists the pipeline's versions").gives::<Versions>(), admin::versions)
        .add(route(post(), "/versions", Admin, "Applies a pipeline file").takes::<Draft>().gives::<Checked>(), admin::apply)
        .add(route(get(), "/versions/{version}", Admin, "A version with its text").gives::<Version>(), admin::version)
        .add(route(post(), "/check", Admin, "Validates a pipeline file").takes::<Draft>().gives::<Checked>(), admin::check)
        .add(route(post(), "/rollback", Admin, "Applies an earlier version again").takes::<Rollback>().gives::<Checked>(), admin::roll_back)
        .add(route(post(), "/try", Admin, "Traces one document, touching no output").takes::<Trial>().gives::<Json>(), admin::trial)
        .finish()
}
