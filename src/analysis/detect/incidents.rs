//! All incidents so far, in bounded memory.

use super::evidence::Term;
use super::incident::Incident;
use super::subject::Subject;
use crate::analysis::summary::Merge;
use crate::time::{Nanos, SECOND};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Of one kind.
const MOST: usize = 256;
const MOST_FAINT: usize = 1024;
const MOST_BYTES: usize = 4 << 20;

/// One incident for each kind, subject and server, and faint ones for each second.
#[derive(Clone, Debug, Default)]
pub struct Incidents(BTreeMap<Term, [Shelf; 3]>);

/// A subject, its server, and the start of a faint incident's second.
type Identity = (Subject, Option<String>, Option<Nanos>);

const OF_SERVERS: usize = 0;
const OTHERS: usize = 1;
const FAINT: usize = 2;

#[derive(Clone, Debug, Default)]
struct Shelf {
    /// Each with the most that it can have amounted to before it was last added.
    rows: BTreeMap<Identity, (Incident, u64)>,
    /// The most that an evicted incident amounted to.
    floor: u64,
    bytes: usize,
}

impl Shelf {
    fn add(&mut self, mut incident: Incident) {
        let second = incident.is_faint.then(|| incident.first_second().start);
        let identity = (incident.subject.clone(), incident.server.clone(), second);
        if let Some((earlier, _)) = self.rows.get_mut(&identity) {
            self.bytes -= earlier.footprint();
            earlier.absorb(&incident);
            self.bytes += earlier.footprint();
        } else {
            incident.evidence.trim();
            self.bytes += incident.footprint();
            // A second comes only once, so a faint incident has missed nothing.
            self.rows.insert(identity, (incident, if second.is_some() { 0 } else { self.floor }));
        }
    }

    /// Keeps half: the largest, and those that may be. A newcomer is among the second sort, and has time to add up.
    fn keep_within(&mut self, most: usize) {
        if self.rows.len() <= most && self.bytes <= MOST_BYTES {
            return;
        }
        let mut largest: Vec<_> = self.rows.values().zip(0..).collect();
        let mut likeliest = largest.clone();
        largest.sort_by_key(|((incident, _), _)| Reverse(incident.amount));
        likeliest.sort_by_key(|((incident, missed), _)| Reverse(incident.amount + missed));
        let mut kept = BTreeSet::new();
        self.bytes = 0;
        for ((incident, _), place) in largest.into_iter().zip(likeliest).flat_map(<[_; 2]>::from) {
            if kept.len() < most / 2 && self.bytes < MOST_BYTES / 2 && kept.insert(place) {
                self.bytes += incident.footprint();
            }
        }
        let mut places = 0..;
        self.rows.retain(|_, (incident, missed)| {
            let stays = places.next().is_some_and(|place| kept.contains(&place));
            self.floor = if stays { self.floor } else { self.floor.max(incident.amount + *missed) };
            stays
        });
    }
}

impl Incidents {
    pub fn add(&mut self, incident: Incident) {
        let (shelf, most) = match incident.subject {
            _ if incident.is_faint => (FAINT, Some(MOST_FAINT)),
            // Servers have a bound of their own.
            Subject::Server(_) => (OF_SERVERS, None),
            _ => (OTHERS, Some(MOST)),
        };
        let shelf = &mut self.0.entry(incident.kind.clone()).or_default()[shelf];
        shelf.add(incident);
        most.into_iter().for_each(|most| shelf.keep_within(most));
    }

    fn shelves(&self) -> impl Iterator<Item = &Shelf> + Clone {
        self.0.values().flatten()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Incident> + Clone {
        self.shelves().flat_map(|shelf| shelf.rows.values()).map(|(incident, _)| incident)
    }

    /// Without the faint ones.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Incident> + use<'_> {
        let shelves = self.0.get(kind).into_iter().flat_map(|shelves| [&shelves[OTHERS], &shelves[OF_SERVERS]]);
        shelves.flat_map(|shelf| shelf.rows.values()).map(|(incident, _)| incident)
    }

    /// In order of subject, server and time.
    pub fn faint_of_kind(&self, kind: &str) -> impl Iterator<Item = &Incident> + use<'_> {
        self.0.get(kind).into_iter().flat_map(|shelves| shelves[FAINT].rows.values()).map(|(incident, _)| incident)
    }

    /// Where a capture was cut between two packets, makes the halves of the window meet. Other gaps last a second.
    pub fn bridge(&mut self) {
        let rows = self.0.values_mut().flatten().flat_map(|shelf| shelf.rows.values_mut());
        rows.for_each(|(incident, _)| incident.windows.bridge(SECOND - 1));
    }

    pub fn footprint(&self) -> usize {
        self.shelves().map(|shelf| shelf.bytes).sum()
    }
}

impl Merge for Incidents {
    fn absorb(&mut self, other: &Incidents) {
        self.extend(other.iter().cloned());
    }
}

impl Extend<Incident> for Incidents {
    fn extend<I: IntoIterator<Item = Incident>>(&mut self, incidents: I) {
        incidents.into_iter().for_each(|incident| self.add(incident));
    }
}

impl FromIterator<Incident> for Incidents {
    fn from_iter<I: IntoIterator<Item = Incident>>(incidents: I) -> Self {
        let mut all = Incidents::default();
        all.extend(incidents);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::window::Window;

    fn heat(name: &str, amount: u64) -> Incident {
        Incident::new("heat", Subject::Key(name.into()), &Window::default(), Default::default(), amount)
    }

    #[test]
    fn a_modest_lasting_incident_adds_up_among_larger_brief_ones_and_the_largest_brief_one_stays() {
        let mut incidents = Incidents::from_iter([heat("worst", 20_000)]);
        for second in 0..20_000 {
            incidents.add(heat(&format!("brief{second}"), 1500));
            incidents.extend((second >= 19_000).then(|| heat("lasting", 1000)));
        }
        let amount = |name| incidents.iter().find(|it| it.subject.name() == name).map(|it| it.amount);
        assert!(amount("lasting") >= Some(870_000) && amount("worst") == Some(20_000), "{:?}", amount("lasting"));
        assert!(incidents.iter().count() <= MOST);
    }

    #[test]
    fn long_lists_are_bounded_by_their_bytes() {
        let slots = || (0..16_000).map(|slot| (Subject::slot(slot), 1));
        let list = super::super::evidence::SLOTS_INVOLVED;
        let incidents: Incidents = (0..20).map(|name| heat(&name.to_string(), 1).listing(list, slots())).collect();
        assert!((1..=3).contains(&incidents.iter().count()) && incidents.footprint() <= MOST_BYTES);
    }
}
