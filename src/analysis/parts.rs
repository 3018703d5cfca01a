//! Analyses that become one, and what forbids that.

use super::coverage::{Coverage, Extent};
use super::detect::Incidents;
use super::label::{self, Label};
use super::outcome::Analysis;
use super::summary::Merge;
use crate::capture::Quality;
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, BTreeSet};

/// An analysis, with the name that a refusal calls it by.
pub struct Part {
    pub name: String,
    pub analysis: Analysis,
    /// The servers of the captures that `--server` cut its own from.
    servers_seen: BTreeSet<String>,
}

/// Merges parts as they are read, so that any number of them fit.
pub struct Merger {
    bytes: usize,
    coverage: Coverage,
    /// One for each way of redaction, because those can be joined only once all are redacted alike.
    groups: Vec<Part>,
    has_several: bool,
}

impl Merger {
    pub fn new(bytes: usize) -> Self {
        Merger { bytes, coverage: Coverage::default(), groups: Vec::new(), has_several: false }
    }

    /// Whether the parts so far have counted all of it.
    pub fn holds(&self, extent: &Extent) -> bool {
        self.coverage.holds(extent)
    }

    /// Refuses a part that is unlike the earlier ones, or overlaps one.
    pub fn add(&mut self, mut part: Part) -> Result<()> {
        let extent = Extent::new(&part.name, &part.analysis);
        // A part that stays alone needs no host in its servers' names.
        if let Some(first) = self.groups.first_mut() {
            if !std::mem::replace(&mut self.has_several, true) {
                first.analysis.place_servers();
            }
            part.analysis.place_servers();
        }
        self.join(part)?;
        self.coverage.claim(extent)
    }

    fn join(&mut self, part: Part) -> Result<()> {
        // Not redacted, redacted by release 0.1.0, and redacted.
        const MOST_GROUPS: usize = 3;
        let groups = self.groups.len();
        match self.groups.iter_mut().find(|group| group.check_redacted_alike(&part).is_ok()) {
            Some(group) => {
                group.join(part)?;
                group.analysis.keep_within(self.bytes / groups);
            }
            None if groups < MOST_GROUPS => self.groups.push(part),
            None => self.groups[0].check_redacted_alike(&part)?,
        }
        Ok(())
    }

    pub fn into_parts(self) -> Vec<Part> {
        self.groups
    }
}

/// Joins what a [`Merger`] has left, once that has been redacted.
pub fn merge(parts: Vec<Part>) -> Result<Analysis> {
    let mut parts = parts.into_iter();
    let Some(mut all) = parts.next() else { return Ok(Analysis::default()) };
    parts.try_for_each(|part| all.join(part))?;
    let Part { mut analysis, servers_seen, .. } = all;
    if !servers_seen.is_empty() && servers_seen.iter().all(|server| analysis.whole.servers.contains_key(server)) {
        let label = label_of(&analysis).without(&label::SERVER);
        relabel(&mut analysis, &label);
    }
    analysis.unplace_servers();
    Ok(analysis)
}

impl Part {
    pub fn new(name: &str, analysis: Analysis) -> Self {
        Part { name: name.into(), analysis, servers_seen: BTreeSet::new() }
    }

    /// Refuses analyses that do not describe traffic in the same terms.
    pub fn check_alike(&self, other: &Part) -> Result<()> {
        self.check_redacted_alike(other)?;
        let subject =
            |analysis: &Analysis| analysis.selected.as_ref().map(|_| label_of(analysis).without(&label::TIME).sorted());
        ensure!(
            subject(&self.analysis) == subject(&other.analysis),
            "{} and {} were made with different filters",
            self.name,
            other.name
        );
        Ok(())
    }

    fn check_redacted_alike(&self, other: &Part) -> Result<()> {
        let [ours, theirs] = [&self.analysis, &other.analysis];
        ensure!(
            ours.redacted_with == theirs.redacted_with,
            "{} and {} were not redacted alike; use --redact with one secret for both",
            self.name,
            other.name
        );
        ensure!(
            ours.is_half_redacted() == theirs.is_half_redacted(),
            "{} was redacted by resptap 0.1.0, so its names cannot be matched with newer ones; add --redact with its secret",
            if ours.is_half_redacted() { &self.name } else { &other.name }
        );
        Ok(())
    }

    fn join(&mut self, mut other: Part) -> Result<()> {
        if self.check_alike(&other).is_err() {
            self.narrow_to_servers();
            other.narrow_to_servers();
        }
        self.check_alike(&other)?;
        let ours = &mut self.analysis;
        let theirs = &other.analysis;
        let are_sampled_alike = ours.whole.quality.sample == theirs.whole.quality.sample;
        ensure!(are_sampled_alike, "{} and {} were made with different --sample", self.name, other.name);

        // From here on, the spans say what time it covers.
        let label = label_of(ours).with(label_of(theirs)).without(&label::TIME);
        let has_all_sizes = ours.shown().sizes.is_some() && theirs.shown().sizes.is_some();
        let readings = joined_readings(ours, theirs);
        ours.absorb(theirs);
        relabel(ours, &label);
        ours.whole.sizes.take_if(|_| !has_all_sizes);
        set_readings(ours, readings);
        if ours.ends_with_packets {
            ours.incidents_of_servers.iter_mut().chain([&mut ours.incidents]).for_each(Incidents::bridge);
        }
        self.servers_seen.append(&mut other.servers_seen);
        Ok(())
    }

    /// Makes what `--server` selected the whole, as if only those servers had been captured.
    fn narrow_to_servers(&mut self) {
        let analysis = &mut self.analysis;
        if let Some(incidents) = analysis.incidents_of_servers.take()
            && let Some(selected) = analysis.selected.take()
        {
            analysis.incidents = incidents;
            self.servers_seen.extend(std::mem::replace(&mut analysis.whole, selected).servers.into_keys());
        }
    }
}

fn label_of(analysis: &Analysis) -> Label {
    Label::parse(analysis.shown().selection.as_deref())
}

fn relabel(analysis: &mut Analysis, label: &Label) {
    let shown = analysis.selected.as_mut().unwrap_or(&mut analysis.whole);
    shown.selection = label.text();
    shown.sizes.take_if(|_| shown.selection.is_none());
}

/// The reading of all that was cut from no capture.
const UNCUT: &str = "";

fn joined_readings(ours: &mut Analysis, theirs: &Analysis) -> BTreeMap<String, Quality> {
    let or_uncut = |readings: BTreeMap<_, _>, quality: &Quality| {
        if readings.is_empty() { [(UNCUT.to_owned(), quality.clone())].into() } else { readings }
    };
    let mut readings = or_uncut(std::mem::take(&mut ours.readings), &ours.whole.quality);
    for (name, quality) in or_uncut(theirs.readings.clone(), &theirs.whole.quality) {
        if name == UNCUT || !readings.contains_key(&name) {
            readings.entry(name).or_default().absorb(&quality);
        }
    }
    readings
}

fn set_readings(analysis: &mut Analysis, readings: BTreeMap<String, Quality>) {
    let mut quality = Quality::default();
    readings.values().for_each(|reading| quality.absorb(reading));
    analysis.summaries().for_each(|summary| summary.quality = quality.clone());
    analysis.readings = readings;
}
