//! How many documents to claim.

use std::time::Duration;

/// A worker holds about so much work beyond what it runs: enough to cover a claim, and little
/// enough to leave the rest to other workers.
const AHEAD: Duration = Duration::from_millis(250);

pub(super) struct Pace {
    batch: usize,
    /// The mean time of the latest calls, unless there have been none.
    cost: Option<Duration>,
    /// Grows with each claim, so that one quick document does not bring a thousand slow ones.
    window: usize,
}

impl Pace {
    pub fn new(batch: usize) -> Self {
        Self { batch, cost: None, window: 16.min(batch) }
    }

    pub fn note_call(&mut self, took: Duration) {
        self.cost = Some(self.cost.map_or(took, |mean| (mean * 15 + took) / 16));
    }

    /// `given_back` of its documents had to be released at once.
    pub fn note_claim(&mut self, fresh: usize, given_back: usize) {
        self.window = match given_back {
            0 => self.window.max(fresh * 4).min(self.batch),
            _ => 1,
        };
    }

    /// Documents have waited too long, so the stage is slower than it was.
    pub fn start_over(&mut self) {
        *self = Self::new(self.batch);
    }

    /// How many to claim now, if any.
    pub fn room(&self, lanes: usize, running: usize, waiting: usize) -> Option<usize> {
        let per_lane = self.cost.map_or(0.0, |cost| AHEAD.div_duration_f64(cost));
        let ahead = ((per_lane * lanes as f64) as usize).min(2 * self.batch);
        let room = (lanes + ahead).saturating_sub(running + waiting).min(self.window);
        (room > 0 && waiting <= ahead / 2).then_some(room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(cost: Duration) -> Pace {
        let mut pace = Pace::new(1000);
        pace.note_call(cost);
        pace.note_claim(1000, 0);
        pace
    }

    #[test]
    fn claims_follow_the_speed_of_the_stage() {
        assert_eq!(Pace::new(1000).room(4, 0, 0), Some(4));
        let quick = after(Duration::ZERO);
        assert_eq!([quick.room(2, 2, 998), quick.room(2, 2, 1500)], [Some(1000), None]);
        assert_eq!(after(Duration::from_millis(10)).room(2, 0, 0), Some(52));
        let slow = after(Duration::from_secs(5));
        assert_eq!([slow.room(4, 3, 0), slow.room(4, 4, 0)], [Some(1), None]);
    }
}
