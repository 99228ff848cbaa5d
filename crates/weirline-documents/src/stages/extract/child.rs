//! The child process, which reads one file after another until its parent is gone.

use std::sync::mpsc;
use std::{env, io, process, thread};

use super::wire::{self, CHILD_ARGUMENT, Reply, Request};
use super::{formats, pool};

/// Lets the `extract` stage start this program as its child process. Call it first in `main`.
///
/// In such a child it does the extraction and never returns. Otherwise it returns at once.
///
/// ```no_run
/// weirline_documents::serve_extraction();
/// // ... load and run pipelines
/// ```
pub fn serve_extraction() {
    if env::args_os().nth(1).is_some_and(|argument| argument == CHILD_ARGUMENT) {
        serve();
    }
    pool::use_own_program();
}

fn serve() -> ! {
    let (sender, requests) = mpsc::channel();
    // Input is read also during the work. It ends when the parent does, however that died.
    thread::spawn(move || {
        let limit = |request: &Request| limit_memory(request.settings.max_memory_mib);
        while let Ok(request) = wire::receive(&mut io::stdin().lock(), limit) {
            let _ = sender.send(request);
        }
        process::exit(0);
    });
    for (request, bytes) in requests {
        let (reply, text): (Reply, _) = match formats::extract(&request, bytes) {
            Ok((text, metadata)) => (Ok(metadata), text),
            Err(cause) => (Err(cause.to_string()), String::new()),
        };
        if wire::send(&mut io::stdout().lock(), &reply, text.as_bytes()).is_err() {
            break;
        }
    }
    process::exit(0)
}

#[cfg(target_os = "linux")]
fn limit_memory(mib: u32) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    for (resource, wanted) in [(Resource::Data, u64::from(mib) << 20), (Resource::Core, 0)] {
        let maximum = getrlimit(resource).maximum;
        let current = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        // A process may always choose a limit up to its maximum.
        let _ = setrlimit(resource, Rlimit { current, maximum });
    }
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: u32) {}
