//! Which lanes can be checked together, and how a failure among them is narrowed down.

use crate::model::base::error::Result;
use crate::model::evidence::plan::{Check, Plan};
use crate::model::evidence::test_files;

pub const CONFIG: &str = ".sluice/config.toml";

/// One lane of a batch, as far as these rules care.
#[derive(Clone, Copy)]
pub struct BatchLane<'a> {
    pub plan: &'a Plan,
    pub changed: &'a [String],
    /// Its checks are overridden, or something already stands against its landing.
    pub exceptional: bool,
    /// The existing tests and runners that it changed, which the base's versions must judge.
    pub edited_tests: &'a [String],
}

impl BatchLane<'_> {
    fn is_ordinary(&self) -> bool {
        // A git assertion about one lane's changes cannot be checked on the changes of several.
        let asserts =
            |check: &Check| check.definition.is_about_git() && !check.definition.is_about_head();
        // A changed runner could hide the failure of a test that another lane of the batch adds.
        let changes_a_runner = self
            .edited_tests
            .iter()
            .any(|path| !test_files::is_test(path) || test_files::is_runner(path));
        !self.exceptional && !changes_a_runner && !self.plan.checks.iter().any(asserts)
    }
}

/// Whether checking `batch` and `next` together shows as much as checking each lane in turn.
pub fn can_join(batch: &[BatchLane], next: BatchLane) -> bool {
    let all = || batch.iter().chain([&next]);
    let changed: Vec<_> = all()
        .flat_map(|batch_lane| batch_lane.changed)
        .cloned()
        .collect();
    let changes_the_config = batch
        .iter()
        .any(|batch_lane| batch_lane.changed.iter().any(|path| path == CONFIG));
    let can_be_batched = |batch_lane: &BatchLane| {
        batch_lane.is_ordinary() && batch_lane.plan.protected(&changed).is_empty()
    };
    // Putting a test back for one lane must not take out what another lane did to it.
    let edits_a_test_of =
        |a: &BatchLane, b: &BatchLane| a.edited_tests.iter().any(|path| b.changed.contains(path));
    let shares_a_test = batch
        .iter()
        .any(|batch_lane| edits_a_test_of(batch_lane, &next) || edits_a_test_of(&next, batch_lane));
    batch.is_empty() || (!changes_the_config && !shares_a_test && all().all(can_be_batched))
}

/// The longest prefix that was seen to pass, and what was wrong with the one after it.
pub struct Split<Pass, Fail> {
    pub good: Option<(usize, Pass)>,
    pub bad: Option<(usize, Fail)>,
}

/// Checks prefixes of a batch, which are given by their lengths.
pub trait Judge {
    type Pass;
    type Fail;

    /// How many prefixes could be checked at once just now.
    fn room(&self) -> usize;

    /// Checks these prefixes side by side, so that `judge` need not wait for any of them.
    fn run_ahead(&mut self, lengths: &[usize]) -> Result<()>;

    fn judge(&mut self, length: usize) -> Result<Result<Self::Pass, Self::Fail>>;
}

/// Up to `most` lengths between the two, evenly spread.
fn spread(good: usize, bad: usize, most: usize) -> Vec<usize> {
    let parts = (most + 1).min(bad - good);
    (1..parts)
        .map(|at| good + (bad - good) * at / parts)
        .collect()
}

