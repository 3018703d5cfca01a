//! A table of bounded size that keeps its busiest rows, each with a hard bound on what it has missed.

use super::merge::Merge;
use super::rows_by_name::{RowsByName, index_near};
use super::usage::Usage;
use indexmap::Equivalent;
use std::hash::Hash;

/// A row that can be ranked.
pub trait Counted {
    fn count(&self) -> u64;
}

impl Counted for u64 {
    fn count(&self) -> u64 {
        *self
    }
}

impl<Latency> Counted for Usage<Latency> {
    fn count(&self) -> u64 {
        self.counts.count
    }
}

#[derive(Clone, Debug)]
pub struct Top<K: Hash + Eq, V> {
    /// Each row with the most that it can have counted before it was last added.
    rows: RowsByName<K, (V, u64)>,
    /// No name without a row has a higher count.
    floor: u64,
    capacity: usize,
}

impl<K: Hash + Eq, V> Default for Top<K, V> {
    fn default() -> Self {
        Top::new(0)
    }
}

impl<K: Hash + Eq, V> Top<K, V> {
    pub fn new(capacity: usize) -> Self {
        Top { rows: RowsByName::default(), floor: 0, capacity }
    }

    /// Each row comes with the most that it can have missed.
    pub fn of(rows: impl IntoIterator<Item = (K, (V, u64))>, floor: u64, capacity: usize) -> Self {
        Top { rows: rows.into_iter().collect(), floor, capacity }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn floor(&self) -> u64 {
        self.floor
    }

    /// The most by which a name's count can exceed its row, or zero if it has none.
    pub fn missed(&self, name: &K) -> u64 {
        self.rows.get(name).map_or(self.floor, |(_, missed)| *missed)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.rows.iter().map(|(name, (row, _))| (name, row))
    }

    pub fn get<Q: Hash + Equivalent<K> + ?Sized>(&self, name: &Q) -> Option<&V> {
        self.rows.get(name).map(|(row, _)| row)
    }

    /// A figure of a name's row: zero if it never had one, and none if some of it may have been evicted.
    pub fn known<Q: Hash + Equivalent<K> + ?Sized>(&self, name: &Q, figure: impl Fn(&V) -> u64) -> Option<u64> {
        match self.rows.get(name) {
            Some((row, missed)) => (*missed == 0).then(|| figure(row)),
            None => (self.floor == 0).then_some(0),
        }
    }

    /// Without hashing if the row is still where `place` says.
    pub fn get_near<Q: Hash + Equivalent<K> + ?Sized>(&mut self, place: &mut usize, name: &Q) -> Option<&mut V> {
        index_near(&self.rows, place, name).map(|index| &mut self.rows[index].0)
    }

    pub fn get_mut(&mut self, name: &K) -> Option<&mut V> {
        self.rows.get_mut(name).map(|(row, _)| row)
    }
}

impl<K: Hash + Ord, V: Counted + Default> Top<K, V> {
    pub fn row<Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized>(&mut self, name: &Q) -> &mut V {
        let index = self.rows.get_index_of(name).unwrap_or_else(|| self.insert(name.to_owned()));
        &mut self.rows[index].0
    }

    /// The same, without hashing if the row is still where `place` says.
    #[inline(always)]
    pub fn row_near<Q: Hash + Equivalent<K> + ToOwned<Owned = K> + ?Sized>(
        &mut self,
        place: &mut usize,
        name: &Q,
    ) -> &mut V {
        let index = index_near(&self.rows, place, name).unwrap_or_else(|| self.insert(name.to_owned()));
        &mut self.rows[index].0
    }

    #[inline(never)]
    fn insert(&mut self, name: K) -> usize {
        if self.rows.len() >= self.capacity {
            self.keep_busiest(self.capacity / 2);
        }
        self.rows.insert_full(name, (V::default(), self.floor)).0
    }

    #[cold]
    pub fn keep_busiest(&mut self, count: usize) {
        let mut most: Vec<u64> = self.rows.values().map(|(row, missed)| row.count() + missed).collect();
        let Some(cut) = most.len().checked_sub(count + 1) else { return };
        self.floor = self.floor.max(*most.select_nth_unstable(cut).1);
        self.rows.retain(|_, (row, missed)| row.count() + *missed > self.floor);
    }

    /// Each name with its row and the most it can have missed, busiest first.
    pub fn ranked(&self) -> Vec<(&K, &V, u64)> {
        let mut rows: Vec<_> = self.rows.iter().map(|(name, (row, missed))| (name, row, *missed)).collect();
        rows.sort_unstable_by(|a, b| b.1.count().cmp(&a.1.count()).then(a.0.cmp(b.0)));
        rows
    }

    /// The same table in another form. Names must differ wherever the old ones do.
    pub fn map<Name: Hash + Eq, Row>(&self, convert: impl Fn(&K, &V) -> (Name, Row)) -> Top<Name, Row> {
        let rows = self.rows.iter().map(|(name, (row, missed))| (convert(name, row), *missed));
        Top {
            rows: rows.map(|((name, row), missed)| (name, (row, missed))).collect(),
            floor: self.floor,
            capacity: self.capacity,
        }
    }

    pub fn renamed<Name: Hash + Eq>(&self, rename: impl Fn(&K) -> Name) -> Top<Name, V>
    where
        V: Clone,
    {
        self.map(|name, row| (rename(name), row.clone()))
    }
}

impl<K: Hash + Ord + Clone, V: Counted + Default + Merge> Merge for Top<K, V> {
    fn absorb(&mut self, other: &Self) {
        for (name, (_, missed)) in &mut self.rows {
            *missed += other.rows.get(name).map_or(other.floor, |(_, theirs)| *theirs);
        }
        for (name, (row, missed)) in &other.rows {
            self.rows.entry(name.clone()).or_insert_with(|| (V::default(), self.floor + missed)).0.absorb(row);
        }
        self.floor += other.floor;
        self.capacity = self.capacity.max(other.capacity);
        self.keep_busiest(self.capacity);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_hold_through_eviction_and_merging() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut exact = vec![0; 1000];
        let mut halves = [Top::<usize, u64>::new(32), Top::new(32)];
        for turn in 0..20_000 {
            let name = (random.f64().powi(6) * 1000.0) as usize;
            exact[name] += 1;
            *halves[turn % 2].row(&name) += 1;
        }
        let [mut top, half] = halves;
        top.absorb(&half);
        assert!(top.floor() > 0 && *top.ranked()[0].0 == 0);
        for (&name, &count, missed) in top.ranked() {
            assert!((count..=count + missed).contains(&exact[name]));
        }
        assert!((0..1000).all(|name| top.get(&name).is_some() || exact[name] <= top.floor()));
    }
}
