//! What all tables can do.

use std::collections::BTreeMap;

/// Takes in another of its kind. The order of merging does not change the result.
pub trait Merge {
    fn absorb(&mut self, other: &Self);
}

impl Merge for u64 {
    fn absorb(&mut self, other: &u64) {
        *self += other;
    }
}

impl<K: Ord + Clone, V: Merge + Default> Merge for BTreeMap<K, V> {
    fn absorb(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.entry(key.clone()).or_default().absorb(value));
    }
}
