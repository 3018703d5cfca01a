//! The first keys of one ranking, out of millions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The weight, a second one and the name, which break ties, and the key's number. The best is the least.
type Rank<'a> = (Reverse<[u64; 2]>, &'a [u8], u32);

pub struct Leaders<'a> {
    heap: BinaryHeap<Rank<'a>>,
    count: usize,
    /// No lighter key can lead.
    least: u64,
}

impl<'a> Leaders<'a> {
    pub fn new(count: usize, least: u64) -> Self {
        Leaders { heap: BinaryHeap::new(), count, least }
    }

    #[inline(always)]
    pub fn offer(&mut self, weight: u64, ties: impl FnOnce() -> (u64, &'a [u8]), number: u32) {
        if weight >= self.least {
            let (second, name) = ties();
            self.admit((Reverse([weight, second]), name, number));
        }
    }

    fn admit(&mut self, rank: Rank<'a>) {
        if self.heap.len() < self.count {
            self.heap.push(rank);
        } else if let Some(mut last) = self.heap.peek_mut() {
            self.least = last.0.0[0];
            if rank < *last {
                *last = rank;
            }
        }
    }

    pub fn numbers(self) -> impl Iterator<Item = u32> + use<'a> {
        self.heap.into_iter().map(|(.., number)| number)
    }
}
