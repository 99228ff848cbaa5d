//! Makes the router and the OpenAPI description from the same routes, so that they cannot differ.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::Request;
use axum::handler::Handler;
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::routing::{MethodFilter, get, on};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};
use weirline_client::wire::Problem;

use super::access::{Role, admit};
use crate::refusal::Refusal;
use crate::service::Service;

pub(super) struct Table {
    service: Arc<Service>,
    router: Router<Arc<Service>>,
    prefix: &'static str,
    paths: Value,
    schemas: SchemaGenerator,
}

pub(super) struct Route {
    method: Method,
    path: &'static str,
    role: Role,
    summary: &'static str,
    query: Vec<Value>,
    takes: Content,
    gives: Content,
}

enum Content {
    Nothing,
    Json(fn(&mut SchemaGenerator) -> Schema),
    Bytes(Vec<&'static str>),
}

pub(super) fn route(
    method: Method,
    path: &'static str,
    role: Role,
    summary: &'static str,
) -> Route {
    Route {
        method,
        path,
        role,
        summary,
        query: Vec::new(),
        takes: Content::Nothing,
        gives: Content::Nothing,
    }
}

impl Route {
    pub fn asks(mut self, (name, description): (&str, &str), required: bool) -> Self {
        let schema = json!({ "type": "string" });
        self.query.push(json!({ "name": name, "in": "query", "description": description, "required": required, "schema": schema }));
        self
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self { takes: Content::Json(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn takes_bytes(self, media_types: &[&'static str]) -> Self {
        Self { takes: Content::Bytes(media_types.to_vec()), ..self }
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        Self { gives: Content::Json(SchemaGenerator::subschema_for::<T>), ..self }
    }

    pub fn gives_bytes(self, media_type: &'static str) -> Self {
        Self { gives: Content::Bytes(vec![media_type]), ..self }
    }
}

impl Table {
    pub fn new(service: &Arc<Service>) -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| it.definitions_path = "/components/schemas".into());
        let (service, schemas) = (Arc::clone(service), settings.into_generator());
        Self { service, router: Router::new(), prefix: "", paths: json!({}), schemas }
    }

    /// The routes that follow lie under `prefix`.
    pub fn under(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    pub fn add<T: 'static>(mut self, route: Route, handler: impl Handler<T, Arc<Service>>) -> Self {
        let Route { method, path, role, summary, query, takes, gives } = route;
        let path = format!("{}{path}", self.prefix);
        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let in_path = in_path.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
        let problem = self.content(Content::Json(SchemaGenerator::subschema_for::<Problem>));
        let mut operation = json!({
            "summary": summary,
            "description": role.in_words(),
            "parameters": Vec::from_iter(in_path.chain(query)),
            "security": if role == Role::Public { json!([]) } else { json!([{ "token": [] }, {}]) },
            "responses": { "default": { "description": "It was not done.", "content": problem } },
        });
        match self.content(gives) {
            Some(content) => {
                operation["responses"]["200"] =
                    json!({ "description": "It is done.", "content": content })
            }
            None => operation["responses"]["204"] = json!({ "description": "It is done." }),
        }
        if let Some(content) = self.content(takes) {
            operation["requestBody"] = json!({ "content": content });
        }
        self.paths[&path][method.as_str().to_lowercase()] = operation;

        let service = Arc::clone(&self.service);
        let guard = from_fn(move |request: Request, next: Next| {
            admit(Arc::clone(&service), role, request, next)
        });
        let method = MethodFilter::try_from(method).expect("the table has only usual methods");
        self.router = self.router.route(&path, on(method, handler).route_layer(guard));
        self
    }

    pub fn finish(mut self) -> Router {
        let description = json!({
            "openapi": "3.1.0",
            "info": { "title": "Weirline", "version": env!("CARGO_PKG_VERSION") },
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        });
        let description = Bytes::from(description.to_string());
        let unknown = |status| {
            async move || Refusal::new(status, "the API has no such request; see /openapi.json")
        };
        (self.router.route("/openapi.json", get(async move || crate::http::json(description))))
            .fallback(unknown(StatusCode::NOT_FOUND))
            .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED))
            .with_state(self.service)
    }

    fn content(&mut self, content: Content) -> Option<Value> {
        match content {
            Content::Nothing => None,
            Content::Json(schema) => {
                Some(json!({ "application/json": { "schema": schema(&mut self.schemas) } }))
            }
            Content::Bytes(types) => {
                Some(Map::from_iter(types.into_iter().map(|it| (it.into(), json!({})))).into())
            }
        }
    }
}
