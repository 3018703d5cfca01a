//! What a detector notes.

use super::evidence::{CLIENTS, Evidence, Figure, KeySet, List, Term};
use super::subject::Subject;
use crate::analysis::summary::Merge;
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::time::Span;

const MOST_OF_A_KIND: usize = 64;

#[derive(Clone, Debug)]
pub struct Incident {
    pub kind: Term,
    pub subject: Subject,
    pub server: Option<String>,
    pub span: Span,
    /// The length of the windows in which it was seen.
    pub seconds: f64,
    /// How much of it there was, in its kind's own unit: uses, bytes, refills and so on.
    pub amount: u64,
    pub evidence: Evidence,
}

impl Incident {
    pub fn new(kind: &'static str, subject: Subject, window: &Window, span: Span, amount: u64) -> Self {
        let seconds = window.seconds();
        Incident { kind: kind.into(), subject, server: None, span, seconds, amount, evidence: Evidence::default() }
    }

    pub fn on(self, server: &str) -> Self {
        Incident { server: Some(server.into()), ..self }
    }

    pub fn with(mut self, figure: Figure, value: u64) -> Self {
        match figure {
            Figure::Sum(name) => self.evidence.sums.insert(name.into(), value),
            Figure::Peak(name) => self.evidence.peaks.insert(name.into(), value),
        };
        self
    }

    pub fn listing(mut self, list: List, subjects: impl IntoIterator<Item = (Subject, u64)>) -> Self {
        let list = self.evidence.lists.entry(list.0.into()).or_default();
        subjects.into_iter().for_each(|(subject, count)| *list.entry(subject).or_default() += count);
        self
    }

    pub fn by(self, hosts: impl IntoIterator<Item = (Host, u64)>) -> Self {
        self.listing(CLIENTS, hosts.into_iter().map(|(host, count)| (Subject::Host(host.to_string()), count)))
    }

    pub fn with_keys(mut self, number: i64, keys: KeySet) -> Self {
        self.evidence.key_sets.insert(number, keys);
        self
    }

    /// The time that rates are taken over: its windows, less the parts of the first and last that it did not reach.
    pub fn duration(&self) -> f64 {
        self.seconds.min(self.span.seconds()).max(0.001)
    }

    pub fn rate(&self) -> f64 {
        self.amount as f64 / self.duration()
    }

    fn identity(&self) -> impl Ord {
        (&self.kind, &self.subject, &self.server)
    }
}

impl Merge for Incident {
    fn absorb(&mut self, other: &Incident) {
        self.span.join(other.span);
        self.seconds += other.seconds;
        self.amount += other.amount;
        self.evidence.absorb(&other.evidence);
    }
}

/// One incident for each kind, subject and server, in that order.
#[derive(Clone, Debug, Default)]
pub struct Incidents(Vec<Incident>);

impl Incidents {
    pub fn add(&mut self, mut incident: Incident) {
        let place = self.0.binary_search_by(|it| it.identity().cmp(&incident.identity()));
        match place {
            Ok(index) => self.0[index].absorb(&incident),
            Err(index) => {
                let kind = incident.kind.clone();
                incident.evidence.trim();
                self.0.insert(index, incident);
                let of_kind = self.0.iter().enumerate().filter(|(_, it)| it.kind == kind);
                if let Some((least, _)) =
                    of_kind.clone().min_by_key(|(_, it)| it.amount).filter(|_| of_kind.count() > MOST_OF_A_KIND)
                {
                    self.0.remove(least);
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Incident> + Clone {
        self.0.iter()
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Incident> {
        self.iter().filter(move |incident| incident.kind == kind)
    }
}

impl Merge for Incidents {
    fn absorb(&mut self, other: &Incidents) {
        other.iter().for_each(|incident| self.add(incident.clone()));
    }
}

impl FromIterator<Incident> for Incidents {
    fn from_iter<I: IntoIterator<Item = Incident>>(incidents: I) -> Self {
        let mut all = Incidents::default();
        incidents.into_iter().for_each(|incident| all.add(incident));
        all
    }
}
