//! Who or what used a key how often: a short list, because there is one for each of many keys.

use super::merge::Merge;
use std::sync::Arc;

/// Up to `MOST` names with their counts. Past that, the busiest stay.
#[derive(Clone, Debug, Default)]
pub struct Shares<const MOST: usize> {
    /// In order of name.
    rows: Vec<(Arc<str>, u64)>,
    /// The most by which a listed count can be short.
    pub missed: u64,
    /// No name that is not listed counts more.
    pub unlisted: u64,
}

impl<const MOST: usize> Shares<MOST> {
    /// A name that comes twice adds up.
    pub fn new(rows: impl IntoIterator<Item = (Arc<str>, u64)>, missed: u64, mut unlisted: u64) -> Self {
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort();
        rows.dedup_by(|later, earlier| {
            earlier.1 += if later.0 == earlier.0 { later.1 } else { 0 };
            later.0 == earlier.0
        });
        if rows.len() > MOST {
            rows.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            unlisted = unlisted.max(rows[MOST].1 + missed);
            rows.truncate(MOST);
            rows.sort();
        }
        rows.shrink_to_fit();
        Shares { rows, missed, unlisted }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, u64)> + Clone {
        self.rows.iter().map(|(name, count)| (&**name, *count))
    }

    pub fn renamed(&self, mut rename: impl FnMut(&str) -> Arc<str>) -> Self {
        Shares::new(self.iter().map(|(name, count)| (rename(name), count)), self.missed, self.unlisted)
    }
}

impl<const MOST: usize> Merge for Shares<MOST> {
    fn absorb(&mut self, other: &Self) {
        let missed = self.missed.max(self.unlisted) + other.missed.max(other.unlisted);
        *self = Shares::new(self.rows.iter().chain(&other.rows).cloned(), missed, self.unlisted + other.unlisted);
    }
}

/// Names that many lists share, each held once.
#[derive(Default)]
pub struct SharedNames(hashbrown::HashSet<Arc<str>>);

impl SharedNames {
    pub fn get(&mut self, name: &str) -> Arc<str> {
        self.0.get_or_insert_with(name, |name| name.into()).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_hold_through_merging() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut exact = [0; 12];
        let mut all = Shares::<4>::default();
        for _ in 0..20 {
            let counts: [u64; 12] = std::array::from_fn(|name| random.u64(..10 + 5 * name as u64));
            exact.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            all.absorb(&Shares::new((0..12).map(|name| (name.to_string().into(), counts[name])), 0, 0));
        }
        for (name, exact) in exact.into_iter().enumerate() {
            let listed = all.iter().find(|row| row.0 == name.to_string());
            assert!(listed.map_or(0..=all.unlisted, |(_, count)| count..=count + all.missed).contains(&exact));
        }
        assert_eq!(all.iter().len(), 4);
    }
}
