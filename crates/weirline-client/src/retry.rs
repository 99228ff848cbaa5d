//! Trying a call again while the server is away or busy.

use std::time::{Duration, Instant};

use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Repeats `call` while its error [is retryable](Error::is_retryable), for up to `patience`.
///
/// The pause doubles up to three seconds, unless the server asks for a longer one. The first
/// failure is logged.
///
/// # Errors
/// The last one.
pub async fn retrying<T, Call>(
    patience: Duration,
    mut call: impl FnMut() -> Call,
) -> Result<T, Error>
where
    Call: Future<Output = Result<T, Error>>,
{
    let (started, mut pauses) = (Instant::now(), Pauses::default());
    loop {
        match call().await {
            Err(error) if error.is_retryable() && started.elapsed() < patience => {
                let left = patience.saturating_sub(started.elapsed());
                tokio::time::sleep(pauses.after(&error).min(left)).await;
            }
            result => return result,
        }
    }
}

/// The pauses of one outage.
#[derive(Default)]
pub(crate) struct Pauses(Option<Duration>);

impl Pauses {
    pub fn after(&mut self, error: &Error) -> Duration {
        if self.0.is_none() {
            tracing::warn!("{error} (trying again)");
        }
        let pause = self.0.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last * 2));
        self.0 = Some(pause);
        // Spread, so that many workers do not all come back at once.
        let pause = pause * fastrand::u32(50..=100) / 100;
        match error {
            Error::Refused { retry_after: Some(asked), .. } => {
                pause.max(LONGEST_RETRY_AFTER.min(*asked))
            }
            _ => pause,
        }
    }
}
