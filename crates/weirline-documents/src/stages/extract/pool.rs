//! The child processes, shared by all `extract` stages: started when needed, reused, and killed.

use std::io::{self, BufReader, Read};
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::value::RawValue;

use super::wire::{self, CHILD_ARGUMENT, Reply, Request, Settings};
use crate::lock::lock;
use crate::{Attachment, Lasting, StageError};

static POOL: Mutex<Pool> = Mutex::new(Pool { program: Program::Unset, idle: Vec::new(), busy: 0 });
static FREED: Condvar = Condvar::new();

struct Pool {
    program: Program,
    idle: Vec<Child>,
    busy: usize,
}

#[derive(Clone)]
enum Program {
    Unset,
    Own,
    Other(PathBuf),
}

fn pool() -> MutexGuard<'static, Pool> {
    lock(&POOL)
}

/// Names the program that the `extract` stage starts as its child process, where you cannot call
/// [`serve_extraction`](crate::serve_extraction) in `main`, as in a test.
///
/// That is `weirline`, or this crate's small `weirline-extractor`, of the same version.
pub fn set_extractor(program: impl Into<PathBuf>) {
    pool().program = Program::Other(program.into());
}

pub(super) fn use_own_program() {
    pool().program = Program::Own;
}

pub(super) fn most_children() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

pub(super) struct Extracted {
    pub text: String,
    pub metadata: Box<RawValue>,
}

pub(super) enum Failure {
    /// The child's answer.
    Refused(String),
    TimedOut,
    Broke(String),
}

impl Failure {
    pub fn about(self, name: &str) -> StageError {
        let say = |cause: &str| format!("cannot extract `{name}`: {cause}");
        match self {
            Self::Refused(cause) => Lasting(say(&cause)).into(),
            Self::TimedOut => say("timed out; if the file is sound, raise `timeout`").into(),
            Self::Broke(cause) => say(&cause).into(),
        }
    }
}

/// The right to run one child, which goes back to the pool if it is still here at the end.
struct Turn(Option<Child>);

impl Drop for Turn {
    fn drop(&mut self) {
        let mut pool = pool();
        pool.busy -= 1;
        pool.idle.extend(self.0.take());
        FREED.notify_one();
    }
}

pub(super) fn extract(
    file: &Attachment,
    settings: &Settings,
    time: Duration,
) -> Result<Extracted, Failure> {
    let started = Instant::now();
    let (mut pool, wait) = FREED
        .wait_timeout_while(pool(), time, |pool| pool.busy >= most_children())
        .unwrap_or_else(PoisonError::into_inner);
    if wait.timed_out() {
        return Err(Failure::TimedOut);
    }
    pool.busy += 1;
    let (idle, program) = (pool.idle.pop(), pool.program.clone());
    drop(pool);
    let mut turn = Turn(None);

    // One that died while it was idle is no fault of this file.
    let alive = idle.and_then(|mut it| matches!(it.process.try_wait(), Ok(None)).then_some(it));
    let child = alive
        .map_or_else(|| Child::start(program), Ok)
        .map_err(|error| Failure::Broke(format!("the extractor could not be started: {error}")))?;
    // If this fails, so does the wait for the reply.
    let _ = child.requests.send((file.clone(), settings.clone()));
    match child.replies.recv_timeout(time.saturating_sub(started.elapsed())) {
        Ok(reply) => {
            turn.0 = Some(child);
            reply.map_err(Failure::Refused)
        }
        Err(RecvTimeoutError::Timeout) => Err(Failure::TimedOut),
        Err(RecvTimeoutError::Disconnected) => Err(Failure::Broke(child.cause_of_death(settings))),
    }
}

/// A thread of its own talks to the process, so that the stage can stop waiting at any moment.
struct Child {
    process: std::process::Child,
    requests: Sender<(Attachment, Settings)>,
    replies: Receiver<Result<Extracted, String>>,
}

impl Child {
    fn start(program: Program) -> io::Result<Self> {
        let mut command = Command::new(match program {
            Program::Own => env::current_exe()?,
            Program::Other(path) => path,
            Program::Unset => {
                return Err(io::Error::other(
                    "no program is named for it; call `weirline_documents::serve_extraction()` \
                     first in `main`, or `set_extractor`",
                ));
            }
        });
        command.arg(CHILD_ARGUMENT).env("RUST_BACKTRACE", "0");
        // The binary's allocator would take 1 GiB at its start, before the limit on memory is set.
        command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Or Ctrl-C would reach the child, and look like a fault of its file.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);

        let (requests, requested) = mpsc::channel();
        let (replied, replies) = mpsc::channel();
        let mut child = Self { process: command.spawn()?, requests, replies };
        let pipes = child.process.stdin.take().zip(child.process.stdout.take());
        let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        thread::Builder::new().name("extractor".into()).spawn(move || {
            let mut output = BufReader::new(output);
            for (file, settings) in requested {
                let Ok(reply) = exchange(&mut input, &mut output, &file, settings) else { break };
                let _ = replied.send(reply);
            }
        })?;
        Ok(child)
    }

    fn cause_of_death(mut self, settings: &Settings) -> String {
        let _ = self.process.kill();
        let status = self.process.wait().map(|status| status.to_string()).unwrap_or_default();
        let mut said = String::new();
        if let Some(errors) = self.process.stderr.take() {
            let _ = errors.take(400).read_to_string(&mut said);
        }
        if said.contains("memory allocation of") {
            let most = settings.max_memory_mib;
            return format!(
                "it takes more than {most} MiB of memory; if the file is sound, raise \
                 `max_memory_mib`"
            );
        }
        let said: Vec<_> = said.lines().filter(|it| !it.starts_with("note:")).collect();
        let detail = format!("{status} {}", said.join(" ").trim());
        format!("the extractor crashed ({}); the file may be damaged", detail.trim())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn exchange(
    input: &mut ChildStdin,
    output: &mut BufReader<ChildStdout>,
    file: &Attachment,
    settings: Settings,
) -> io::Result<Result<Extracted, String>> {
    let path = file.path().map(std::path::absolute).transpose()?.map(PathBuf::into_os_string);
    let body = if path.is_some() { Default::default() } else { file.read(u64::MAX)? };
    let (name, media_type) = (file.name().into_owned(), file.media_type().map(str::to_owned));
    wire::send(input, &Request { name, media_type, path, settings }, &body)?;
    let (reply, text) = wire::receive::<Reply>(output, |_| ())?;
    let text = String::from_utf8(text).map_err(io::Error::other)?;
    Ok(reply.map(|metadata| Extracted { text, metadata }))
}
