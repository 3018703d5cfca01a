//! The two steps that a batch takes once its server time is known. They share nothing, so each can have a thread.

use super::detect::{Diagnosis, Incident, Incidents};
use super::select::Selection;
use super::stats::{Labels, Legend, Stats};
use crate::decode::Batch;

/// Counts all traffic of the selected time.
pub struct Counting {
    pub selection: Selection,
    pub whole: Stats,
}

/// Shows that traffic to the detectors, and then counts what passes the filters by subject.
pub struct Diagnosing {
    selection: Selection,
    pub selected: Option<Stats>,
    /// Of all traffic, and of the selected servers if nothing else is selected.
    pub detection: Detection,
    pub of_servers: Option<Detection>,
}

#[derive(Default)]
pub struct Detection {
    legend: Legend,
    diagnosis: Diagnosis,
    pub incidents: Incidents,
}

impl Counting {
    /// Its keys make way for `other_bytes` too.
    pub fn add(&mut self, batch: &mut Batch, other_bytes: usize) -> Labels {
        self.selection.narrow_time(batch);
        self.whole.add(batch, self.footprint() + other_bytes)
    }

    /// Of all but the key table.
    pub fn footprint(&self) -> usize {
        self.whole.footprint()
    }
}

impl Diagnosing {
    pub fn new(selection: Selection, selected: Option<Stats>) -> Self {
        let of_servers = selection.is_of_servers_alone().then(Detection::default);
        Diagnosing { selection, selected, detection: Detection::default(), of_servers }
    }

    /// Leaves the batch narrowed, and returns what the windows that it closes have shown.
    pub fn add(&mut self, batch: &mut Batch, labels: Labels, other_bytes: usize) -> Vec<Incident> {
        let fixed_bytes = self.footprint() + other_bytes;
        let noted = self.detection.add(batch, labels);
        if let Some(selected) = &mut self.selected {
            self.selection.narrow_subject(batch);
            let labels = selected.add(batch, fixed_bytes);
            if let Some(detection) = &mut self.of_servers {
                detection.add(batch, labels);
            }
        }
        noted
    }

    /// Closes the last window, and returns what that has shown.
    pub fn end(&mut self) -> Vec<Incident> {
        self.of_servers.iter_mut().for_each(|detection| drop(detection.end()));
        self.detection.end()
    }

    /// Of all but the key table. A report copies the incidents twice.
    pub fn footprint(&self) -> usize {
        self.selected.as_ref().map_or(0, Stats::footprint) + 3 * self.detection.incidents.footprint()
    }
}

impl Detection {
    fn add(&mut self, batch: &Batch, labels: Labels) -> Vec<Incident> {
        let diagnosis = &mut self.diagnosis;
        batch.span.into_iter().for_each(|(start, _)| diagnosis.watch_from(start));
        self.legend.read(batch, labels, |chunk| diagnosis.observe(chunk));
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
