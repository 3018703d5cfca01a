//! An open-addressing hash index whose look-ups can be started early. That is what `hashbrown` lacks.

use crate::decode::{prefetch, reserve};

/// Each cell is 32 bits of hash and an entry's number plus one, or 0 when free.
pub struct Index {
    cells: Vec<u64>,
}

impl Default for Index {
    fn default() -> Self {
        Index::with_room_for(0)
    }
}

impl Index {
    pub fn with_room_for(entries: usize) -> Self {
        let mut cells = Vec::new();
        reserve(&mut cells, Index::cells_for(entries));
        cells.resize(Index::cells_for(entries), 0);
        Index { cells }
    }

    fn cells_for(entries: usize) -> usize {
        (entries + entries / 2).next_power_of_two().max(1024)
    }

    /// The most memory in use while the index makes room for so many entries.
    pub fn peak_bytes(&self, entries: usize) -> usize {
        let needed = Index::cells_for(entries);
        8 * (self.cells.len() + if needed > self.cells.len() { needed } else { 0 })
    }

    pub fn make_room_for(&mut self, entries: usize) {
        if Index::cells_for(entries) > self.cells.len() {
            let old = std::mem::replace(self, Index::with_room_for(entries));
            old.cells
                .into_iter()
                .filter(|&cell| cell != 0)
                .for_each(|cell| self.insert((cell >> 32) as u32, cell as u32 - 1));
        }
    }

    /// By the top bits, so that growing walks both tables in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.cells.len() as u64) >> 32) as usize
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        prefetch(&self.cells[self.home(hash)]);
    }

    /// The first entry with this hash that `is_it` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let mut at = self.home(hash);
        loop {
            let cell = self.cells[at];
            let entry = (cell as u32).checked_sub(1)?;
            if (cell >> 32) as u32 == hash && is_it(entry) {
                return Some(entry);
            }
            at = (at + 1) & (self.cells.len() - 1);
        }
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, entry: u32) {
        let mut at = self.home(hash);
        while self.cells[at] != 0 {
            at = (at + 1) & (self.cells.len() - 1);
        }
        self.cells[at] = u64::from(hash) << 32 | u64::from(entry + 1);
    }
}
