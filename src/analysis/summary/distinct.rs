//! A number of distinct keys: exact while every key is remembered, and a HyperLogLog estimate after that.

const INDEX_BITS: u32 = 10;

#[derive(Clone, Debug, Default)]
pub struct Distinct {
    /// At least the true number, and equal to it unless `is_estimate`.
    pub added: u64,
    pub is_estimate: bool,
    /// None, or [`Distinct::REGISTERS`].
    pub registers: Vec<u8>,
}

impl Distinct {
    /// Three standard errors, as a share of the count.
    pub const ERROR: f64 = 0.1;
    pub const REGISTERS: usize = 1 << INDEX_BITS;

    /// An empty set that may be given a key more than once.
    pub fn estimate() -> Self {
        Distinct { is_estimate: true, ..Distinct::default() }
    }

    /// Adds a key that is new as far as the caller knows, by a hash that is the same in every run.
    #[inline]
    pub fn add(&mut self, hash: u64) {
        self.registers.resize(Self::REGISTERS, 0);
        let register = &mut self.registers[hash as usize % Self::REGISTERS];
        *register = (*register).max((hash | 1 << INDEX_BITS).leading_zeros() as u8 + 1);
        self.added += 1;
    }

    /// Adds another set, as if it shared no key with this one.
    pub fn add_all(&mut self, other: &Distinct) {
        self.registers.resize(self.registers.len().max(other.registers.len()), 0);
        self.registers.iter_mut().zip(&other.registers).for_each(|(ours, theirs)| *ours = (*ours).max(*theirs));
        self.added += other.added;
        self.is_estimate |= other.is_estimate;
    }

    /// Sets that were reordered alike still merge.
    pub fn reorder(&mut self, order: &[u16]) {
        self.registers = order.iter().filter_map(|&from| self.registers.get(usize::from(from)).copied()).collect();
    }

    /// Takes back a key that was added twice.
    pub fn discount(&mut self) {
        self.added = self.added.saturating_sub(1);
    }

    pub fn count(&self) -> u64 {
        if !self.is_estimate || self.registers.is_empty() {
            return self.added;
        }
        let size = self.registers.len() as f64;
        let empty = self.registers.iter().filter(|&&register| register == 0).count() as f64;
        let harmonic: f64 = self.registers.iter().map(|&register| (-f64::from(register)).exp2()).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / size) * size * size / harmonic;
        let estimate = if estimate <= 2.5 * size && empty > 0.0 { size * (size / empty).ln() } else { estimate };
        (estimate.round() as u64).min(self.added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_stay_within_their_bound() {
        for count in [10, 1000, 3000, 200_000_u64] {
            let mut distinct = Distinct::estimate();
            (0..count).chain(0..count).for_each(|key| distinct.add(xxhash_rust::xxh3::xxh3_64(&key.to_le_bytes())));
            assert!(
                distinct.count().abs_diff(count) as f64 <= Distinct::ERROR * count as f64,
                "{} for {count}",
                distinct.count()
            );
        }
    }
}
