//! A stand-in for OpenSearch that accepts every item of every bulk request: `accept_all [FILE]`.
//!
//! It prints its port, and appends the bodies to FILE if one is named. `GET /count` gives the items
//! so far. deliver.py compiles it; in Python it would cost as much as the client that it measures.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, thread};

fn main() -> io::Result<()> {
    let record = env::args_os().nth(1).map(File::create).transpose()?.map(Mutex::new);
    let (listener, total) = (TcpListener::bind("127.0.0.1:0")?, AtomicUsize::new(0));
    println!("{}", listener.local_addr()?.port());
    thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            scope.spawn(|| serve(stream, &total, record.as_ref()));
        }
    });
    Ok(())
}

fn serve(stream: TcpStream, total: &AtomicUsize, record: Option<&Mutex<File>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(128 << 10, &stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if reader.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let head = head.to_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length:"));
        let mut left: usize = length.and_then(|it| it.trim().parse().ok()).unwrap_or(0);
        let (mut lines, mut file) = (0, record.map(|file| file.lock().unwrap()));
        while left > 0 {
            let part = reader.fill_buf()?;
            let part = &part[..part.len().min(left)];
            if part.is_empty() {
                return Ok(());
            }
            // Sums of one byte, which the compiler vectorizes well.
            let count = |run: &[u8]| run.iter().map(|&it| u8::from(it == b'\n')).sum::<u8>();
            lines += part.chunks(128).map(|run| usize::from(count(run))).sum::<usize>();
            file.iter_mut().try_for_each(|file| file.write_all(part))?;
            let read = part.len();
            reader.consume(read);
            left -= read;
        }
        drop(file);
        let body = if head.lines().next().is_some_and(|line| line.contains("_bulk")) {
            total.fetch_add(lines / 2, Relaxed);
            let items = r#"{"index":{"status":201}},"#.repeat(lines / 2);
            format!(r#"{{"errors":false,"items":[{}]}}"#, items.trim_end_matches(','))
        } else {
            format!(r#"{{"count":{}}}"#, total.load(Relaxed))
        };
        let length = body.len();
        let body = if head.starts_with("head") { "" } else { &body };
        let reply = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        (&stream).write_all(reply.as_bytes())?;
    }
}
