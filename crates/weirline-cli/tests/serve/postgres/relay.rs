//! A piece of network that a test can cut, or in which it can hold writes up.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::Duration;

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    is_holding: AtomicBool,
    held: AtomicU32,
    turned_away: AtomicU32,
    streams: Mutex<Vec<TcpStream>>,
}

impl Relay {
    pub fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let (state, target) = (Arc::clone(&relay.state), target.to_owned());
        spawn(move || {
            for near in listener.incoming().flatten() {
                let mut streams = state.streams.lock().unwrap();
                if state.is_cut.load(SeqCst) {
                    state.turned_away.fetch_add(1, SeqCst);
                } else if let Ok(far) = TcpStream::connect(&target) {
                    streams.push(near.try_clone().unwrap());
                    join(near, far, &state);
                }
            }
        });
        relay
    }

    /// Ends every connection, and each new one, until it is mended.
    pub fn cut(&self) {
        self.state.is_cut.store(true, SeqCst);
        for stream in self.state.streams.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Requests to a bulk API wait in it until it is mended.
    pub fn hold_writes(&self) {
        self.state.is_holding.store(true, SeqCst);
    }

    pub fn mend(&self) {
        self.state.is_cut.store(false, SeqCst);
        self.state.is_holding.store(false, SeqCst);
    }

    /// How many writes have been held up, and not yet answered.
    pub fn held(&self) -> u32 {
        self.state.held.load(SeqCst)
    }

    pub fn turned_away(&self) -> u32 {
        self.state.turned_away.load(SeqCst)
    }
}

fn join(near: TcpStream, far: TcpStream, state: &Arc<State>) {
    let (near, far, was_held) = (Arc::new(near), Arc::new(far), Arc::new(AtomicBool::new(false)));
    let back = (Arc::clone(&near), Arc::clone(&far), Arc::clone(&was_held), Arc::clone(state));
    let state = Arc::clone(state);
    spawn(move || {
        pump(&near, &far, |bytes| {
            if state.is_holding.load(SeqCst) && bytes.windows(6).any(|it| it == b"/_bulk") {
                state.held.fetch_add(1, SeqCst);
                was_held.store(true, SeqCst);
                while state.is_holding.load(SeqCst) {
                    sleep(Duration::from_millis(5));
                }
            }
        });
    });
    spawn(move || {
        let (near, far, was_held, state) = back;
        pump(&far, &near, |_| {
            state.held.fetch_sub(was_held.swap(false, SeqCst).into(), SeqCst);
        });
    });
}

/// `see` gets each piece before it is passed on, and an empty one at the end.
fn pump(mut from: &TcpStream, mut to: &TcpStream, see: impl Fn(&[u8])) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        see(&buffer[..length]);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    see(&[]);
    let _ = to.shutdown(Shutdown::Write);
}
