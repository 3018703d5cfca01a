//! An amount in each second. In a long run the busiest seconds stay, so that the peak stays that of one second.

use super::merge::Merge;
use super::spans::Spans;
use crate::time::{Nanos, SECOND};
use std::collections::BTreeMap;

/// Nine hours.
const MANY: usize = 1 << 15;

/// By the start of the second.
#[derive(Clone, Debug, Default)]
pub struct Seconds<const KEPT: usize = MANY>(BTreeMap<Nanos, u64>);

impl<const KEPT: usize> Seconds<KEPT> {
    pub fn add(&mut self, time: Nanos, commands: u64) {
        let start = time - time.rem_euclid(SECOND);
        if self.0.len() >= KEPT + KEPT / 4 && !self.0.contains_key(&start) {
            let mut seconds: Vec<_> = std::mem::take(&mut self.0).into_iter().collect();
            seconds.sort_by_key(|&(_, commands)| std::cmp::Reverse(commands));
            self.0 = seconds.into_iter().take(KEPT).collect();
        }
        *self.0.entry(start).or_default() += commands;
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Nanos, u64)> {
        self.0.iter().map(|(&start, &commands)| (start, commands))
    }

    pub fn peak(&self) -> Option<u64> {
        self.0.values().copied().max()
    }

    /// The commands of all seconds that these times reach into.
    pub fn during(&self, times: &Spans) -> u64 {
        let seconds = times.iter().flat_map(|span| self.0.range(span.start - span.start.rem_euclid(SECOND)..span.end));
        seconds.collect::<BTreeMap<_, _>>().into_values().sum()
    }
}

impl<const KEPT: usize> Merge for Seconds<KEPT> {
    fn absorb(&mut self, other: &Self) {
        other.iter().for_each(|(start, commands)| self.add(start, commands));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_of_a_week_is_still_one_second_s() {
        let mut seconds: Seconds = Seconds::default();
        (0..7 * 86_400).for_each(|second| seconds.add(second * SECOND, if second == 5 { 1000 } else { 10 }));
        assert!(seconds.peak() == Some(1000) && seconds.iter().len() <= 2 * MANY);
    }
}
