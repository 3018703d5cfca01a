//! What the detectors of hot keys and hot slots share.

use super::busy;
use super::context::Context;
use super::detector::{Verdict, option};
use super::evidence::{Figure, KeySet, PATTERNS, SLOTS_INVOLVED};
use super::incident::Incident;
use super::subject::Subject;
use super::thresholds::{self, BUSY_LEVELS, HOT_SHARE, LOAD_LEVELS, Levels};
use crate::analysis::cluster::WEIGHED_BUSY;
use crate::analysis::stats::ServerId;
use crate::analysis::window::{BusyKey, BusySlot, Window};
use crate::decode::key::{self, Slot};
use crate::units::{percent, rate, share};
use serde_json::{Value, json};

/// A key explains its slot, and a tag its slot, from half of its load on.
const EXPLAINS: f64 = 0.5;
/// A tag with fewer keys is one entity's, as tags should be.
const WIDE_TAG_KEYS: u64 = 8;

/// What the incident's share is taken of.
pub const SERVER_OPERATIONS: Figure = Figure::Sum("server_operations");
/// A slot's server time, and its server's. Both are zero where that is unknown.
const SLOT_US: Figure = Figure::Sum("slot_us");
const SERVER_US: Figure = Figure::Sum("server_us");
pub const READS: Figure = Figure::Sum("reads");
pub const WRITES: Figure = Figure::Sum("writes");

/// Whether so many uses are noted, and if so whether they stand out by themselves.
fn heat(uses: u64, server: ServerId, window: &Window) -> Option<bool> {
    let is_hot = thresholds::is_hot(uses, window.server(server).commands, window.seconds());
    // The rest of the second may be in another capture.
    (is_hot || window.seconds() < 1.0).then_some(is_hot)
}

/// The same for a slot, which is weighed by its time on a busy server.
fn slot_heat(slot: &BusySlot, window: &Window) -> Option<bool> {
    let Some(server_ns) = busy_time(slot.server, window) else { return heat(slot.count, slot.server, window) };
    let is_hot = share(slot.server_ns, server_ns) >= HOT_SHARE;
    (is_hot || window.seconds() < 1.0).then_some(is_hot)
}

fn busy_time(server: ServerId, window: &Window) -> Option<u64> {
    window.server(server).known_server_ns().filter(|&nanos| busy::share_of(nanos, window.span) >= WEIGHED_BUSY)
}

/// The slot's part of its server's time, and of all time, if the server was busy.
fn time_shares(incident: &Incident) -> Option<[f64; 2]> {
    let [slot_us, server_us] = incident.evidence.figures([SLOT_US, SERVER_US])?;
    let of_all_time = |micros: u64| (micros as f64 / 1e6 / incident.seconds()).min(1.0);
    (of_all_time(server_us) >= WEIGHED_BUSY).then(|| [share(slot_us, server_us).min(1.0), of_all_time(slot_us)])
}

/// The seconds that are hot once their parts have come together.
pub fn confirm<'a>(seconds: &[&'a Incident]) -> Vec<&'a Incident> {
    let is_hot = |second: &&Incident| match (time_shares(second), second.evidence.figures([SERVER_OPERATIONS])) {
        (Some([share, _]), _) => share >= HOT_SHARE && second.seconds() >= 0.5,
        (None, Some([operations])) => thresholds::is_hot(second.amount, operations, second.seconds()),
        (None, None) => false,
    };
    seconds.iter().copied().filter(is_hot).collect()
}

pub fn hot_keys(window: &Window) -> impl Iterator<Item = &BusyKey> {
    window.busy_keys.iter().filter(|key| heat(key.count, key.server, window).is_some())
}

pub fn key_incident(kind: &'static str, key: &BusyKey, window: &Window) -> Incident {
    let server = window.server(key.server);
    Incident::new(kind, Subject::key(&key.name), window, key.span, key.count)
        .faint_unless(heat(key.count, key.server, window) == Some(true))
        .on(&server.name)
        .by(key.hosts.iter().copied())
        .listing(PATTERNS, [(Subject::Pattern(key.pattern.to_string()), key.count)])
        .listing(SLOTS_INVOLVED, [(Subject::slot(key::slot(&key.name)), key.count)])
        .with(SERVER_OPERATIONS, server.commands)
        .with(READS, key.uses.reads)
        .with(WRITES, key.uses.writes)
}

/// A hot key that matters.
pub struct KeyHeat {
    /// Of its server's operations.
    pub share: f64,
    pub read_share: f64,
    pub slot: Slot,
}

