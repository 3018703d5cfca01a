//! Keeps packet times steady when the system's clock is set, so that rates and latencies stay right.

use crate::time::{MILLISECOND, Nanos};

/// The two clocks are read one after the other, and a busy host can pause us in between.
const LEAST_STEP: Nanos = 500 * MILLISECOND;

#[derive(Default)]
pub struct Clock {
    /// How far the system's clock is ahead of the steady one, now and before its last step.
    lead: Nanos,
    earlier_lead: Nanos,
    steady: Nanos,
}

impl Clock {
    /// Says whether the system's clock has stepped.
    pub fn compare(&mut self, system: Nanos, steady: Nanos) -> bool {
        self.steady = steady;
        let has_stepped = (system - steady - self.lead).abs() >= LEAST_STEP;
        if has_stepped {
            self.earlier_lead = self.lead;
            self.lead = system - steady;
        }
        has_stepped
    }

    /// A packet may have been stamped before the step and read after it. It is never from the future.
    pub fn steadied(&self, stamp: Nanos) -> Nanos {
        let distance =
            |time: &Nanos| if *time > self.steady + LEAST_STEP / 2 { Nanos::MAX } else { self.steady - time };
        std::cmp::min_by_key(stamp - self.lead, stamp - self.earlier_lead, distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    #[test]
    fn stamps_from_both_sides_of_a_step_keep_their_distance() {
        for step in [3600 * SECOND, -3600 * SECOND, SECOND] {
            let mut clock = Clock::default();
            let now = 9000 * SECOND;
            assert!(
                !clock.compare(now, now)
                    && clock.compare(now + 20 + step, now + 20)
                    && !clock.compare(now + 30 + step, now + 30)
            );
            assert_eq!([clock.steadied(now + 5), clock.steadied(now + 25 + step)], [now + 5, now + 25]);
        }
    }
}