/// Tries all `count` lanes, and after a failure prefixes of them.
pub fn bisect<J: Judge>(count: usize, judge: &mut J) -> Result<Split<J::Pass, J::Fail>> {
    let mut split = Split {
        good: None,
        bad: None,
    };
    let mut checked_ahead = spread(0, count, judge.room().saturating_sub(1));
    if !checked_ahead.is_empty() {
        judge.run_ahead(&[&checked_ahead[..], &[count]].concat())?;
    }
    let mut next = count;
    loop {
        match judge.judge(next)? {
            Ok(pass) => split.good = Some((next, pass)),
            Err(fail) => split.bad = Some((next, fail)),
        }
        let good = split.good.as_ref().map_or(0, |(length, _)| *length);
        let bad = match &split.bad {
            Some((bad, _)) if bad - good > 1 => *bad,
            _ => return Ok(split),
        };
        checked_ahead.retain(|length| (good + 1..bad).contains(length));
        if checked_ahead.is_empty() {
            checked_ahead = spread(good, bad, judge.room().max(1));
            if checked_ahead.len() > 1 {
                judge.run_ahead(&checked_ahead)?;
            }
        }
        next = checked_ahead[checked_ahead.len() / 2];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::evidence::plan::Globs;

    /// The prefixes that include the lane `bad` fail.
    struct Counter {
        bad: usize,
        room: usize,
        ahead: Vec<usize>,
        /// How many times the queue had to wait for checks.
        rounds: u32,
    }

    impl Judge for Counter {
        type Pass = usize;
        type Fail = usize;

        fn room(&self) -> usize {
            self.room
        }

        fn run_ahead(&mut self, lengths: &[usize]) -> Result<()> {
            assert!(lengths.len() <= self.room);
            assert!(lengths.iter().all(|length| !self.ahead.contains(length)));
            self.ahead.extend(lengths);
            self.rounds += 1;
            Ok(())
        }

        fn judge(&mut self, length: usize) -> Result<Result<usize, usize>> {
            self.rounds += u32::from(!self.ahead.contains(&length));
            Ok(if length < self.bad {
                Ok(length)
            } else {
                Err(length)
            })
        }
    }

    #[test]
    fn the_first_bad_lane_is_found_in_logarithmically_many_rounds_and_in_one_with_room() {
        for count in 1..=33_usize {
            for (bad, room) in (1..=count + 1).flat_map(|bad| [0, 1, 3, 33].map(|room| (bad, room)))
            {
                let mut counter = Counter {
                    bad,
                    room,
                    ahead: Vec::new(),
                    rounds: 0,
                };
                let split = bisect(count, &mut counter).unwrap();
                assert_eq!(split.good, (bad > 1).then_some((bad - 1, bad - 1)));
                assert_eq!(split.bad, (bad <= count).then_some((bad, bad)));
                let halvings = count.next_power_of_two().ilog2();
                let most = match room {
                    _ if bad > count || room >= count => 1,
                    3 => 1 + halvings.div_ceil(2),
                    _ => 1 + halvings,
                };
                assert!(counter.rounds <= most, "{count} {bad} {room}");
            }
        }
    }

    #[test]
    fn lanes_whose_rules_touch_each_other_are_checked_apart() {
        let open = Plan::default();
        let guarded = Plan {
            protect: Globs(vec!["gold".into()]),
            ..Plan::default()
        };
        let [code, gold, config] = ["code", "gold/1", CONFIG].map(|path| [path.to_owned()]);
        let lane = |plan, changed| BatchLane {
            plan,
            changed,
            exceptional: false,
            edited_tests: &[],
        };
        assert!(can_join(&[lane(&guarded, &code)], lane(&open, &config)));
        assert!(!can_join(&[lane(&guarded, &code)], lane(&open, &gold)));
        assert!(!can_join(&[lane(&open, &config)], lane(&open, &code)));
        assert!(!can_join(
            &[lane(&open, &code)],
            BatchLane {
                exceptional: true,
                ..lane(&open, &gold)
            }
        ));
        assert!(can_join(&[], lane(&guarded, &gold)));

        let [test, runner] = ["tests/a.py", "Makefile"].map(|path| [path.to_owned()]);
        let editing = |paths| BatchLane {
            edited_tests: paths,
            ..lane(&open, paths)
        };
        assert!(can_join(&[lane(&open, &code)], editing(&test)));
        assert!(!can_join(&[lane(&open, &test)], editing(&test)));
        assert!(!can_join(&[lane(&open, &code)], editing(&runner)));
    }
}
