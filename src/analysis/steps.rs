//! The two steps that a batch takes once its server time is known. They share nothing, so each can have a thread.

use super::detect::{Diagnosis, Incident, Incidents};
use super::select::Selection;
use super::stats::{Observer, Stats};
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
    diagnosis: Diagnosis,
    pub incidents: Incidents,
}

impl Counting {
    /// Its keys make way for `other_bytes` too. The batch has been narrowed to the selected time.
    pub fn add(&mut self, batch: &Batch, other_bytes: usize, observe: Observer) {
        self.whole.add(batch, self.footprint() + other_bytes, observe);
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

    /// `show` gives the batch's chunks. Leaves it narrowed, and returns what the windows that it closes have shown.
    pub fn add(&mut self, batch: &mut Batch, other_bytes: usize, show: impl FnOnce(&Batch, Observer)) -> Vec<Incident> {
        let fixed_bytes = self.footprint() + other_bytes;
        let noted = self.detection.add(batch, show);
        if let Some(selected) = &mut self.selected {
            self.selection.narrow_subject(batch);
            match &mut self.of_servers {
                Some(it) => drop(it.add(batch, |batch, observe| selected.add(batch, fixed_bytes, observe))),
                None => selected.add(batch, fixed_bytes, &mut |_| ()),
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
    fn add(&mut self, batch: &Batch, show: impl FnOnce(&Batch, Observer)) -> Vec<Incident> {
        let diagnosis = &mut self.diagnosis;
        batch.span.into_iter().for_each(|(start, _)| diagnosis.watch_from(start));
        show(batch, &mut |chunk| diagnosis.observe(chunk));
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
