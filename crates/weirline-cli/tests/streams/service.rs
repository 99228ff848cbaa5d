//! A service for a `fetch` stage, which can keep one document waiting.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread;
use std::time::Duration;

pub struct Service {
    port: u16,
    state: Arc<(AtomicU32, AtomicBool)>,
}

impl Service {
    /// It does not answer for the document whose `n` is `held`, until it is released.
    pub fn holding(held: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let service = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = Arc::clone(&service.state);
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || {
                    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                    let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
                    if head.starts_with(&format!("GET /{held} ")) {
                        state.0.fetch_add(1, SeqCst);
                        while !state.1.load(SeqCst) {
                            thread::sleep(Duration::from_millis(10));
                        }
                    }
                    let reply =
                        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\nok";
                    let _ = stream.write_all(reply.as_bytes());
                });
            }
        });
        service
    }

    pub fn stages(&self) -> String {
        let url = format!("http://127.0.0.1:{}/{{{{n}}}}", self.port);
        format!("[{{ fetch: {{ url: '{url}', to: reply }}, timeout: 5m }}]")
    }

    /// How often that document has come.
    pub fn visits(&self) -> u32 {
        self.state.0.load(SeqCst)
    }

    pub fn release(&self) {
        self.state.1.store(true, SeqCst);
    }
}
