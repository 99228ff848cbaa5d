//! A web server of the tests' own, on loopback.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::response::Response;

pub struct Service {
    /// Its host and port.
    pub host: String,
    /// Each request as its method, path, any `authorization` header and body.
    pub requests: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Service {
    /// `answer` gets a request's path and query, and how many requests came before it.
    pub fn start<F>(answer: impl Fn(String, usize) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let app = Router::new().fallback(move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let login = head.headers.get("authorization").map_or("", |it| it.to_str().unwrap());
            let line = [
                head.method.as_str(),
                &head.uri.to_string(),
                login,
                str::from_utf8(&body).unwrap(),
            ]
            .join(" ");
            let before = {
                let mut seen = seen.lock().unwrap();
                seen.push(line.trim().replace("  ", " "));
                seen.len() - 1
            };
            answer(head.uri.to_string(), before).await
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let host = listener.local_addr().unwrap().to_string();
        runtime.spawn(axum::serve(listener, app).into_future());
        Self { host, requests, _runtime: runtime }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}
