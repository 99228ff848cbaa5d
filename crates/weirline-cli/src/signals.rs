//! Lets a run clean up after SIGINT or SIGTERM, and then dies of that signal, as a shell expects.

pub(crate) use platform::Signals;

#[cfg(unix)]
mod platform {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;
    use std::{io, thread};

    use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
    use signal_hook::flag;
    use signal_hook::low_level::emulate_default_handler;
    use weirline_documents::run::Stopper;

    /// How long a stopped run may wait for a write, which to a stalled pipe would be for ever.
    const GRACE: Duration = Duration::from_secs(2);

    pub(crate) struct Signals {
        /// The signal's number, or 0.
        caught: Arc<AtomicUsize>,
    }

    impl Signals {
        pub fn watch(stopper: Stopper) -> io::Result<Self> {
            // Catching SIGXFSZ turns a limit on file size into an ordinary error of the write.
            let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
            let caught = Arc::new(AtomicUsize::new(0));
            for signal in [SIGINT, SIGTERM] {
                flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
                flag::register(signal, stopper.flag())?;
            }
            let watcher = Self { caught: Arc::clone(&caught) };
            thread::Builder::new().name("signals".into()).spawn(move || {
                if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
                    watcher.caught.store(signal as usize, Ordering::SeqCst);
                    stopper.stop();
                    thread::sleep(GRACE);
                    watcher.end_process_if_caught();
                }
            })?;
            Ok(Self { caught })
        }

        pub fn end_process_if_caught(&self) {
            if let signal @ 1.. = self.caught.load(Ordering::SeqCst) {
                // It fails only for a signal that it does not know.
                let _ = emulate_default_handler(signal as i32);
            }
        }
    }
}

/// Elsewhere an interrupt ends the process at once. The output is safe, but a partial file stays.
#[cfg(not(unix))]
mod platform {
    pub(crate) struct Signals;

    impl Signals {
        pub fn watch(_: weirline_documents::run::Stopper) -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn end_process_if_caught(&self) {}
    }
}
