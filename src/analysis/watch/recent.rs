//! The last seconds and the last minute.

use crate::analysis::Analysis;
use crate::analysis::summary::Merge;
use crate::memory::Budget;
use std::collections::VecDeque;

const SECONDS: usize = 5;
/// The minute is kept in blocks, because sixty slices would be large.
const BLOCK_SECONDS: f64 = 15.0;
const MINUTE: f64 = 60.0;
/// Saving ends a block early, and a clock that stands still would end none.
const MOST_BLOCKS: usize = 8;

pub struct Recent {
    /// For each slice, block and merge.
    bytes: usize,
    slices: VecDeque<Analysis>,
    blocks: VecDeque<Analysis>,
    /// So many of the first blocks have been saved.
    saved: usize,
}

impl Recent {
    pub fn new(budget: Budget) -> Self {
        Recent { bytes: budget.recent(), slices: VecDeque::new(), blocks: VecDeque::new(), saved: 0 }
    }

    pub fn add(&mut self, mut slice: Analysis) {
        slice.keep_within(self.bytes);
        match self.blocks.range_mut(self.saved..).next_back().filter(|block| block.whole.duration() < BLOCK_SECONDS) {
            Some(block) => {
                block.absorb(&slice);
                block.keep_within(self.bytes);
            }
            None => self.blocks.push_back(slice.clone()),
        }
        self.slices.push_back(slice);
        self.slices.drain(..self.slices.len().saturating_sub(SECONDS));
        while self.blocks.len() > MOST_BLOCKS
            || self.blocks.iter().skip(1).map(|it| it.whole.duration()).sum::<f64>() >= MINUTE
        {
            self.blocks.pop_front();
            self.saved = self.saved.saturating_sub(1);
        }
    }

    pub fn seconds(&self) -> Analysis {
        self.merged(self.slices.iter()).unwrap_or_default()
    }

    /// The last 60 to 75 seconds.
    pub fn minute(&self) -> Analysis {
        self.merged(self.blocks.iter()).unwrap_or_default()
    }

    /// The same in two: the blocks that have been saved before, and the rest, which now counts as saved too.
    pub fn minute_to_save(&mut self) -> (Vec<Analysis>, Analysis) {
        let saved = std::mem::replace(&mut self.saved, self.blocks.len());
        (self.blocks.range(..saved).cloned().collect(), self.merged(self.blocks.range(saved..)).unwrap_or_default())
    }

    fn merged<'a>(&self, mut parts: impl Iterator<Item = &'a Analysis>) -> Option<Analysis> {
        let mut all = parts.next()?.clone();
        parts.for_each(|part| all.absorb(part));
        all.keep_within(2 * self.bytes);
        Some(all)
    }
}