impl KeyHeat {
    pub fn of(incident: &Incident, context: &Context) -> Option<KeyHeat> {
        let [operations, reads, writes] = context.needed(incident, [SERVER_OPERATIONS, READS, WRITES])?;
        let slot = slot_of(incident).filter(|_| context.has_lasted(incident))?;
        Some(KeyHeat {
            share: share(incident.amount, operations).min(1.0),
            read_share: share(reads, reads + writes),
            slot,
        })
    }

    /// `mix` says how much of it was reads, or writes.
    pub fn verdict(&self, incident: &Incident, mix: &str, remedy: String, prediction: Value) -> Option<Verdict> {
        let server = incident.server.as_deref()?;
        Some(Verdict {
            measure: incident.rate(),
            levels: LOAD_LEVELS,
            evidence: format!(
                "It took {} of the commands on {server}: {}, {mix}.",
                percent(self.share),
                rate(incident.rate())
            ),
            remedy,
            figures: json!({
                "count": incident.amount,
                "share": self.share,
                "rate": incident.rate(),
                "read_share": self.read_share,
                "slot": self.slot,
            }),
            prediction,
            options: option("key", &incident.subject),
        })
    }
}

/// The hot slots that no one key explains, each with the wide tag that does, if there is one.
pub fn hot_slots(window: &Window) -> impl Iterator<Item = (&BusySlot, Option<&[u8]>)> {
    window.busy_slots.iter().filter_map(|slot| {
        let explains = |&(_, part, missed): &(&Vec<u8>, &u64, u64), whole| share(part + missed, whole) >= EXPLAINS;
        slot_heat(slot, window)?;
        let (keys, whole) = match busy_time(slot.server, window) {
            Some(_) => (&slot.keys_by_time, slot.uses_ns),
            None => (&slot.keys, slot.uses),
        };
        if keys.ranked().first().is_none_or(|key| explains(key, whole)) {
            return None;
        }
        let tag = slot.tags.ranked().into_iter().next().filter(|tag| explains(tag, slot.uses));
        Some((slot, tag.filter(|_| slot.distinct_keys.count() >= WIDE_TAG_KEYS).map(|(tag, ..)| &tag[..])))
    })
}

pub fn slot_incident(kind: &'static str, subject: Subject, slot: &BusySlot, window: &Window) -> Incident {
    let server = window.server(slot.server);
    Incident::new(kind, subject, window, slot.span, slot.count)
        .faint_unless(slot_heat(slot, window) == Some(true))
        .on(&server.name)
        .by(slot.senders.counts())
        .listing(PATTERNS, slot.patterns.iter().map(|(name, &uses)| (Subject::Pattern(name.to_string()), uses)))
        .listing(SLOTS_INVOLVED, [(Subject::slot(slot.slot), slot.count)])
        .with_keys(0, KeySet { keys: slot.distinct_keys.clone(), uses: slot.uses, span: slot.span })
        .with(SLOT_US, server.known_server_ns().map_or(0, |_| slot.server_ns / 1000))
        .with(SERVER_US, server.known_server_ns().unwrap_or(0) / 1000)
        .with(SERVER_OPERATIONS, server.commands)
}

/// A hot slot of a cluster that matters.
pub struct SlotHeat {
    pub slot: Slot,
    pub node: usize,
    /// Of its server's operations.
    pub share: f64,
    /// Of its server's time, and of all time, if the server was busy.
    time_shares: Option<[f64; 2]>,
    pub keys: u64,
}

impl SlotHeat {
    pub fn of(incident: &Incident, context: &Context) -> Option<SlotHeat> {
        let slot = slot_of(incident).filter(|_| context.has_lasted(incident))?;
        let [operations] = context.needed(incident, [SERVER_OPERATIONS])?;
        Some(SlotHeat {
            slot,
            node: context.cluster?.node_of(incident.server.as_deref()?, slot.index())?,
            share: share(incident.amount, operations),
            time_shares: time_shares(incident),
            keys: incident.evidence.key_sets.get(&0)?.keys.count(),
        })
    }

    pub fn time_share(&self) -> Option<f64> {
        self.time_shares.map(|[of_server, _]| of_server)
    }

    /// `30% of the commands`
    pub fn part(&self) -> String {
        match self.time_share() {
            Some(time) => format!("about {} of the time and {} of the commands", percent(time), percent(self.share)),
            None => format!("{} of the commands", percent(self.share)),
        }
    }

    /// What its severity follows from.
    pub fn measure(&self, incident: &Incident) -> (f64, Levels) {
        self.time_shares.map_or((incident.rate(), LOAD_LEVELS), |[_, of_all_time]| (of_all_time, BUSY_LEVELS))
    }
}

fn slot_of(incident: &Incident) -> Option<Slot> {
    incident.evidence.first(SLOTS_INVOLVED)?.as_slot()
}
