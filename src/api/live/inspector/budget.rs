//! The time that may go to reading the lanes that nobody is looking at.

use std::time::{Duration, Instant};

/// In the long run they get one part in this many.
const SHARE: u32 = 80;
/// After a quiet time they may use this much at once, so a project with little going on is never
/// made to wait.
const MAX_BURST: Duration = Duration::from_millis(150);

pub struct Budget {
    /// When all that has been used will have been earned.
    earned_by: Instant,
}

impl Budget {
    pub fn new(now: Instant) -> Self {
        Self { earned_by: now }
    }

    pub fn spend(&mut self, cost: Duration, now: Instant) {
        self.earned_by = self.earned_by.max(now) + cost * SHARE;
    }

    /// The earliest time for the next reading.
    pub fn available_at(&self, now: Instant) -> Instant {
        now + self
            .earned_by
            .saturating_duration_since(now)
            .saturating_sub(MAX_BURST * SHARE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_allows_a_burst_and_then_only_its_share() {
        let start = Instant::now();
        let cost = Duration::from_millis(10);
        let mut budget = Budget::new(start);
        let mut now = start;
        let mut readings = 0;
        while now < start + Duration::from_secs(100) {
            assert_eq!(
                budget.available_at(now) == now,
                readings <= 15,
                "{readings}"
            );
            now = budget.available_at(now) + cost;
            budget.spend(cost, now);
            readings += 1;
        }
        assert!((125..=145).contains(&readings), "{readings}");
    }
}
