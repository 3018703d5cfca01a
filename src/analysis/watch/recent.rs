//! The last seconds and the last minute.

use crate::analysis::analyzer::Analysis;
use crate::analysis::summary::Merge;
use std::collections::VecDeque;

const SECONDS: usize = 5;
/// The minute is kept in blocks, because sixty slices would be large.
const BLOCK_SECONDS: f64 = 15.0;
const BLOCKS: usize = 5;

#[derive(Default)]
pub struct Recent {
    slices: VecDeque<Analysis>,
    blocks: VecDeque<Analysis>,
}

fn merged(parts: &VecDeque<Analysis>) -> Analysis {
    let mut all = parts.front().cloned().unwrap_or_default();
    parts.iter().skip(1).for_each(|part| all.absorb(part));
    all
}

impl Recent {
    pub fn add(&mut self, slice: Analysis) {
        match self.blocks.back_mut().filter(|block| block.whole.duration() < BLOCK_SECONDS) {
            Some(block) => {
                block.absorb(&slice);
                block.whole.trim();
            }
            None => self.blocks.push_back(slice.clone()),
        }
        self.slices.push_back(slice);
        self.slices.drain(..self.slices.len().saturating_sub(SECONDS));
        self.blocks.drain(..self.blocks.len().saturating_sub(BLOCKS));
    }

    pub fn seconds(&self) -> Analysis {
        merged(&self.slices)
    }

    /// The last 60 to 75 seconds.
    pub fn minute(&self) -> Analysis {
        merged(&self.blocks)
    }
}
