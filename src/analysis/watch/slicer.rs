//! Cuts an analysis into seconds.

use crate::analysis::analyzer::{Analysis, Analyzer};
use crate::analysis::stats::Stats;
use crate::analysis::summary::{LEAST_KEYS, Merge};
use crate::decode::Batch;
use crate::memory::Budget;
use crate::time::{Nanos, SECOND};
use std::sync::mpsc::{SyncSender, TrySendError};

/// What happened since the slice before.
pub struct Slice {
    pub analysis: Analysis,
    /// Everything since the start, if that was asked for.
    pub totals: Option<Analysis>,
}

/// Feeds an [`Analyzer`], and sends a [`Slice`] each second. It never waits for the receiver.
pub struct Slicer {
    pub analyzer: Analyzer,
    budget: Budget,
    current: Stats,
    end: Nanos,
    /// What a slow receiver has not taken yet.
    unsent: Option<Analysis>,
    slices: SyncSender<Slice>,
}

impl Slicer {
    pub fn new(analyzer: Analyzer, budget: Budget, slices: SyncSender<Slice>) -> Self {
        Slicer {
            current: Stats::new(analyzer.rules().clone(), budget, None),
            analyzer,
            budget,
            end: 0,
            unsent: None,
            slices,
        }
    }

    /// `totals` is asked, at the end of a slice, how many keys the totals should have, if any are wanted.
    pub fn add(&mut self, batch: &mut Batch, totals: impl FnOnce() -> Option<usize>) {
        self.analyzer.add(batch);
        self.current.add(batch, |_| ());
        let Some((_, now)) = batch.span.filter(|&(_, now)| now >= self.end) else { return };
        if std::mem::replace(&mut self.end, now - now.rem_euclid(SECOND) + SECOND) > 0 {
            let analysis = self.cut();
            let slice = Slice { analysis, totals: totals().map(|keys| self.analyzer.snapshot(keys)) };
            if let Err(TrySendError::Full(slice)) = self.slices.try_send(slice) {
                self.unsent = Some(slice.analysis);
            }
        }
    }

    /// The last slice, and everything since the start.
    pub fn finish(mut self, keys: usize) -> (Analysis, Analysis) {
        self.analyzer.end();
        (self.cut(), self.analyzer.snapshot(keys))
    }

    fn cut(&mut self) -> Analysis {
        let mut next = Stats::new(self.analyzer.rules().clone(), self.budget, None);
        let whole = self.current.summary(LEAST_KEYS);
        // Slices touch, so that no time is lost between them.
        next.add(&Batch { span: whole.span().map(|(_, end)| (end, end)), ..Batch::default() }, |_| ());
        self.current = next;
        let mut slice = Analysis { whole, incidents: self.analyzer.take_new_incidents(), ..Analysis::default() };
        if let Some(earlier) = self.unsent.take() {
            slice.absorb(&earlier);
            slice.whole.trim();
        }
        slice
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::testing::{feed, fixture_frames};

    #[test]
    fn a_receiver_that_takes_nothing_holds_up_nothing_and_loses_nothing() {
        let (sender, slices) = std::sync::mpsc::sync_channel(1);
        let mut slicer = Slicer::new(Analyzer::default(), Default::default(), sender);
        feed(&fixture_frames("incident"), |batch| slicer.add(batch, || None));
        let (last, totals) = slicer.finish(0);
        let counts: Vec<_> = slices
            .into_iter()
            .map(|slice| slice.analysis)
            .chain([last])
            .map(|it| it.whole.totals().counts.count)
            .collect();
        assert_eq!((counts.len(), counts.iter().sum()), (2, totals.whole.totals().counts.count));
    }
}
