//! `retry-storm`: clients give up, reconnect and ask again.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{CLIENTS, Figure};
use crate::analysis::detect::finding::Severity;
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::{Chunk, Item, ServerId};
use crate::analysis::window::{Senders, Window};
use crate::decode::Host;
use crate::decode::session::{Event, Exchange};
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use crate::units::{count, counted, micros};
use hashbrown::HashMap;
use serde_json::json;
use std::collections::BTreeMap;

const KIND: &str = "retry-storm";
const ABANDONED: Figure = Figure::Sum("abandoned");
const WAITED_US: Figure = Figure::Sum("waited_us");
const ABANDONED_RETRIES: Figure = Figure::Sum("abandoned_retries");

/// A client that hangs up sooner never meant to wait for the reply.
const TIMEOUT: Nanos = 5 * MILLISECOND;
const RETRY_PATIENCE: Nanos = 10 * SECOND;
/// A restarted process abandons a few requests, and repeats none.
const RETRIES: u64 = 20;
const RETRY_LEVELS: Levels = [RETRIES as f64, 1000.0];
const MOST_REMEMBERED: usize = 1 << 15;
const MOST_ALIKE: usize = 1024;

#[derive(Default)]
pub struct RetryStorms {
    /// By host and request, when and on which connection it was given up and not yet asked again.
    abandoned: HashMap<(Host, u64), Vec<(Nanos, u32)>>,
    /// When each connection gave up.
    quitters: HashMap<u32, Nanos>,
    servers: BTreeMap<ServerId, Retries>,
}

#[derive(Default)]
struct Retries {
    span: Span,
    senders: Senders,
    abandoned: u64,
    waited_us: u64,
    retries: u64,
    abandoned_retries: u64,
}

impl Detector for RetryStorms {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn observe(&mut self, chunk: &Chunk) {
        if chunk.is_usual && self.abandoned.is_empty() {
            return;
        }
        for &Item { event, server, .. } in chunk.items {
            match *event {
                Event::Exchange(ref exchange) if !self.abandoned.is_empty() => self.check_for_retry(exchange, server),
                Event::GaveUp { link, time, waited: waited @ TIMEOUT.., request }
                    if self.quitters.len() < MOST_REMEMBERED =>
                {
                    let alike = self.abandoned.entry((link.client.host, request)).or_default();
                    alike.extend((alike.len() < MOST_ALIKE).then_some((time, link.id)));
                    self.quitters.insert(link.id, time);
                    let retries = self.servers.entry(server).or_default();
                    retries.abandoned += 1;
                    retries.waited_us += waited as u64 / 1000;
                    retries.span.join(Span { start: time - waited, end: time });
                    retries.senders.add(link.client.host);
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let is_recent = |time: Nanos| window.span.end - time < RETRY_PATIENCE;
        self.quitters.retain(|_, time| is_recent(*time));
        self.abandoned.retain(|_, alike| {
            alike.retain(|&(time, _)| is_recent(time));
            !alike.is_empty()
        });
        let note = |(server, it): (ServerId, Retries)| {
            let server = &window.server(server).name;
            Incident::new(KIND, Subject::Server(server.clone()), window, it.span, it.retries)
                .on(server)
                .by(it.senders.counts())
                .with(ABANDONED, it.abandoned)
                .with(WAITED_US, it.waited_us)
                .with(ABANDONED_RETRIES, it.abandoned_retries)
        };
        std::mem::take(&mut self.servers).into_iter().map(note).collect()
    }

    fn gauge(&self) -> Gauge {
        Gauge::Errors
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let retries = incident.amount;
        let [abandoned, waited_us, abandoned_retries] =
            context.needed(incident, [ABANDONED, WAITED_US, ABANDONED_RETRIES])?;
        let originals = abandoned.saturating_sub(abandoned_retries).max(1);
        let timeout_us = waited_us.checked_div(abandoned)?;
        let amplification = 1.0 + retries as f64 / originals as f64;
        (retries >= RETRIES).then(|| Verdict {
            severity: Severity::of(retries as f64, RETRY_LEVELS),
            evidence: format!(
                "Clients gave up after about {} and asked again on other connections: {} became {} attempts, {amplification:.1} times the load.",
                micros(timeout_us),
                counted(originals, "request"),
                count(originals + retries)
            ),
            remedy: "Wait longer before each retry, with jitter, and cap retries at a tenth of the requests. A write that \
                     was given up may still run, so repeat only those that are safe to run twice."
                .into(),
            actions: vec![Action::BackOff],
            figures: json!({"requests": originals, "abandoned": abandoned, "retries": retries, "amplification": amplification, "timeout_us": timeout_us}),
            ..Verdict::default()
        })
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
        let retries = self.servers.entry(server).or_default();
        retries.retries += 1;
        retries.abandoned_retries += u64::from(self.quitters.contains_key(&link.id));
        retries.span.add(time);
    }
}

/// How many connections a host gave up while it waited for a reply.
pub fn abandoned_by(host: &Subject, context: &Context) -> u64 {
    let clients = context.incidents.of_kind(KIND).flat_map(|storm| storm.evidence.list(CLIENTS));
    clients.filter(|&(client, _)| client == host).map(|(_, count)| count).sum()
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// A hundred times, a client waits so long, hangs up, and sends `next` on a new connection.
    fn giving_up(patience: i64, next: &str) -> Scene {
        let mut scene = Scene::with_background(3000, 400);
        for port in 0..100 {
            let time = 20 * i64::from(port);
            let first = Conn { port, ..Conn::from(2) };
            scene.ask(time, first, &format!("GET order:{port}"));
            scene.hang_up(time + patience, first);
            scene.call(time + patience + 1, Conn { port: 1000 + port, ..first }, &format!("{next}:{port}"), "$-1\r\n");
        }
        scene
    }

    #[test]
    fn requests_that_are_given_up_and_repeated_are_a_storm_and_no_churn() {
        let found = only_finding(giving_up(10, "GET order"), "retry-storm 10.0.0.1:6379");
        let figures = ["requests", "retries", "timeout_us"].map(|name| found["figures"][name].as_u64().unwrap());
        assert_eq!((figures, &found["figures"]["amplification"]), ([100, 100, 10_000], &2.0.into()));
    }

    #[test]
    fn a_client_that_asks_something_else_or_never_waited_does_not_retry() {
        assert_eq!(findings_in(giving_up(10, "GET other")), [""; 0]);
        assert_eq!(findings_in(giving_up(4, "GET order")), ["connection-churn 10.0.1.2"]);
    }
}
