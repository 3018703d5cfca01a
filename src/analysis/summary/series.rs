//! Values over time, in buckets that widen so that their number stays bounded.

use super::merge::Merge;
use crate::time::{MILLISECOND, Nanos};

/// Each width divides the next, and buckets start at multiples of their width, so any two series merge.
const WIDTHS_MS: [i64; 13] = [1, 2, 10, 20, 100, 200, 1000, 2000, 10_000, 30_000, 60_000, 300_000, 900_000];

fn widths() -> impl Iterator<Item = Nanos> {
    let [shorter @ .., longest] = WIDTHS_MS.map(|millis| millis * MILLISECOND);
    shorter.into_iter().chain(std::iter::successors(Some(longest), |width| width.checked_mul(2)))
}

#[derive(Clone, Debug, Default)]
pub struct Series<T> {
    width: Nanos,
    most: i64,
    /// The start of each bucket that holds something, in order.
    buckets: Vec<(Nanos, T)>,
}

impl<T: Merge + Default> Series<T> {
    pub fn new(width: Nanos, most: i64) -> Self {
        Series { width, most, buckets: Vec::new() }
    }

    /// None unless the buckets are as a series would have made them.
    pub fn of(width: Nanos, most: i64, buckets: Vec<(Nanos, T)>) -> Option<Self> {
        let Some((first, last)) = buckets.first().zip(buckets.last()) else {
            return (width == 0 || widths().any(|it| it == width)).then(|| Series::new(width, most));
        };
        let is_sound = widths().any(|it| it == width)
            && buckets.iter().all(|(start, _)| start % width == 0)
            && buckets.is_sorted_by(|earlier, later| earlier.0 < later.0)
            && (last.0 - first.0) / width < most.max(2);
        is_sound.then_some(Series { width, most, buckets })
    }

    /// Widens the buckets to at least this.
    pub fn widen_to(&mut self, width: Nanos) {
        while self.width < width {
            self.widen();
        }
    }

    pub fn most(&self) -> i64 {
        self.most
    }

    pub fn width(&self) -> Nanos {
        self.width
    }

    pub fn map<Other>(&self, convert: impl Fn(&T) -> Other) -> Series<Other> {
        Series {
            width: self.width,
            most: self.most,
            buckets: self.buckets.iter().map(|(start, value)| (*start, convert(value))).collect(),
        }
    }

    pub fn buckets(&self) -> &[(Nanos, T)] {
        &self.buckets
    }

    #[inline(always)]
    pub fn at(&mut self, time: Nanos) -> &mut T {
        let holds = |start: Nanos| time.wrapping_sub(start).cast_unsigned() < self.width.cast_unsigned();
        let index = match self.buckets[..] {
            [.., (start, _)] if holds(start) => self.buckets.len() - 1,
            [.., (start, _), _] if holds(start) => self.buckets.len() - 2,
            _ => self.find(time),
        };
        &mut self.buckets[index].1
    }

    #[cold]
    fn find(&mut self, time: Nanos) -> usize {
        self.cover(time, self.most);
        let start = time - time.rem_euclid(self.width);
        self.buckets.binary_search_by_key(&start, |bucket| bucket.0).unwrap_or_else(|index| {
            self.buckets.insert(index, (start, T::default()));
            index
        })
    }

    /// Widens the buckets until `most` of them reach from the first to the last, and to `time`.
    pub fn cover(&mut self, time: Nanos, most: i64) {
        let (first, last) = (
            self.buckets.first().map_or(time, |it| it.0.min(time)),
            self.buckets.last().map_or(time, |it| it.0.max(time)),
        );
        self.width = self.width.max(1);
        while last.div_euclid(self.width) - first.div_euclid(self.width) >= most.max(2) {
            self.widen();
        }
    }

    fn widen(&mut self) {
        self.width = widths().find(|&width| width > self.width).expect("two of the widest hold all times");
        self.buckets.iter_mut().for_each(|(start, _)| *start -= start.rem_euclid(self.width));
        self.buckets.dedup_by(|later, earlier| {
            if later.0 == earlier.0 {
                earlier.1.absorb(&later.1);
            }
            later.0 == earlier.0
        });
    }
}

impl<T: Merge + Default> Merge for Series<T> {
    fn absorb(&mut self, other: &Self) {
        self.most = self.most.max(other.most);
        self.widen_to(other.width);
        other.buckets.iter().for_each(|(start, value)| self.at(*start).absorb(value));
    }
}
