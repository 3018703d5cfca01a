//! What the two detectors of hot keys share: whether a key's heat matters, and what its role allows.

use super::action::Action;
use super::context::Context;
use super::detector::Verdict;
use super::evidence::{COMMANDS, Figure, SLOTS_INVOLVED};
use super::heat::{self, SERVER_OPERATIONS};
use super::incident::Incident;
use super::strain::Strain;
use super::subject::Subject;
use crate::analysis::summary::KeyRole;
use crate::analysis::window::{BusyKey, Window};
use crate::decode::key::{self, Slot};
use crate::units::{percent, rate, share, some_of};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const READS: Figure = Figure::Sum("reads");
pub const WRITES: Figure = Figure::Sum("writes");
const IN_VAIN: Figure = Figure::Sum("in_vain");
const KEYS_NAMED: Figure = Figure::Sum("keys_named");

/// A script's key stands out only among so many of its pattern, and in calls with so few others. Otherwise it is a part
/// of what the script works on, such as a queue.
const MANY_PEERS: u64 = 8;
const FEW_KEYS: u64 = 3;

pub fn hot_keys(window: &Window) -> impl Iterator<Item = &BusyKey> {
    window.busy_keys.iter().filter(|key| heat::heat(key.count, key.server, window).is_some())
}

pub fn incident(kind: &'static str, key: &BusyKey, window: &Window) -> Incident {
    let server = window.server(key.server);
    Incident::new(kind, Subject::key(&key.name), window, key.span, key.count)
        .faint_unless(heat::heat(key.count, key.server, window) == Some(true))
        .straining(server, key.uses.server_ns)
        .by(key.hosts.iter().copied())
        .of_pattern(&key.pattern)
        .with_commands(&key.commands)
        .listing(SLOTS_INVOLVED, [(Subject::slot(key::slot(&key.name)), key.count)])
        .with(SERVER_OPERATIONS, server.commands)
        .with(READS, key.uses.reads)
        .with(WRITES, key.uses.writes)
        .with(IN_VAIN, key.uses.in_vain)
        .with(KEYS_NAMED, key.uses.keys_named)
}

/// A hot key that matters.
pub struct KeyHeat {
    /// Of its server's commands.
    pub share: f64,
    pub read_share: f64,
    pub slot: Slot,
    /// Unknown in older summaries.
    pub role: Option<KeyRole>,
    strain: Strain,
}

#[derive(Default)]
pub struct Advice {
    pub remedy: String,
    pub actions: Vec<Action>,
    pub prediction: Value,
}

impl KeyHeat {
    pub fn of(incident: &Incident, context: &Context) -> Option<KeyHeat> {
        let [operations, reads, writes] = context.needed(incident, [SERVER_OPERATIONS, READS, WRITES])?;
        let slot = heat::slot_of(incident).filter(|_| context.has_lasted(incident))?;
        let details = incident.evidence.figures([IN_VAIN, KEYS_NAMED]);
        let commands = incident.evidence.list(COMMANDS).map(|(name, count)| (name.name(), count));
        let role = details.map(|_| KeyRole::of(commands, writes));
        let [in_vain, keys_named] = details.unwrap_or_default();
        let pattern = context.pattern(incident).and_then(|pattern| context.summary.patterns.get(&pattern));
        let peers = pattern.map_or(0, |pattern| pattern.keys.count());
        let does_its_job = match role {
            Some(KeyRole::Queue | KeyRole::Stream | KeyRole::Lock) => true,
            Some(KeyRole::Script) => keys_named > FEW_KEYS * (reads + writes) || peers < MANY_PEERS,
            // It is told again and again what it holds already, as the set of a queue's names is.
            _ => share(in_vain, reads + writes) >= 0.9,
        };
        // A key that is read about as often as written is hot in one way in some seconds, and in the other in the rest.
        let is_outweighed =
            ["hot-read-key", "hot-write-key"].into_iter().flat_map(|kind| context.incidents.of_kind(kind)).any(|it| {
                (&it.subject, &it.server) == (&incident.subject, &incident.server)
                    && (it.amount, &it.kind) > (incident.amount, &incident.kind)
            });
        let strain = Strain::of(incident, context);
        (!is_outweighed && (strain.is_harm() || !does_its_job)).then(|| KeyHeat {
            share: share(incident.amount, operations).min(1.0),
            read_share: share(reads, reads + writes),
            slot,
            role,
            strain,
        })
    }

    /// For a key that cannot be cached, striped or batched.
    pub fn advice_by_role(&self) -> Advice {
        let (remedy, actions): (_, &[_]) = match self.role {
            Some(KeyRole::Queue | KeyRole::Stream) => (
                "Each of its commands counts, and so does their order. Send those that are ready together in one \
                 pipeline, or give it a server of its own.",
                &[Action::Pipeline, Action::Isolate],
            ),
            Some(KeyRole::Lock) => (
                "It guards only as one key on one server. Take it less often, or guard less with each lock.",
                &[Action::CallLess],
            ),
            Some(KeyRole::Transaction) => (
                "Each change takes several round trips, and must see the latest value. One atomic command, such as \
                 INCRBY, or one short script does it in one.",
                &[Action::Rewrite],
            ),
            Some(KeyRole::Cursor) => (
                "Each call takes a page. Ask for a larger COUNT, walk it less often, or look members up directly.",
                &[Action::Page, Action::CallLess],
            ),
            Some(KeyRole::Script | KeyRole::Counter) => (
                "Its callers may act on each reply, as a rate limiter does. Find who stands behind this key, and slow \
                 or turn away their requests before they reach Redis.",
                &[Action::Throttle],
            ),
            Some(KeyRole::CacheEntry | KeyRole::Other) => (
                "A copy of it would soon be wrong, so only fewer calls help. See whether each is needed.",
                &[Action::CallLess],
            ),
            None => ("This summary lacks its commands, which decide what is safe. Read the capture again.", &[]),
        };
        Advice { remedy: remedy.into(), actions: actions.into(), ..Advice::default() }
    }

    pub fn verdict(&self, incident: &Incident, advice: Advice) -> Option<Verdict> {
        let server = incident.server.as_deref()?;
        let commands = incident.evidence.busiest(COMMANDS);
        let all = commands.iter().map(|(_, count)| count).sum();
        let mix = match &commands[..] {
            [] => format!("{} reads", percent(self.read_share)),
            [(only, _)] => format!("all {only}"),
            _ => some_of(commands.iter().map(|(name, count)| format!("{name} {}", percent(share(*count, all)))), 3),
        };
        Some(Verdict {
            severity: self.strain.severity,
            evidence: format!(
                "{} in {} of the commands on {server}: {}, {mix}.{}",
                self.role.and_then(KeyRole::described).map_or("It was".into(), |role| format!("It is {role}, and was")),
                percent(self.share),
                rate(incident.rate()),
                self.strain.sentence()
            ),
            remedy: advice.remedy,
            actions: advice.actions,
            figures: json!({
                "count": incident.amount,
                "share": self.share,
                "rate": incident.rate(),
                "read_share": self.read_share,
                "slot": self.slot,
                "role": self.role,
                "commands": self.role.map(|_| commands.iter().copied().collect::<BTreeMap<_, _>>()),
                "busy_share": self.strain.busy,
            }),
            prediction: advice.prediction,
            ..Verdict::default()
        })
    }
}
