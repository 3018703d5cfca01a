//! Whether a difference is more than chance. A diff makes thousands of comparisons, so the bar is high.

use crate::analysis::detect::Severity;
use crate::analysis::summary::{Coarse, Distribution, Merge, Summary};
use serde::Serialize;

/// Standard errors. Chance passes five less than once in a million comparisons.
const SIGMAS: f64 = 5.0;
/// For the few comparisons that decide the verdict.
pub const VERDICT_SIGMAS: f64 = 3.0;
/// Real loads drift by more than counting noise.
pub const LEAST_RATE_FACTOR: f64 = 1.25;
const BLOCKS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trend {
    Rose,
    Fell,
}

fn trend(rose: bool, fell: bool) -> Option<Trend> {
    rose.then_some(Trend::Rose).or(fell.then_some(Trend::Fell))
}

/// A count that may be known only within bounds, over so many seconds.
#[derive(Clone, Copy)]
pub struct Rate {
    pub least: u64,
    pub most: u64,
    pub seconds: f64,
}

pub fn of_rates(before: Rate, after: Rate) -> Option<Trend> {
    // At one rate, the two counts would divide their sum as the two durations do.
    let exceeds = |high: Rate, low: Rate| {
        let all = (high.least + low.most) as f64;
        let part = high.seconds / (high.seconds + low.seconds);
        let excess = high.least as f64 - all * part - 0.5;
        // With one side much the shorter, a few events there are many standard errors and still chance.
        let is_unlikely = excess > SIGMAS * (all * part * (1.0 - part)).sqrt() && excess >= 2.0 * SIGMAS;
        is_unlikely && high.least as f64 / high.seconds >= LEAST_RATE_FACTOR * low.most as f64 / low.seconds
    };
    trend(exceeds(after, before), exceeds(before, after))
}

/// Each side is a part and its whole. The shares must differ by `least` as well.
pub fn of_shares(before: (u64, u64), after: (u64, u64), least: f64, sigmas: Option<f64>) -> Option<Trend> {
    let (old, new) = (before.1 as f64, after.1 as f64);
    let change = after.0 as f64 / new - before.0 as f64 / old;
    let pooled = (before.0 + after.0) as f64 / (old + new);
    let noise =
        sigmas.unwrap_or(SIGMAS) * (pooled * (1.0 - pooled) * (1.0 / old + 1.0 / new)).sqrt() + 0.5 / old + 0.5 / new;
    trend(change > noise.max(least), -change > noise.max(least))
}

/// How much a percentile must change to matter.
#[derive(Clone, Copy, Debug)]
pub struct LatencyChange {
    pub share: f64,
    pub micros: u64,
}

impl LatencyChange {
    fn is_passed(self, low: u64, high: u64) -> bool {
        high > low + self.micros && high as f64 > low as f64 * (1.0 + self.share)
    }

    /// The two percentiles must differ enough, and their confidence intervals must not meet.
    pub fn of<const DIGITS: u8>(
        self,
        quantile: f64,
        before: &Distribution<DIGITS>,
        after: &Distribution<DIGITS>,
        sigmas: Option<f64>,
    ) -> Option<Trend> {
        let interval = |values: &Distribution<DIGITS>| {
            let margin = sigmas.unwrap_or(SIGMAS) * (quantile * (1.0 - quantile) / values.count() as f64).sqrt();
            values
                .quantiles([quantile - margin, quantile, quantile + margin])
                .filter(|_| margin < quantile && values.count() as f64 * (1.0 - quantile) >= 2.0)
        };
        let (old, new) = (interval(before)?, interval(after)?);
        trend(self.is_passed(old[1], new[1]) && new[0] > old[2], self.is_passed(new[1], old[1]) && old[0] > new[2])
    }

    /// Whether a capture owes its p99 to one tenth of its time. Requests that wait together are one event, not many.
    pub fn has_hiccup(self, summary: &Summary, other_p99: u64) -> bool {
        let buckets = summary.timeline.buckets();
        let blocks: Vec<_> = buckets.chunks(buckets.len().div_ceil(BLOCKS).max(1)).collect();
        let p99_without = |skipped: usize| {
            let mut rest = Coarse::default();
            blocks
                .iter()
                .enumerate()
                .filter(|&(index, _)| index != skipped && index != skipped + 1)
                .flat_map(|(_, block)| *block)
                .for_each(|(_, moment)| rest.absorb(&moment.latency));
            rest.quantiles([0.99])
        };
        (0..blocks.len()).filter_map(p99_without).any(|[p99]| !self.is_passed(other_p99, p99))
    }
}

/// What counts as a change, and so as a regression.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub latency: LatencyChange,
    pub error_rise: f64,
    pub miss_rise: f64,
    pub least_severity: Severity,
}

#[cfg(any(test, fuzzing))]
impl Limits {
    pub const USUAL: Limits = Limits {
        latency: LatencyChange { share: 0.25, micros: 500 },
        error_rise: 0.0,
        miss_rise: 0.05,
        least_severity: Severity::Warning,
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exactly(count: u64, seconds: f64) -> Rate {
        Rate { least: count, most: count, seconds }
    }

    #[test]
    fn a_rate_must_change_by_more_than_chance_and_drift() {
        assert_eq!(of_rates(exactly(1000, 1.0), exactly(20_000, 10.0)), Some(Trend::Rose));
        assert_eq!(of_rates(exactly(1000, 1.0), exactly(1000, 2.0)), Some(Trend::Fell));
        assert_eq!(of_rates(exactly(10, 1.0), exactly(30, 1.0)), None);
        assert_eq!(of_rates(exactly(1_000_000, 1.0), exactly(1_200_000, 1.0)), None);
        assert_eq!(of_rates(exactly(0, 1000.0), exactly(5, 0.1)), None);
    }

    #[test]
    fn a_count_within_bounds_changes_only_if_all_of_them_do() {
        assert_eq!(of_rates(exactly(1000, 1.0), Rate { least: 0, most: 900, seconds: 1.0 }), None);
        assert_eq!(of_rates(exactly(1000, 1.0), Rate { least: 0, most: 100, seconds: 1.0 }), Some(Trend::Fell));
    }

    #[test]
    fn a_share_must_pass_both_noise_and_the_least_change() {
        assert_eq!(of_shares((100, 10_000), (500, 10_000), 0.02, None), Some(Trend::Rose));
        assert_eq!(of_shares((100, 10_000), (500, 10_000), 0.05, None), None);
        assert_eq!(of_shares((1, 100), (5, 100), 0.02, None), None);
        assert_eq!(of_shares((0, 0), (5, 100), 0.02, None), None);
    }

    #[test]
    fn a_percentile_needs_enough_values_and_a_step_that_matters() {
        let change = LatencyChange { share: 0.2, micros: 100 };
        let p99 = |count, old, new| {
            let [before, after] = [old, new].map(|micros| Coarse::of([(micros, count)], micros));
            change.of(0.99, &before, &after, None)
        };
        assert_eq!([p99(1000, 500, 1000), p99(1000, 1000, 500)], [Some(Trend::Rose), Some(Trend::Fell)]);
        assert_eq!([p99(100, 500, 1000), p99(1000, 50, 140), p99(1000, 5000, 5500)], [None; 3]);
    }
}
