//! Stretches of time. Merging joins them, so time that two servers share counts once.

use super::merge::Merge;
use crate::time::{Nanos, SECOND, Span, seconds};

/// In order and apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spans(Vec<Span>);

impl Spans {
    pub fn add(&mut self, mut span: Span) {
        if span.start > span.end {
            return;
        }
        let touched =
            self.0.partition_point(|it| it.end < span.start)..self.0.partition_point(|it| it.start <= span.end);
        self.0[touched.clone()].iter().for_each(|&other| span.join(other));
        self.0.splice(touched, [span]);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Span> {
        self.0.iter().copied()
    }

    /// From the first start to the last end.
    pub fn hull(&self) -> Option<Span> {
        Some(Span { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    pub fn length(&self) -> Nanos {
        self.iter().map(|span| span.end - span.start).sum()
    }

    pub fn seconds(&self) -> f64 {
        seconds(self.length())
    }

    pub fn has_whole_second(&self) -> bool {
        self.iter().any(|span| span.end / SECOND > (span.start + SECOND - 1) / SECOND)
    }

    pub fn within(&self, bounds: Span) -> Spans {
        let rest = &self.0[self.0.partition_point(|it| it.end < bounds.start)..];
        let cut = |it: &Span| Span { start: it.start.max(bounds.start), end: it.end.min(bounds.end) };
        rest.iter().take_while(|it| it.start <= bounds.end).map(cut).collect()
    }

    pub fn shared_with(&self, other: &Spans) -> Spans {
        other.iter().flat_map(|span| self.within(span).0).collect()
    }

    /// Fills the gaps of up to this length.
    pub fn bridge(&mut self, longest: Nanos) {
        self.0.dedup_by(|later, earlier| {
            let is_near = later.start - earlier.end <= longest;
            earlier.end = if is_near { later.end } else { earlier.end };
            is_near
        });
    }

    /// Past `most` spans, moves the nearest neighbours together in pairs. That keeps the length and the long rests, and
    /// moves alike times alike.
    pub fn compact(&mut self, most: usize) {
        while self.0.len() > most.max(1) {
            let mut gaps: Vec<_> = self.0.windows(2).map(|pair| pair[1].start - pair[0].end).collect();
            gaps.sort_unstable();
            let median = gaps[gaps.len() / 2];
            let mut is_paired = false;
            self.0.dedup_by(|later, earlier| {
                is_paired = !is_paired && later.start - earlier.end <= median;
                if is_paired {
                    earlier.end += later.end - later.start;
                }
                is_paired
            });
        }
    }
}

impl FromIterator<Span> for Spans {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut sorted: Vec<_> = spans.into_iter().filter(|span| span.start <= span.end).collect();
        sorted.sort_unstable_by_key(|span| span.start);
        let mut all = Spans::default();
        sorted.into_iter().for_each(|span| all.add(span));
        all
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        Spans::from_iter([span])
    }
}

impl Merge for Spans {
    fn absorb(&mut self, other: &Spans) {
        other.iter().for_each(|span| self.add(span));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(pairs: &[(Nanos, Nanos)]) -> Spans {
        pairs.iter().map(|&(start, end)| Span { start, end }).collect()
    }

    #[test]
    fn joining_and_sharing_agree_with_a_bitmap() {
        let mut random = fastrand::Rng::with_seed(1);
        let bits = |spans: &Spans| spans.iter().flat_map(|it| it.start..it.end).fold(0_u64, |bits, at| bits | 1 << at);
        for _ in 0..500 {
            let mut some = || spans(&[(); 4].map(|()| random.i64(0..50)).map(|start| (start, start + start % 7)));
            let [mut ours, theirs] = [some(), some()];
            let [both, either] = [bits(&ours) & bits(&theirs), bits(&ours) | bits(&theirs)];
            assert_eq!(bits(&ours.shared_with(&theirs)), both);
            ours.absorb(&theirs);
            assert_eq!((bits(&ours), ours.length()), (either, either.count_ones().into()));
        }
    }

    #[test]
    fn bridging_fills_short_gaps_and_compacting_keeps_the_length() {
        let mut apart = spans(&[(0, 1), (3, 4), (7, 9), (20, 21), (30, 32)]);
        apart.bridge(2);
        assert_eq!(apart, spans(&[(0, 4), (7, 9), (20, 21), (30, 32)]));
        apart.compact(3);
        assert_eq!(apart, spans(&[(0, 6), (20, 23)]));
    }
}
