//! `retry-storm`: clients give up, reconnect and ask again.

use super::detector::Detector;
use super::finding::{Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{RETRIES, RETRY_LEVELS, RETRY_PATIENCE, TIMEOUT};
use super::window::{Senders, Span, Window};
use crate::analysis::stats::{Chunk, Names, ServerId};
use crate::analysis::summary::Merge;
use crate::capture::counters;
use crate::decode::Host;
use crate::decode::session::{Event, Exchange};
use crate::time::Nanos;
use crate::units::{count, counted, micros};
use hashbrown::HashMap;
use serde_json::json;
use std::collections::BTreeMap;

const MOST_REMEMBERED: usize = 1 << 15;
const MOST_ALIKE: usize = 1024;
/// The share of requests that a retry budget lets be repeated.
const BUDGET: f64 = 0.1;

#[derive(Default)]
pub struct RetryStorms {
    /// By host and request, when and on which connection it was given up and not yet asked again.
    abandoned: HashMap<(Host, u64), Vec<(Nanos, u32)>>,
    /// When each connection gave up.
    quitters: HashMap<u32, Nanos>,
    servers: BTreeMap<ServerId, (Retries, Span, Senders)>,
}

counters! {
    Retries { abandoned, waited_us, retries, abandoned_retries, }
}

impl Merge for Retries {
    fn absorb(&mut self, other: &Retries) {
        *self += *other;
    }
}

impl Detector for RetryStorms {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        for (event, &server) in counted.events.iter().zip(counted.servers) {
            match *event {
                Event::Exchange(ref exchange) if !self.abandoned.is_empty() => self.check_for_retry(exchange, server),
                Event::GaveUp { link, time, waited: waited @ TIMEOUT.., request }
                    if self.quitters.len() < MOST_REMEMBERED =>
                {
                    let alike = self.abandoned.entry((link.client.host, request)).or_default();
                    alike.extend((alike.len() < MOST_ALIKE).then_some((time, link.id)));
                    self.quitters.insert(link.id, time);
                    let (retries, span, senders) = self.servers.entry(server).or_default();
                    *retries += Retries { abandoned: 1, waited_us: waited as u64 / 1000, ..Retries::default() };
                    span.add(time - waited);
                    span.add(time);
                    senders.add(link.client.host);
                }
                _ => {}
            }
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        self.quitters.retain(|_, time| window.end - *time < RETRY_PATIENCE);
        self.abandoned.retain(|_, alike| {
            alike.retain(|(time, _)| window.end - time < RETRY_PATIENCE);
            !alike.is_empty()
        });
        for (server, (retries, span, senders)) in std::mem::take(&mut self.servers) {
            let incident = Incident::new(
                Kind::RetryStorm,
                names.server(server),
                window,
                span,
                retries.retries,
                Evidence::RetryStorm(retries),
            );
            found.add(Incident { server: Some(names.server(server).into()), clients: senders.counts(), ..incident });
        }
    }
}

impl RetryStorms {
    fn check_for_retry(&mut self, exchange: &Exchange, server: ServerId) {
        let link = exchange.link;
        let time = exchange.request.time;
        let Some(alike) = self.abandoned.get_mut(&(link.client.host, exchange.request.identity())) else { return };
        // The request may leave just before the old connection is closed.
        let Some(attempt) =
            alike.iter().rposition(|&(gave_up, old_link)| gave_up - TIMEOUT / 2 <= time && old_link != link.id)
        else {
            return;
        };
        alike.remove(attempt);
        let (retries, span, _) = self.servers.entry(server).or_default();
        *retries += Retries {
            retries: 1,
            abandoned_retries: self.quitters.contains_key(&link.id).into(),
            ..Retries::default()
        };
        span.add(time);
    }
}

impl Retries {
    pub(super) fn judge(&self, incident: &Incident) -> Option<Verdict> {
        let originals = self.abandoned.saturating_sub(self.abandoned_retries).max(1);
        let timeout_us = self.waited_us.checked_div(self.abandoned)?;
        let amplification = 1.0 + self.retries as f64 / originals as f64;
        (self.retries >= RETRIES).then(|| Verdict {
            measure: self.retries as f64,
            levels: RETRY_LEVELS,
            evidence: format!(
                "Clients gave up after about {} and asked again on other connections: {} became {} attempts, {amplification:.1} times the load.",
                micros(timeout_us),
                counted(originals, "request"),
                count(originals + self.retries)
            ),
            remedy: format!(
                "Raise the timeout to about {}, the time that those attempts took together, and back off with jitter. \
                 A retry budget of 10% would have allowed {} of the {} retries.",
                micros((timeout_us as f64 * amplification) as u64),
                count((BUDGET * originals as f64).ceil() as u64),
                count(self.retries)
            ),
            figures: json!({"requests": originals, "abandoned": self.abandoned, "retries": self.retries, "amplification": amplification, "timeout_us": timeout_us}),
            prediction: json!({"timeout_us": (timeout_us as f64 * amplification) as u64, "amplification_with_budget": amplification.min(1.0 + BUDGET)}),
            options: option("server", &incident.subject),
        })
    }
}
