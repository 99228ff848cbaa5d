//! Stopping a worker.

use std::io;

use tokio::sync::watch;

/// Stops a worker: it claims no more, answers for what it has begun, and releases the rest.
#[derive(Debug, Clone, Default)]
pub struct Stopper(watch::Sender<u8>);

impl Stopper {
    /// Gives the documents that the stage has begun ten seconds. A second call ends that wait.
    pub fn stop(&self) {
        self.0.send_modify(|calls| *calls = calls.saturating_add(1));
    }

    pub(super) fn calls(&self) -> u8 {
        *self.0.borrow()
    }

    /// Waits until `stop` has been called more often than `calls`.
    pub(super) async fn called_after(&self, calls: u8) {
        // It fails only without a sender, which `self` is.
        _ = self.0.subscribe().wait_for(|now| *now > calls).await;
    }

    pub(super) fn on_drop(self) -> impl Sized {
        struct Stops(Stopper);
        impl Drop for Stops {
            fn drop(&mut self) {
                self.0.stop();
            }
        }
        Stops(self)
    }

    #[cfg(unix)]
    pub(super) fn watch_signals(&self) -> io::Result<()> {
        use tokio::signal::unix::{SignalKind, signal};
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let (mut signal, stopper) = (signal(kind)?, self.clone());
            tokio::spawn(async move {
                while signal.recv().await.is_some() {
                    stopper.stop();
                }
            });
        }
        Ok(())
    }

    #[cfg(not(unix))]
    pub(super) fn watch_signals(&self) -> io::Result<()> {
        let stopper = self.clone();
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                stopper.stop();
            }
        });
        Ok(())
    }
}
