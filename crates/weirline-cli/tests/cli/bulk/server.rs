//! Just enough HTTP for a server on loopback that can misbehave, and for a client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub login: String,
    pub body: String,
}

/// A status and a body, or none to hang up.
pub type Answer = Option<(u16, String)>;

/// Gives the server's URL. It lives as long as the tests do.
pub fn serve(is_tls: bool, answer: impl Fn(Request) -> Answer + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http{}://{}", if is_tls { "s" } else { "" }, listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            thread::spawn(move || match is_tls {
                true => converse(rustls::StreamOwned::new(tls(), client), &*answer),
                false => converse(client, &*answer),
            });
        }
    });
    url
}

fn tls() -> rustls::ServerConnection {
    let pem = include_bytes!("server.pem");
    let (chain, key) = (CertificateDer::from_pem_slice(pem), PrivateKeyDer::from_pem_slice(pem));
    #[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![chain.unwrap()], key.unwrap()).unwrap();
    rustls::ServerConnection::new(config.into()).unwrap()
}

fn converse(client: impl Read + Write, answer: &dyn Fn(Request) -> Answer) -> Option<()> {
    let mut client = BufReader::new(client);
    loop {
        let (start, login, body) = read(&mut client, true)?;
        let [method, path, _] = &start[..] else { return None };
        let (status, body) =
            answer(Request { method: method.clone(), path: path.clone(), login, body })?;
        let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        client.get_mut().write_all(reply.as_bytes()).ok()?;
    }
}

/// The words of a message's first line, its `authorization` header and its body.
fn read(from: &mut impl BufRead, has_body: bool) -> Option<(Vec<String>, String, String)> {
    let head = Vec::from_iter(from.lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
    let header = |name: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|it| it.0.eq_ignore_ascii_case(name)).map_or("", |it| it.1)
    };
    let mut body = vec![0; header("content-length").parse().ok().filter(|_| has_body).unwrap_or(0)];
    from.read_exact(&mut body).ok()?;
    let start = head.first()?.split(' ').map(String::from).collect();
    Some((start, header("authorization").into(), String::from_utf8(body).unwrap()))
}

pub fn call(url: &str, method: &str, path: &str, body: &str) -> (u16, String) {
    let host = url.trim_start_matches("http://").trim_end_matches('/');
    let mut server = TcpStream::connect(host).unwrap();
    let head =
        format!("host: {host}\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    server
        .write_all(format!("{method} {path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes())
        .unwrap();
    let (start, _, body) = read(&mut BufReader::new(server), method != "HEAD").unwrap();
    (start[1].parse().unwrap(), body)
}
