//! Counting and diagnosis joined up: batches in, an [`Analysis`] out.

use super::detect::{Diagnosis, Incident, Incidents};
use super::outcome::Analysis;
use super::pattern::Rules;
use super::select::Selection;
use super::server_time::Meter;
use super::stats::Stats;
use crate::decode::pipeline::{self, Decodable};
use crate::decode::session::Event;
use crate::decode::{Batch, Settings};
use crate::memory::Budget;
use crate::time::Nanos;

pub struct Analyzer {
    /// Sees all traffic, whatever the filters.
    meter: Meter,
    counter: Counter,
    /// Of the latest batch that was counted, for the next that is taken.
    spare_events: Vec<Event>,
    /// The packets come from several captures, each of which may have watched its own servers for its own time.
    pub has_several_sources: bool,
}

/// Counts and diagnoses the batches whose server time is known.
struct Counter {
    selection: Selection,
    tables: Tables,
    /// Of all traffic, and of the selected servers if nothing else is selected.
    detection: Detection,
    of_servers: Option<Detection>,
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

#[derive(Default)]
struct Detection {
    diagnosis: Diagnosis,
    incidents: Incidents,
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

    pub(super) fn footprint(&self) -> usize {
        self.whole.footprint() + self.selected.as_ref().map_or(0, Stats::footprint)
    }
}

impl Detection {
    /// Counts a batch, and returns what the windows that it closes have shown.
    fn add(&mut self, batch: &Batch, stats: &mut Stats, fixed_bytes: usize) -> Vec<Incident> {
        let diagnosis = &mut self.diagnosis;
        batch.span.into_iter().for_each(|(start, _)| diagnosis.watch_from(start));
        stats.add(batch, fixed_bytes, |chunk| diagnosis.observe(chunk));
        batch.span.into_iter().for_each(|(_, end)| diagnosis.watch_until(end));
        self.collect()
    }

    fn end(&mut self) -> Vec<Incident> {
        self.diagnosis.finish();
        self.collect()
    }

    fn collect(&mut self) -> Vec<Incident> {
        let noted = self.diagnosis.take();
        self.incidents.extend(noted.iter().cloned());
        noted
    }
}

impl Counter {
    fn count(&mut self, batch: &mut Batch, mut other: Option<&mut Tables>) -> Vec<Incident> {
        let fixed_bytes = self.footprint() + other.as_deref().map_or(0, Tables::footprint);
        self.selection.narrow_time(batch);
        let noted = self.detection.add(batch, &mut self.tables.whole, fixed_bytes);
        other.iter_mut().for_each(|other| other.whole.add(batch, fixed_bytes, |_| ()));
        if let Some(selected) = &mut self.tables.selected {
            self.selection.narrow_subject(batch);
            match &mut self.of_servers {
                Some(detection) => drop(detection.add(batch, selected, fixed_bytes)),
                None => selected.add(batch, fixed_bytes, |_| ()),
            }
            other
                .and_then(|other| other.selected.as_mut())
                .into_iter()
                .for_each(|it| it.add(batch, fixed_bytes, |_| ()));
        }
        noted
    }

    /// Of all but the key tables. A report copies the incidents twice.
    fn footprint(&self) -> usize {
        self.tables.footprint() + 3 * self.detection.incidents.footprint()
    }
}

impl Default for Analyzer {
    fn default() -> Self {
        Analyzer::new(Rules::default(), Budget::default(), Selection::default())
    }
}

impl Analyzer {
    pub fn new(rules: Rules, budget: Budget, selection: Selection) -> Self {
        let counter = Counter {
            tables: Tables::new(rules, budget, &selection),
            detection: Detection::default(),
            of_servers: selection.is_of_servers_alone().then(Detection::default),
            selection,
        };
        Analyzer { meter: Meter::new(budget), counter, spare_events: Vec::new(), has_several_sources: false }
    }

    /// Takes all of a source. Decoding, metering and counting can each use a thread.
    pub(crate) fn read(&mut self, source: impl Decodable, settings: Settings, threads: usize) -> anyhow::Result<()> {
        let mut meter = |batch, done: &mut Vec<Batch>| {
            self.meter.add(batch);
            done.extend(std::iter::from_fn(|| self.meter.next_settled()));
            true
        };
        let mut count = |mut batch, done: &mut Vec<Batch>| {
            self.counter.count(&mut batch, None);
            done.push(batch);
            true
        };
        pipeline::run_stages(source, settings, threads, vec![&mut meter, &mut count])
    }

    /// Takes the batch's events. They are counted a few milliseconds later, when their server time is known.
    pub fn add(&mut self, batch: &mut Batch) {
        self.add_beside(batch, None);
    }

    /// The same into a second set of tables too.
    pub(super) fn add_beside(&mut self, batch: &mut Batch, other: Option<&mut Tables>) -> Progress {
        let events = std::mem::replace(&mut batch.events, std::mem::take(&mut self.spare_events));
        self.meter.add(Batch { events, quality: std::mem::take(&mut batch.quality), ..*batch });
        self.count_settled(other)
    }

    fn count_settled(&mut self, mut other: Option<&mut Tables>) -> Progress {
        let mut progress = Progress::default();
        while let Some(mut batch) = self.meter.next_settled() {
            progress.until = batch.span.map(|(_, end)| end).or(progress.until);
            progress.noted.extend(self.counter.count(&mut batch, other.as_deref_mut()));
            batch.events.clear();
            self.spare_events = if batch.is_oversized { Vec::new() } else { batch.events };
        }
        progress
    }

    /// Of all but the key tables.
    pub(super) fn footprint(&self) -> usize {
        self.meter.footprint() + self.counter.footprint()
    }

    /// Empty tables with the same filters, and the patterns learned so far.
    pub(super) fn fresh_tables(&self, budget: Budget) -> Tables {
        Tables::new(self.counter.tables.whole.rules().clone(), budget, &self.counter.selection)
    }

    /// With the top `keys` of each ranking, and no incidents.
    pub(super) fn summarize(&self, tables: &Tables, keys: usize) -> Analysis {
        let selected = tables.selected.as_ref().map(|stats| stats.summary(keys));
        let whole = tables.whole.summary(if selected.is_some() { 0 } else { keys });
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
        let incidents_of_servers = self.counter.of_servers.as_ref().map(|detection| detection.incidents.clone());
        Analysis {
            incidents: self.counter.detection.incidents.clone(),
            incidents_of_servers,
            ..self.summarize(&self.counter.tables, keys)
        }
    }

    /// Counts what is held and closes the last second, at the end of the capture. Returns what that has shown.
    pub(super) fn end(&mut self, other: Option<&mut Tables>) -> Vec<Incident> {
        self.meter.finish();
        let noted = self.count_settled(other).noted;
        self.counter.of_servers.iter_mut().for_each(|detection| drop(detection.end()));
        [noted, self.counter.detection.end()].concat()
    }

    pub fn finish(mut self, keys: usize) -> Analysis {
        self.end(None);
        self.snapshot(keys)
    }
}
