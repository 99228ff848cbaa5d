//! What an open page costs a busy pipeline: `cargo bench -p weirline-admin --bench open_page`.

#[path = "../examples/mounted/sentences.rs"]
mod sentences;

use std::hint::black_box;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use weirline::Pipeline;
use weirline_admin::{Admin, PATH};

const ROUNDS: usize = 9;
const SECONDS_A_TURN: u64 = 2;

/// The nanoseconds that a run takes, over one turn.
fn turn(pipeline: &Pipeline<&'static str>) -> f64 {
    let (start, mut runs) = (Instant::now(), 0);
    while start.elapsed().as_secs() < SECONDS_A_TURN {
        for number in 0..1_000 {
            black_box(pipeline.run(black_box(sentences::sentence(number))).unwrap());
        }
        runs += 1_000;
    }
    start.elapsed().as_nanos() as f64 / f64::from(runs)
}

fn get(address: SocketAddr, route: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!("Host: {address}\r\nConnection: close");
    let request = format!("GET {PATH}/api/{route}/sentences HTTP/1.1\r\n{head}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    answer
}

/// The server lives only for this turn, so that none of its work falls into the other's.
fn turn_with_page(pipeline: &Pipeline<&'static str>) -> f64 {
    let admin = Admin::new().with(pipeline).show::<&str>().show::<sentences::Matches>();
    let server = admin.serve("127.0.0.1:0").unwrap();
    let address = server.address();
    let page = thread::spawn(move || {
        for _ in 0..SECONDS_A_TURN {
            thread::sleep(Duration::from_millis(500));
            let [_, _, runs] = ["pipeline", "kpi", "runs"].map(|route| get(address, route));
            assert!(runs.contains("started_at"), "{runs}");
            thread::sleep(Duration::from_millis(500));
        }
    });
    let nanos = turn(pipeline);
    page.join().unwrap();
    nanos
}

fn median(mut figures: [f64; ROUNDS]) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[ROUNDS / 2]
}

fn main() {
    let (alone, watched) = (sentences::pipeline().unwrap(), sentences::pipeline().unwrap());
    // Timing is all that metrics cost a run.
    alone.start_timing();
    let rounds = [(); ROUNDS].map(|()| (turn(&alone), turn_with_page(&watched)));
    let ratio = median(rounds.map(|(alone, watched)| watched / alone));
    let verdict = if ratio < 1.1 { "meets" } else { "MISSES" };
    println!("sentences, metrics alone  {:>8.1} ns", median(rounds.map(|round| round.0)));
    println!("sentences, the page open  {:>8.1} ns", median(rounds.map(|round| round.1)));
    println!("{ratio:.3}x, which {verdict} the target of 1.10x");
}
