//! A distribution of whole numbers: the numbers themselves while they are few, then a histogram.

use super::merge::Merge;
use hdrhistogram::Histogram;

const FEW: u64 = 64;
/// Larger values are counted as this, which keeps a histogram and its sum in bounds.
pub const LARGEST: u64 = 1 << 40;

/// Percentiles within 0.4%.
pub type Fine = Distribution<2>;
/// Percentiles within 3.2%, from an eighth of the buckets.
pub type Coarse = Distribution<1>;

/// The bits of a value that its bucket keeps. These are `hdrhistogram`'s own buckets, so nothing is rounded twice.
pub const fn kept_bits(digits: u8) -> u32 {
    if digits == 1 { 5 } else { 8 }
}

/// It lists only the buckets in use, because there is one for each of many keys.
#[derive(Clone, Debug, Default)]
pub struct Distribution<const DIGITS: u8> {
    recorded: Vec<(u64, u64)>,
    count: u64,
    max: u64,
}

impl<const DIGITS: u8> Distribution<DIGITS> {
    /// From values with their counts, which may be the middles of buckets, and the true maximum.
    pub fn of(values: impl IntoIterator<Item = (u64, u64)>, max: u64) -> Self {
        let mut recorded: Vec<_> = values.into_iter().filter(|&(_, times)| times > 0).collect();
        let count = recorded.iter().map(|(_, times)| times).sum();
        recorded.iter_mut().for_each(|(value, _)| *value = Self::kept(*value, count));
        recorded.sort();
        recorded.dedup_by(|later, earlier| {
            earlier.1 += if later.0 == earlier.0 { later.1 } else { 0 };
            later.0 == earlier.0
        });
        recorded.shrink_to_fit();
        Distribution { recorded, count, max: max.min(LARGEST) }
    }

    /// What stands for one of so many values.
    fn kept(value: u64, count: u64) -> u64 {
        let value = value.min(LARGEST);
        let shift = if count > FEW { (u64::BITS - value.leading_zeros()).saturating_sub(kept_bits(DIGITS)) } else { 0 };
        (value >> shift << shift) + (1 << shift) / 2
    }

    pub fn record(&mut self, value: u64) {
        match self.recorded.binary_search_by_key(&Self::kept(value, self.count), |row| row.0) {
            Ok(place) if self.count != FEW => {
                self.recorded[place].1 += 1;
                self.count += 1;
                self.max = self.max.max(value.min(LARGEST));
            }
            _ => self.absorb(&Self::of([(value, 1)], value)),
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn max(&self) -> u64 {
        self.max
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(self.recorded())
    }

    /// Each value, or middle of a bucket, with its count, in rising order.
    pub fn values(&self) -> Vec<(u64, u64)> {
        self.recorded.iter().map(|&(value, times)| (value.min(self.max), times)).collect()
    }

    /// The same, where the last middle may lie above the maximum.
    pub fn recorded(&self) -> &[(u64, u64)] {
        &self.recorded
    }

    /// The values at these quantiles, by nearest rank; none if nothing was recorded.
    pub fn quantiles<const N: usize>(&self, quantiles: [f64; N]) -> Option<[u64; N]> {
        let many = (self.count > FEW).then(|| self.histogram());
        let few = || self.recorded.iter().flat_map(|&(value, times)| std::iter::repeat_n(value, times as usize));
        let at = |quantile: f64| match (&many, (quantile * self.count as f64).ceil() as u64) {
            (_, rank) if rank >= self.count => self.max,
            (Some(many), _) => many.median_equivalent(many.value_at_quantile(quantile.max(f64::MIN_POSITIVE))),
            (None, rank) => few().nth(rank.saturating_sub(1) as usize).unwrap_or(self.max),
        };
        (self.count > 0).then(|| quantiles.map(|quantile| at(quantile).min(self.max)))
    }

    fn histogram(&self) -> Histogram<u64> {
        let mut histogram = Histogram::new(DIGITS).expect("one or two digits");
        // The largest first, so that it grows once.
        for &(value, times) in self.recorded.iter().rev() {
            histogram.record_n(value, times).expect("the histogram grows");
        }
        histogram
    }
}

impl<const DIGITS: u8> Merge for Distribution<DIGITS> {
    fn absorb(&mut self, other: &Self) {
        *self = Self::of(self.recorded.iter().chain(&other.recorded).copied(), self.max.max(other.max));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_keep_their_bounds_and_merge_in_any_grouping() {
        let mut random = fastrand::Rng::with_seed(7);
        for count in [1, 40, 65, 130, 5000] {
            let mut values: Vec<u64> = (0..count).map(|_| 1 << random.u32(0..20) | random.u64(0..900)).collect();
            let mut whole = Coarse::default();
            let mut halves = [Coarse::default(), Coarse::default()];
            for (index, &value) in values.iter().enumerate() {
                whole.record(value);
                halves[index % 2].record(value);
            }
            let [mut merged, half] = halves;
            merged.absorb(&half);
            assert_eq!((merged.values(), merged.max()), (whole.values(), whole.max()));
            values.sort_unstable();
            let [median, top] = whole.quantiles([0.5, 1.0]).unwrap();
            let exact = values[usize::div_ceil(count, 2) - 1];
            assert!(median.abs_diff(exact) as f64 <= 0.032 * exact as f64, "{median} for {exact}");
            assert_eq!(top, values[count - 1]);
        }
    }
}
