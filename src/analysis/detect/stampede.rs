//! `stampede`: many connections miss one key together, and several of them refill it.

use super::detector::Detector;
use super::finding::{Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{HERD_CONNECTIONS, HERD_GAP, HERD_REFILLS, REFILL_LEVELS, REFILL_PATIENCE};
use super::window::{Senders, Span, Window};
use crate::analysis::stats::{Access, Chunk, Names, ServerId};
use crate::analysis::summary::Merge;
use crate::capture::counters;
use crate::decode::key;
use crate::time::{MILLISECOND, Nanos};
use crate::units::{self, count, counted};
use hashbrown::HashMap;
use serde_json::json;
use std::sync::Arc;

const CELLS: usize = 4096;
const MOST_HERDS: usize = 1024;
const MOST_MEMBERS: usize = 4096;

pub struct Stampedes {
    cells: Box<[Cell; CELLS]>,
    herds: HashMap<u32, Herd>,
    ended: Vec<Herd>,
}

/// The latest key to miss here. A herd is followed from its third connection on, so the first two are kept.
#[derive(Clone, Copy, Default)]
struct Cell {
    identity: u32,
    first_miss_ms: u32,
    links: [u32; 2],
}

/// Stands in a cell's `links` once the key has a herd.
const FOLLOWED: [u32; 2] = [u32::MAX; 2];

struct Herd {
    name: Vec<u8>,
    server: ServerId,
    pattern: Arc<str>,
    span: Span,
    last_miss: Nanos,
    misses: u64,
    /// The connections that missed, and whether each has refilled.
    members: HashMap<u32, bool>,
    refills: u64,
    first_refill: Option<Nanos>,
    senders: Senders,
}

counters! {
    Herds { herds, connections, misses, refills, refill_us, }
}

impl Merge for Herds {
    fn absorb(&mut self, other: &Herds) {
        *self += *other;
    }
}

impl Default for Stampedes {
    fn default() -> Self {
        Stampedes { cells: Box::new([Cell::default(); CELLS]), herds: HashMap::new(), ended: Vec::new() }
    }
}

impl Detector for Stampedes {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        for access in counted.accesses {
            let class = access.mark.class;
            if class.is_miss() {
                self.miss(access, counted.names);
            } else if !self.herds.is_empty() && class.writes() && !class.is_error() {
                self.write(access);
            }
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        let is_over = |_: &u32, herd: &mut Herd| {
            let (last, patience) =
                if herd.refills > 0 { (herd.span.1, HERD_GAP) } else { (herd.span.0, REFILL_PATIENCE) };
            let is_small = herd.members.len() < HERD_CONNECTIONS && window.end - herd.last_miss >= HERD_GAP;
            window.is_last || is_small || window.end - last >= patience
        };
        let ended = self.ended.drain(..).chain(self.herds.extract_if(is_over).map(|(_, herd)| herd));
        let mut stampedes: Vec<_> = ended.filter(Herd::is_stampede).collect();
        stampedes.sort_by_key(|herd| herd.span.0);
        for herd in stampedes {
            let refill_us = herd.first_refill.map_or(0, |refill| (refill - herd.span.0).max(0) as u64 / 1000);
            let evidence = Herds {
                herds: 1,
                connections: herd.members.len() as u64,
                misses: herd.misses,
                refills: herd.refills,
                refill_us,
            };
            found.add(Incident {
                server: Some(names.server(herd.server).into()),
                clients: herd.senders.counts(),
                patterns: [(herd.pattern.to_string(), herd.misses)].into(),
                ..Incident::new(
                    Kind::Stampede,
                    key::text(&herd.name),
                    window,
                    herd.span,
                    herd.misses + herd.refills,
                    Evidence::Stampede(evidence),
                )
            });
        }
    }
}

impl Stampedes {
    #[inline]
    fn miss(&mut self, access: &Access, names: Names) {
        let identity = access.identity();
        let link = access.exchange.link.id;
        let cell = &mut self.cells[identity as usize % CELLS];
        let now_ms = (access.exchange.request.time / MILLISECOND) as u32;
        let age = Nanos::from(now_ms.wrapping_sub(cell.first_miss_ms) as i32) * MILLISECOND;
        if cell.identity != identity || age >= HERD_GAP && cell.links != FOLLOWED {
            *cell = Cell { identity, first_miss_ms: now_ms, links: [link; 2] };
        } else if cell.links[0] == cell.links[1] && cell.links != FOLLOWED {
            cell.links[1] = link;
        } else if !cell.links.contains(&link) {
            self.follow(access, age, names);
        }
    }

    fn follow(&mut self, access: &Access, age: Nanos, names: Names) {
        let identity = access.identity();
        let link = access.exchange.link;
        let time = access.exchange.request.time;
        let cell = &mut self.cells[identity as usize % CELLS];
        // A miss well after the refill, or after a pause, is the next expiry.
        let is_over = |herd: &Herd| {
            time - herd.last_miss >= HERD_GAP
                || herd.first_refill.is_some_and(|refill| time - refill > 10 * MILLISECOND)
        };
        if self.herds.get(&identity).is_some_and(is_over) {
            self.ended.extend(
                self.herds.remove(&identity).filter(|herd| herd.is_stampede() && self.ended.len() < MOST_HERDS),
            );
        }
        if !self.herds.contains_key(&identity) {
            if cell.links == FOLLOWED || self.herds.len() >= MOST_HERDS {
                *cell = Cell { identity, first_miss_ms: (time / MILLISECOND) as u32, links: [link.id; 2] };
                return;
            }
            let herd = Herd {
                name: access.name.to_vec(),
                server: access.server,
                pattern: names.pattern(access.facts.pattern).clone(),
                span: Span(time - age, time),
                last_miss: time,
                misses: 2,
                members: cell.links.map(|link| (link, false)).into(),
                refills: 0,
                first_refill: None,
                senders: Senders::default(),
            };
            self.herds.insert(identity, herd);
        }
        cell.links = FOLLOWED;
        let Some(herd) = self.herds.get_mut(&identity).filter(|herd| herd.name == access.name) else { return };
        herd.misses = herd.misses + 1;
        herd.last_miss = time;
        herd.span.add(time);
        herd.senders.add(link.client.host);
        if herd.members.len() < MOST_MEMBERS {
            herd.members.entry(link.id).or_default();
        }
    }

    #[inline]
    fn write(&mut self, access: &Access) {
        let Some(herd) = self.herds.get_mut(&access.identity()).filter(|herd| herd.name == access.name) else { return };
        let request = &access.exchange.request;
        let link = access.exchange.link.id;
        if matches!(&*request.command.name, "DEL" | "UNLINK" | "EXPIRE" | "PEXPIRE") {
            return;
        }
        // A pool may refill on another connection than the one that missed, but no more often than it missed.
        let is_first_refill = herd.members.get_mut(&link).map(|has_refilled| !std::mem::replace(has_refilled, true));
        if is_first_refill.unwrap_or_else(|| herd.senders.includes(access.exchange.link.client.host))
            && herd.refills < herd.misses
        {
            herd.refills += 1;
            herd.first_refill.get_or_insert(request.time);
            herd.span.add(request.time);
        }
    }
}

impl Herd {
    /// If no connection that missed it refills it, its writers are other programs.
    fn is_stampede(&self) -> bool {
        let own_refills = self.members.values().filter(|&&has_refilled| has_refilled).count() as u64;
        self.members.len() >= HERD_CONNECTIONS && self.refills >= HERD_REFILLS && own_refills > 0
    }
}

impl Herds {
    pub(super) fn judge(&self, incident: &Incident) -> Option<Verdict> {
        let redundant = self.refills.saturating_sub(self.herds);
        let refill_us = self.refill_us.checked_div(self.herds)?;
        Some(Verdict {
            measure: redundant as f64,
            levels: REFILL_LEVELS,
            evidence: format!(
                "{}, about {} missed it together: {} misses and {}, of which {} were redundant. The first refill took {}.",
                if self.herds == 1 { "Once".into() } else { counted(self.herds, "time") },
                counted(self.connections / self.herds, "connection"),
                count(self.misses),
                counted(self.refills, "refill"),
                count(redundant),
                units::micros(refill_us)
            ),
            remedy: format!(
                "Let one caller refill it (single flight, or a lock with SET NX PX {}), which removes {} of the refills. \
                 Serving the stale value meanwhile also removes the misses.",
                (4 * refill_us / 1000).max(100),
                units::percent(units::share(redundant, self.refills))
            ),
            figures: json!({"stampedes": self.herds, "misses": self.misses, "refills": self.refills, "redundant_refills": redundant, "refill_us": refill_us}),
            prediction: json!({"refills_with_single_flight": self.herds}),
            options: option("key", &incident.subject),
        })
    }
}
