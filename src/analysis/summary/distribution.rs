//! A distribution of whole numbers: the numbers themselves while they are few, then a histogram.

use super::merge::Merge;
use hdrhistogram::Histogram;

const FEW: usize = 64;
/// Larger values are counted as this, which keeps a histogram and its sum in bounds.
pub const LARGEST: u64 = 1 << 40;

/// Percentiles within 0.4%, in about 1 KB for each doubling of the largest value.
pub type Fine = Distribution<2>;
/// Percentiles within 3.2%, in an eighth of that.
pub type Coarse = Distribution<1>;

#[derive(Clone, Debug, Default)]
pub struct Distribution<const DIGITS: u8> {
    few: Vec<u64>,
    many: Option<Box<Histogram<u64>>>,
    max: u64,
}

impl<const DIGITS: u8> Distribution<DIGITS> {
    /// From values with their counts, which may be the middles of buckets, and the true maximum.
    pub fn of(values: impl IntoIterator<Item = (u64, u64)>, max: u64) -> Self {
        let mut distribution = Self::default();
        values.into_iter().for_each(|(value, times)| distribution.record_times(value, times));
        Distribution { max: max.min(LARGEST), ..distribution }
    }

    #[inline]
    pub fn record(&mut self, value: u64) {
        self.record_times(value, 1);
    }

    #[inline]
    pub fn record_times(&mut self, value: u64, times: u64) {
        let value = value.min(LARGEST);
        self.max = self.max.max(value);
        match &mut self.many {
            Some(histogram) => histogram.record_n(value, times).expect("the histogram grows"),
            None => self.record_among_few(value, times),
        }
    }

    fn record_among_few(&mut self, value: u64, times: u64) {
        if times <= (FEW - self.few.len()) as u64 {
            return self.few.extend(std::iter::repeat_n(value, times as usize));
        }
        self.many = Some(Box::new(Histogram::new(DIGITS).expect("one or two digits")));
        std::mem::take(&mut self.few).into_iter().for_each(|earlier| self.record(earlier));
        self.record_times(value, times);
    }

    pub fn count(&self) -> u64 {
        self.many.as_ref().map_or(self.few.len() as u64, |histogram| histogram.len())
    }

    pub fn max(&self) -> u64 {
        self.max
    }

    /// Each value, or middle of a bucket, with its count, in rising order.
    pub fn values(&self) -> Vec<(u64, u64)> {
        self.recorded().into_iter().map(|(value, times)| (value.min(self.max), times)).collect()
    }

    /// The same, where the last middle may lie above the maximum.
    pub fn recorded(&self) -> Vec<(u64, u64)> {
        let Some(histogram) = &self.many else {
            let mut few = self.few.clone();
            few.sort_unstable();
            return few.chunk_by(u64::eq).map(|same| (same[0], same.len() as u64)).collect();
        };
        let middle = |value| histogram.median_equivalent(value);
        histogram.iter_recorded().map(|bucket| (middle(bucket.value_iterated_to()), bucket.count_at_value())).collect()
    }

    /// The values at these quantiles, by nearest rank; none if nothing was recorded.
    pub fn quantiles<const N: usize>(&self, quantiles: [f64; N]) -> Option<[u64; N]> {
        let count = self.count();
        let mut few = self.few.clone();
        few.sort_unstable();
        let at = |quantile: f64| match (&self.many, (quantile * count as f64).ceil() as u64) {
            (_, rank) if rank >= count => self.max,
            (Some(many), _) => {
                many.median_equivalent(many.value_at_quantile(quantile.max(f64::MIN_POSITIVE))).min(self.max)
            }
            (None, rank) => few[rank.saturating_sub(1) as usize].min(self.max),
        };
        (count > 0).then(|| quantiles.map(at))
    }
}

impl<const DIGITS: u8> Merge for Distribution<DIGITS> {
    fn absorb(&mut self, other: &Self) {
        let max = self.max.max(other.max);
        other.recorded().into_iter().for_each(|(value, times)| self.record_times(value, times));
        self.max = max;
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
