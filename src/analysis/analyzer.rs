//! Metering, counting and diagnosis joined up: batches in, an [`Analysis`] out.

use super::detect::Incident;
use super::outcome::Analysis;
use super::pattern::Rules;
use super::select::Selection;
use super::server_time::Meter;
use super::stats::{Observer, Stats};
use super::steps::{Counting, Diagnosing};
use crate::decode::pipeline::Decodable;
use crate::decode::{Batch, Settings};
use crate::memory::Budget;
use crate::time::Nanos;

pub struct Analyzer {
    /// Sees all traffic, whatever the filters.
    meter: Meter,
    counting: Counting,
    diagnosing: Diagnosing,
    /// The packets come from several captures, each of which may have watched its own servers for its own time.
    pub has_several_sources: bool,
}

/// Of all traffic, and of what passes the filters by subject.
pub(super) struct Tables {
    whole: Stats,
    selected: Option<Stats>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// How far the counting has come, if it has moved.
    pub until: Option<Nanos>,
    pub noted: Vec<Incident>,
}

impl Tables {
    fn new(rules: Rules, budget: Budget, selection: &Selection) -> Self {
        let label = selection.description.clone();
        if !selection.has_subject() {
            return Tables { whole: Stats::new(rules, budget, label), selected: None };
        }
        let [for_whole, for_selected] = budget.for_filtering();
        Tables {
            whole: Stats::new(rules.clone(), for_whole, None),
            selected: Some(Stats::new(rules, for_selected, label)),
        }
    }

    fn footprint(&self) -> usize {
        self.whole.footprint() + self.selected.as_ref().map_or(0, Stats::footprint)
    }
}

impl Default for Analyzer {
    fn default() -> Self {
        Analyzer::new(Rules::default(), Budget::default(), Selection::default())
    }
}

impl Analyzer {
    pub fn new(rules: Rules, budget: Budget, selection: Selection) -> Self {
        let Tables { whole, selected } = Tables::new(rules, budget, &selection);
        Analyzer {
            meter: Meter::new(budget),
            diagnosing: Diagnosing::new(selection.clone(), selected),
            counting: Counting { selection, whole },
            has_several_sources: false,
        }
    }

    /// Takes all of a source. Decoding, metering, counting and diagnosis can each use a thread.
    pub(crate) fn read(&mut self, source: impl Decodable, settings: Settings, threads: usize) -> anyhow::Result<()> {
        super::threads::read(source, settings, threads, (&mut self.meter, &mut self.counting, &mut self.diagnosing))
    }

    /// Takes the batch's events. They are counted a few milliseconds later, when their server time is known.
    pub fn add(&mut self, batch: &mut Batch) {
        self.add_beside(batch, None);
    }

    /// The same into a second set of tables too.
    pub(super) fn add_beside(&mut self, batch: &mut Batch, other: Option<&mut Tables>) -> Progress {
        let events = std::mem::take(&mut batch.events);
        self.meter.add(Batch { events, quality: std::mem::take(&mut batch.quality), ..*batch });
        self.count_settled(other, batch)
    }

    /// Leaves the memory of their events in `spare`.
    fn count_settled(&mut self, mut other: Option<&mut Tables>, spare: &mut Batch) -> Progress {
        let mut progress = Progress::default();
        while let Some(mut batch) = self.meter.next_settled() {
            progress.until = batch.span.map(|(_, end)| end).or(progress.until);
            progress.noted.extend(self.count(&mut batch, other.as_deref_mut()));
            batch.events.clear();
            spare.events = if batch.is_oversized { Vec::new() } else { batch.events };
        }
        progress
    }

    fn count(&mut self, batch: &mut Batch, mut other: Option<&mut Tables>) -> Vec<Incident> {
        let of_other = other.as_deref().map_or(0, Tables::footprint);
        let [of_counting, of_diagnosing] = [self.counting.footprint(), self.diagnosing.footprint()];
        let of_all = of_counting + of_diagnosing + of_other;
        self.counting.selection.narrow_time(batch);
        other.iter_mut().for_each(|other| other.whole.add(batch, of_all, &mut |_| ()));
        let count = |batch: &Batch, observe: Observer| self.counting.add(batch, of_all - of_counting, observe);
        let noted = self.diagnosing.add(batch, of_all - of_diagnosing, count);
        other.and_then(|other| other.selected.as_mut()).into_iter().for_each(|it| it.add(batch, of_all, &mut |_| ()));
        noted
    }

    /// Of all but the key tables.
    pub(super) fn footprint(&self) -> usize {
        self.meter.footprint() + self.counting.footprint() + self.diagnosing.footprint()
    }

    /// Empty tables with the same filters, and the patterns learned so far.
    pub(super) fn fresh_tables(&self, budget: Budget) -> Tables {
        Tables::new(self.counting.whole.rules().clone(), budget, &self.counting.selection)
    }

    /// With the top `keys` of each ranking, and no incidents.
    pub(super) fn summarize(&self, tables: &Tables, keys: usize) -> Analysis {
        self.analysis_of(&tables.whole, tables.selected.as_ref(), keys)
    }

    fn analysis_of(&self, whole: &Stats, selected: Option<&Stats>, keys: usize) -> Analysis {
        let selected = selected.map(|stats| stats.summary(keys));
        let whole = whole.summary(if selected.is_some() { 0 } else { keys });
        let mut analysis = Analysis { whole, selected, ..Analysis::default() };
        // One capture would have seen a server's traffic at any time, and so would all captures of one server.
        let saw_all_along = !self.has_several_sources || analysis.whole.servers.len() == 1;
        for summary in analysis.summaries().filter(|_| saw_all_along) {
            summary.servers.values_mut().for_each(|server| server.watched = summary.spans.clone());
        }
        analysis
    }

    /// The analysis so far, with the top `keys` of each ranking.
    pub fn snapshot(&self, keys: usize) -> Analysis {
        let Diagnosing { selected, detection, of_servers, .. } = &self.diagnosing;
        Analysis {
            incidents: detection.incidents.clone(),
            incidents_of_servers: of_servers.as_ref().map(|detection| detection.incidents.clone()),
            ..self.analysis_of(&self.counting.whole, selected.as_ref(), keys)
        }
    }

    /// Counts what is held and closes the last second, at the end of the capture. Returns what that has shown.
    pub(super) fn end(&mut self, other: Option<&mut Tables>) -> Vec<Incident> {
        self.meter.finish();
        let noted = self.count_settled(other, &mut Batch::default()).noted;
        [noted, self.diagnosing.end()].concat()
    }

    pub fn finish(mut self, keys: usize) -> Analysis {
        self.end(None);
        self.snapshot(keys)
    }
}
