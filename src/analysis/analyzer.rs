//! Counting and diagnosis joined up: batches in, an [`Analysis`] out.

use super::cluster::Cluster;
use super::detect::{Context, Diagnosis, Finding, Incidents};
use super::pattern::Rules;
use super::select::Selection;
use super::stats::Stats;
use super::summary::{Merge, Summary};
use crate::decode::Batch;
use crate::memory::Budget;
use std::collections::BTreeSet;

/// All that a report is made from.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The command that reads the same packets, up to its options.
    pub origin: Option<String>,
    /// The fingerprint of the secret, if names have been redacted.
    pub redacted_with: Option<String>,
    /// Some names were first redacted by release 0.1.0, which cut keys into other parts.
    pub has_older_names: bool,
    /// All traffic, which findings are judged against.
    pub whole: Summary,
    /// The traffic that passed the filters by subject, if there were any.
    pub selected: Option<Summary>,
    pub incidents: Incidents,
    /// The kinds of incident that a later release saved, and this one cannot judge.
    pub unknown_kinds: BTreeSet<String>,
}

impl Analysis {
    pub fn summaries(&mut self) -> impl Iterator<Item = &mut Summary> {
        self.selected.iter_mut().chain([&mut self.whole])
    }

    pub fn fold_patterns(&mut self) {
        self.summaries().for_each(Summary::fold_patterns);
    }

    /// Whether release 0.1.0 redacted it, which left slots and some names readable.
    pub fn is_half_redacted(&self) -> bool {
        self.redacted_with.is_some() && self.whole.hidden_slots.is_none()
    }

    /// Its incidents, judged. Patterns should have been folded.
    pub fn findings(&self, cluster: Option<&Cluster>) -> Vec<Finding> {
        super::detect::findings(&Context::new(&self.whole, &self.incidents, self.redacted_with.is_none(), cluster))
    }

    /// What the tables show.
    pub fn shown(&self) -> &Summary {
        self.selected.as_ref().unwrap_or(&self.whole)
    }
}

impl Merge for Analysis {
    fn absorb(&mut self, other: &Analysis) {
        self.origin.take_if(|origin| other.origin.as_ref() != Some(origin));
        self.has_older_names |= other.has_older_names;
        self.whole.absorb(&other.whole);
        other.selected.iter().for_each(|selected| self.selected.get_or_insert_default().absorb(selected));
        self.incidents.absorb(&other.incidents);
        self.unknown_kinds.extend(other.unknown_kinds.iter().cloned());
    }
}

pub struct Analyzer {
    selection: Selection,
    whole: Stats,
    diagnosis: Diagnosis,
    selected: Option<Stats>,
    latest: i64,
    incidents: Incidents,
    /// Those since they were last taken.
    new_incidents: Incidents,
}

impl Default for Analyzer {
    fn default() -> Self {
        Analyzer::new(Rules::default(), Budget::default(), Selection::default())
    }
}

impl Analyzer {
    pub fn new(rules: Rules, budget: Budget, selection: Selection) -> Self {
        let description = selection.description.clone();
        let has_subject = selection.has_subject();
        let [beside_selected, for_selected] = budget.for_filtering();
        let selected = has_subject.then(|| Stats::new(rules.clone(), for_selected, description.clone()));
        let whole =
            Stats::new(rules, if has_subject { beside_selected } else { budget }, description.filter(|_| !has_subject));
        Analyzer {
            selection,
            whole,
            diagnosis: Diagnosis::default(),
            selected,
            latest: 0,
            incidents: Incidents::default(),
            new_incidents: Incidents::default(),
        }
    }

    /// Leaves in the batch what passed the filters.
    pub fn add(&mut self, batch: &mut Batch) {
        self.selection.narrow_time(batch);
        if let Some((start, _)) = batch.span.filter(|_| self.latest == 0) {
            self.diagnosis.advance(start);
        }
        self.whole.add(batch, |chunk| self.diagnosis.observe(chunk));
        if let Some((_, end)) = batch.span {
            self.latest = end;
            self.diagnosis.watch_until(end);
        }
        self.collect_incidents();
        if let Some(selected) = &mut self.selected {
            self.selection.narrow_subject(batch);
            selected.add(batch, |_| ());
        }
    }

    /// The analysis so far, with the top `keys` of each ranking.
    pub fn snapshot(&self, keys: usize) -> Analysis {
        let selected = self.selected.as_ref().map(|stats| stats.summary(keys));
        let whole = self.whole.summary(if selected.is_some() { 0 } else { keys });
        Analysis { whole, selected, incidents: self.incidents.clone(), ..Analysis::default() }
    }

    /// Judges the last second, at the end of the capture.
    pub fn end(&mut self) {
        self.diagnosis.finish(self.latest);
        self.collect_incidents();
    }

    pub fn finish(mut self, keys: usize) -> Analysis {
        self.end();
        self.snapshot(keys)
    }

    pub fn rules(&self) -> &Rules {
        self.whole.rules()
    }

    pub fn take_new_incidents(&mut self) -> Incidents {
        std::mem::take(&mut self.new_incidents)
    }

    fn collect_incidents(&mut self) {
        let found = self.diagnosis.take();
        self.incidents.absorb(&found);
        self.new_incidents.absorb(&found);
    }
}
