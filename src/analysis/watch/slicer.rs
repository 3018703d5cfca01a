//! Cuts an analysis into seconds.

use crate::analysis::Analysis;
use crate::analysis::analyzer::{Analyzer, Tables};
use crate::analysis::detect::Incidents;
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
    analyzer: Analyzer,
    budget: Budget,
    current: Tables,
    noted: Incidents,
    end: Nanos,
    /// What a slow receiver has not taken yet.
    unsent: Option<Analysis>,
    slices: SyncSender<Slice>,
}

impl Slicer {
    pub fn new(analyzer: Analyzer, budget: Budget, slices: SyncSender<Slice>) -> Self {
        let current = analyzer.fresh_tables(budget);
        Slicer { analyzer, budget, current, noted: Incidents::default(), end: 0, unsent: None, slices }
    }

    /// `totals` is asked, at the end of a slice, how many keys the totals should have, if any are wanted.
    pub fn add(&mut self, batch: &mut Batch, totals: impl FnOnce() -> Option<usize>) {
        let progress = self.analyzer.add_beside(batch, Some(&mut self.current));
        self.noted.extend(progress.noted);
        // Live, there are two sets of tables and less to share, so full ones take from the connections.
        batch.bytes_wanted = self.analyzer.footprint();
        let Some(now) = progress.until.filter(|&now| now >= self.end) else { return };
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
        self.noted.extend(self.analyzer.end(Some(&mut self.current)));
        (self.cut(), self.analyzer.snapshot(keys))
    }

    fn cut(&mut self) -> Analysis {
        let tables = std::mem::replace(&mut self.current, self.analyzer.fresh_tables(self.budget));
        let mut slice =
            Analysis { incidents: std::mem::take(&mut self.noted), ..self.analyzer.summarize(&tables, LEAST_KEYS) };
        if let Some(earlier) = self.unsent.take() {
            slice.absorb(&earlier);
        }
        slice.keep_within(2 * self.budget.recent());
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
