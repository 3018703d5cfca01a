//! `redirects`: a client keeps getting `MOVED`. `ASK` during a migration is counted apart, and is no fault.

use super::detector::Detector;
use super::finding::{Context, Verdict, option, some_of};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{REDIRECT_LEVELS, STALE_REDIRECTS, STALE_SHARE};
use super::window::{Span, Window};
use crate::analysis::stats::{Chunk, Names};
use crate::analysis::summary::{self, Merge, Top};
use crate::decode::Host;
use crate::decode::resp::ErrorCode;
use crate::units::{count, counted, micros, percent, rate};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;

const MOST_HOSTS: usize = 256;
const HOSTS_NOTED: usize = 16;

pub struct Redirects(Top<Host, (Detours, Span)>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Detours {
    moved: u64,
    asked: u64,
    wasted_us: u64,
    slots: BTreeSet<u16>,
}

impl Merge for Detours {
    fn absorb(&mut self, other: &Detours) {
        self.moved += other.moved;
        self.asked += other.asked;
        self.wasted_us += other.wasted_us;
        self.slots.extend(&other.slots);
    }
}

impl summary::Counted for (Detours, Span) {
    fn count(&self) -> u64 {
        self.0.moved
    }
}

impl Default for Redirects {
    fn default() -> Self {
        Redirects(Top::new(MOST_HOSTS))
    }
}

impl Detector for Redirects {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        let mut previous = std::ptr::null();
        for access in counted.accesses.iter().filter(|access| access.mark.class.is_redirect()) {
            // A command with several keys is one round trip.
            if std::mem::replace(&mut previous, access.exchange) == access.exchange {
                continue;
            }
            let (detours, span) = self.0.row(&access.exchange.link.client.host);
            if access.exchange.error() == Some(ErrorCode::MOVED) {
                detours.moved += 1;
                detours.wasted_us += access.mark.latency.micros().unwrap_or(0);
                detours.slots.insert(access.facts.slot);
                span.add(access.exchange.request.time);
            } else {
                detours.asked += 1;
            }
        }
    }

    fn close(&mut self, window: &Window, _: Names, found: &mut Incidents) {
        let hosts = std::mem::take(self).0;
        for (host, (detours, span), _) in
            hosts.ranked().into_iter().filter(|(_, (it, _), _)| it.moved > 0).take(HOSTS_NOTED)
        {
            let incident = Incident::new(
                Kind::Redirects,
                host.to_string(),
                window,
                *span,
                detours.moved,
                Evidence::Redirects(detours.clone()),
            );
            found.add(Incident { clients: [(host.to_string(), detours.moved)].into(), ..incident });
        }
    }
}

impl Detours {
    pub(super) fn conceal(&mut self, alias: &dyn Fn(u16) -> u16) {
        self.slots = self.slots.iter().map(|&slot| alias(slot)).collect();
    }

    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let all_commands = context.summary.clients.get(&incident.subject).map_or(0, |client| client.usage.counts.count);
        let others = all_commands.saturating_sub(self.moved) as f64
            * (incident.duration() / context.summary.duration()).min(1.0);
        let part = self.moved as f64 / (self.moved as f64 + others);
        if self.moved < STALE_REDIRECTS || part < STALE_SHARE || !context.has_lasted(incident) {
            return None;
        }
        let asked = if self.asked > 0 {
            format!(" Its {} ASK replies belong to a migration, and are normal.", count(self.asked))
        } else {
            String::new()
        };
        let slots: Vec<_> = self.slots.iter().map(|&slot| context.summary.slot(slot)).collect();
        Some(Verdict {
            measure: incident.rate(),
            levels: REDIRECT_LEVELS,
            evidence: format!(
                "{} of its commands got MOVED: {} ({}) for {} ({}).{asked}",
                percent(part),
                counted(self.moved, "round trip"),
                rate(incident.rate()),
                counted(self.slots.len() as u64, "slot"),
                some_of(&slots, 4)
            ),
            remedy: format!(
                "Its slot map is stale. Use a cluster client that reloads the map on MOVED, or restart it. That removes those round trips, and {} of waiting.",
                micros(self.wasted_us)
            ),
            figures: json!({"moved": self.moved, "asked": self.asked, "share": part, "slots": slots}),
            prediction: json!({"round_trips_removed": self.moved, "waiting_removed_us": self.wasted_us}),
            options: option("client", &incident.subject),
        })
    }
}
