//! Passes signals between the servers on one database.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures_util::stream::{StreamExt, poll_fn};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;

use super::{Address, runtime};
use crate::store::{Result, Signal, Signals, StoreError};

/// A proxy may swallow notifications, so after this long without one, all look for themselves.
const SILENCE: Duration = Duration::from_secs(5);
/// A notification holds under 8,000 bytes. Past this, the receivers take it for all signals.
const MOST_SIGNALS: usize = 200;

/// Listens until it is dropped.
pub(in crate::store) struct Listener(
    #[expect(dead_code, reason = "its drop is the message")] oneshot::Sender<()>,
);

impl Listener {
    pub fn start(address: Address, server: u64, signals: Arc<Signals>) -> Result<Self> {
        let ((alive, dropped), runtime) = (oneshot::channel(), runtime()?);
        let always = async move {
            loop {
                listen(&address, server, &signals).await;
                sleep(Duration::from_millis(250)).await;
            }
        };
        let run = move || {
            runtime.spawn(always);
            drop(runtime.block_on(dropped));
        };
        let thread = thread::Builder::new().name("listener".into()).spawn(run);
        thread
            .map(|_| Self(alive))
            .map_err(|why| StoreError(format!("cannot start a thread: {why}")))
    }
}

/// Ends when the connection does.
async fn listen(address: &Address, server: u64, signals: &Signals) {
    let Ok((client, mut connection)) = address.connect().await else { return };
    let subscribe = async {
        if client.batch_execute("LISTEN weirline").await.is_ok() {
            // For all that happened while nobody listened.
            signals.send_all();
            std::future::pending().await
        }
    };
    let mut messages = poll_fn(|context| connection.poll_message(context));
    let receive = async {
        loop {
            match timeout(SILENCE, messages.next()).await {
                Ok(Some(Ok(AsyncMessage::Notification(it)))) => {
                    pass_on(it.payload(), server, signals)
                }
                Ok(Some(Ok(_))) | Err(_) => signals.send_all(),
                Ok(_) => return,
            }
        }
    };
    tokio::select! {
        () = subscribe => {}
        () = receive => {}
    }
}

/// The statement that tells other servers of `signals` at the commit, or nothing.
pub(super) fn notification(server: u64, signals: &[Signal]) -> String {
    let word = |signal: &Signal| match signal {
        Signal::Work(pipeline) => format!(" w{pipeline}"),
        Signal::Offer(pipeline) => format!(" o{pipeline}"),
        Signal::Setup(pipeline) => format!(" s{pipeline}"),
    };
    match signals.len() {
        0 => String::new(),
        1..MOST_SIGNALS => {
            format!("NOTIFY weirline, '{server}{}'; ", String::from_iter(signals.iter().map(word)))
        }
        _ => format!("NOTIFY weirline, '{server} all'; "),
    }
}

fn pass_on(payload: &str, server: u64, signals: &Signals) {
    let mut words = payload.split(' ');
    if words.next() == Some(&server.to_string()) {
        return;
    }
    for word in words {
        match word.split_at_checked(1).and_then(|(kind, number)| Some((kind, number.parse().ok()?)))
        {
            Some(("w", pipeline)) => signals.send(Signal::Work(pipeline)),
            Some(("o", pipeline)) => signals.send(Signal::Offer(pipeline)),
            Some(("s", pipeline)) => signals.send(Signal::Setup(pipeline)),
            _ => signals.send_all(),
        }
    }
}
