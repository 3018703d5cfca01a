//! The seconds that were last watched count again for those that are not, so that counters keep their pace.

use crate::analysis::summary::Summary;
use std::collections::VecDeque;

const SLICES: usize = 3;
/// In seconds. A second that was watched has been counted by then, even the first.
const LAG: f64 = 3.0;

#[derive(Default)]
pub struct StandIns {
    /// The next to stand in is the first.
    slices: VecDeque<Summary>,
    counted_seconds: f64,
}

impl StandIns {
    pub fn add(&mut self, slice: &Summary) {
        self.counted_seconds += slice.duration();
        if slice.duration() > 0.5 {
            self.slices.drain(..self.slices.len().saturating_sub(SLICES - 1));
            self.slices.push_back(slice.clone());
        }
    }

    pub fn next_due(&mut self, elapsed_seconds: f64) -> Option<&Summary> {
        self.slices.front().filter(|_| elapsed_seconds - self.counted_seconds > LAG)?;
        self.slices.rotate_left(1);
        self.slices.back().inspect(|slice| self.counted_seconds += slice.duration())
    }
}
