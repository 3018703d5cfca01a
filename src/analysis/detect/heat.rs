//! What the detectors of hot keys and hot slots share.

use super::busy;
use super::context::Context;
use super::evidence::{COMMANDS, Figure, KeySet, PATTERNS, SLOTS_INVOLVED};
use super::incident::Incident;
use super::strain::{OWN_US, SERVER_US, Strain};
use super::subject::Subject;
use super::thresholds::{self, HOT_SHARE};
use crate::analysis::cluster::WEIGHED_BUSY;
use crate::analysis::stats::ServerId;
use crate::analysis::window::{BusySlot, Window};
use crate::decode::key::Slot;
use crate::units::{percent, share};

/// A key explains its slot, and a tag its slot, from half of its load on.
const EXPLAINS: f64 = 0.5;
/// A tag with fewer keys is one entity's, as tags should be.
const WIDE_TAG_KEYS: u64 = 8;

/// The server's commands, which the incident's share is taken of.
pub const SERVER_OPERATIONS: Figure = Figure::Sum("server_operations");

/// Whether so many uses are noted, and if so whether they stand out by themselves.
pub fn heat(uses: u64, server: ServerId, window: &Window) -> Option<bool> {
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

/// A slot's part of its server's time, if the server was busy.
fn time_share(incident: &Incident) -> Option<f64> {
    let [own_us, server_us] = incident.evidence.figures([OWN_US, SERVER_US])?;
    let is_weighed =
        !matches!(incident.subject, Subject::Key(_)) && server_us as f64 / 1e6 >= WEIGHED_BUSY * incident.seconds();
    is_weighed.then(|| share(own_us, server_us).min(1.0))
}

/// The seconds that are hot once their parts have come together.
pub fn confirm<'a>(seconds: &[&'a Incident]) -> Vec<&'a Incident> {
    let is_hot = |second: &&Incident| match (time_share(second), second.evidence.figures([SERVER_OPERATIONS])) {
        (Some(share), _) => share >= HOT_SHARE && second.seconds() >= 0.5,
        (None, Some([operations])) => thresholds::is_hot(second.amount, operations, second.seconds()),
        (None, None) => false,
    };
    seconds.iter().copied().filter(is_hot).collect()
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
        .straining(server, slot.server_ns)
        .with_commands(&slot.parted_commands)
        .by(slot.senders.counts())
        .listing(PATTERNS, slot.patterns().map(|(name, uses)| (Subject::Pattern(name.into()), uses)))
        .listing(SLOTS_INVOLVED, [(Subject::slot(slot.slot), slot.count)])
        .with_keys(0, KeySet { keys: slot.distinct_keys.clone(), uses: slot.uses, span: slot.span })
        .with(SERVER_OPERATIONS, server.commands)
}

/// A hot slot of a cluster that matters.
pub struct SlotHeat {
    pub slot: Slot,
    pub node: usize,
    /// Of its server's commands, and of its time if it was busy.
    pub share: f64,
    pub time_share: Option<f64>,
    pub keys: u64,
    pub strain: Strain,
    /// The calls that need its keys in one slot, and that no client can split.
    pub joining_calls: u64,
}

impl SlotHeat {
    pub fn of(incident: &Incident, context: &Context) -> Option<SlotHeat> {
        let slot = slot_of(incident).filter(|_| context.has_lasted(incident))?;
        let [operations] = context.needed(incident, [SERVER_OPERATIONS])?;
        let can_be_split = |command: &Subject| matches!(command.name(), "MGET" | "EXISTS" | "DEL" | "UNLINK" | "TOUCH");
        let joining = incident.evidence.list(COMMANDS).filter(|(command, _)| !can_be_split(command));
        let heat = SlotHeat {
            slot,
            node: context.cluster?.node_of(incident.server.as_deref()?, slot.index())?,
            share: share(incident.amount, operations),
            time_share: time_share(incident),
            keys: incident.evidence.key_sets.get(&0)?.keys.count(),
            strain: Strain::of(incident, context),
            joining_calls: joining.map(|(_, calls)| calls).sum(),
        };
        // Keys that are used together belong in one slot, and on a server with room there is no more to say.
        (heat.strain.is_harm() || 10 * heat.joining_calls < incident.amount).then_some(heat)
    }

    /// The remedy where its keys must stay together.
    pub fn isolation(&self, incident: &Incident) -> String {
        format!(
            "Keep its keys together: {} with {} may need them in one slot. Give the slot a node of its own, or divide \
             the work among several tags.",
            crate::units::counted(self.joining_calls, "call"),
            crate::units::some_of(incident.evidence.busiest(COMMANDS).iter().map(|(command, _)| command), 3)
        )
    }

    /// `30% of the commands`
    pub fn part(&self) -> String {
        match self.time_share {
            Some(time) => format!("about {} of the time and {} of the commands", percent(time), percent(self.share)),
            None => format!("{} of the commands", percent(self.share)),
        }
    }
}

pub fn slot_of(incident: &Incident) -> Option<Slot> {
    incident.evidence.first(SLOTS_INVOLVED)?.as_slot()
}
