//! What the detectors of hot keys and hot slots share.

use super::context::Context;
use super::detector::{Verdict, option};
use super::evidence::{Figure, KeySet, PATTERNS, SLOTS_INVOLVED};
use super::incident::Incident;
use super::subject::Subject;
use super::thresholds::{self, LOAD_LEVELS};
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
pub const READS: Figure = Figure::Sum("reads");
pub const WRITES: Figure = Figure::Sum("writes");

/// Whether so many uses are noted, and if so whether they stand out by themselves.
fn heat(uses: u64, server: ServerId, window: &Window) -> Option<bool> {
    let is_hot = thresholds::is_hot(uses, window.server(server).operations(), window.seconds());
    // The rest of the second may be in another capture.
    (is_hot || window.seconds() < 1.0).then_some(is_hot)
}

/// The seconds that are hot once their parts have come together.
pub fn confirm<'a>(seconds: &[&'a Incident]) -> Vec<&'a Incident> {
    let is_hot = |second: &&Incident| {
        let operations = second.evidence.figures([SERVER_OPERATIONS]);
        operations.is_some_and(|[operations]| thresholds::is_hot(second.amount, operations, second.seconds()))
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
        .with(SERVER_OPERATIONS, server.operations())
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
        Some(KeyHeat { share: share(incident.amount, operations), read_share: share(reads, reads + writes), slot })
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
        let explains = |&(_, uses, missed): &(&Vec<u8>, &u64, u64)| share(uses + missed, slot.uses) >= EXPLAINS;
        heat(slot.count, slot.server, window)?;
        if slot.keys.ranked().first().is_none_or(explains) {
            return None;
        }
        let tag = slot.tags.ranked().into_iter().next().filter(explains);
        Some((slot, tag.filter(|_| slot.distinct_keys.count() >= WIDE_TAG_KEYS).map(|(tag, ..)| &tag[..])))
    })
}

pub fn slot_incident(kind: &'static str, subject: Subject, slot: &BusySlot, window: &Window) -> Incident {
    let server = window.server(slot.server);
    Incident::new(kind, subject, window, slot.span, slot.count)
        .faint_unless(heat(slot.count, slot.server, window) == Some(true))
        .on(&server.name)
        .by(slot.senders.counts())
        .listing(PATTERNS, slot.patterns.iter().map(|(name, &uses)| (Subject::Pattern(name.to_string()), uses)))
        .listing(SLOTS_INVOLVED, [(Subject::slot(slot.slot), slot.count)])
        .with_keys(0, KeySet { keys: slot.distinct_keys.clone(), uses: slot.uses, span: slot.span })
        .with(SERVER_OPERATIONS, server.operations())
}

/// A hot slot of a cluster that matters.
pub struct SlotHeat {
    pub slot: Slot,
    pub node: usize,
    /// Of its server's operations.
    pub share: f64,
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
            keys: incident.evidence.key_sets.get(&0)?.keys.count(),
        })
    }
}

fn slot_of(incident: &Incident) -> Option<Slot> {
    incident.evidence.first(SLOTS_INVOLVED)?.as_slot()
}
