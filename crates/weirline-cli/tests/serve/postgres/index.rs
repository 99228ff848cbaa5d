//! An index for one test, at `WEIRLINE_OPENSEARCH_URL`.

use std::collections::BTreeMap;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::database::unique_name;
use crate::support::Reply;

/// It starts empty, and goes with this value.
pub struct Index {
    pub url: String,
    name: String,
    client: Client,
}

impl Index {
    pub fn new() -> Self {
        let url =
            std::env::var("WEIRLINE_OPENSEARCH_URL").expect("WEIRLINE_OPENSEARCH_URL is unset");
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let index = Self { url, name: unique_name(), client };
        let mappings = json!({ "properties": { "parent_id": { "type": "keyword" } } });
        index.call(Method::PUT, "", &json!({ "mappings": mappings }));
        index
    }

    /// A pipeline that delivers to it, at the address in the variable `SEARCH`.
    pub fn pipeline(&self, stages: &str) -> String {
        let output = format!("{{ url: '${{SEARCH}}', index: {}, batch_wait: 5ms }}", self.name);
        format!("name: test\nstages: {stages}\noutputs: [opensearch: {output}]\n")
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/{}{path}", self.url, self.name))
    }

    #[track_caller]
    pub fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        let request = self.request(method, path).header("content-type", "application/json");
        let reply = Reply::to(request.body(body.to_string()));
        assert!(reply.status < 300, "{}", reply.text);
        serde_json::from_str(&reply.text).unwrap()
    }

    /// The field `v` of each document, by id.
    pub fn versions(&self) -> BTreeMap<String, u64> {
        Reply::to(self.request(Method::POST, "/_refresh")).ok();
        let found = self.call(Method::POST, "/_search", &json!({ "size": 10_000 }));
        let hits = found["hits"]["hits"].as_array().unwrap();
        assert!(hits.len() < 10_000, "they take more than a page");
        hits.iter()
            .map(|it| (it["_id"].as_str().unwrap().into(), it["_source"]["v"].as_u64().unwrap()))
            .collect()
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        let _ = self.request(Method::DELETE, "").send();
    }
}
