//! `fan-out`: each message of a channel is copied to many subscribers, and the copies add up.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{Figure, KeySet};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::strain::Strain;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::BANDWIDTH_LEVELS;
use crate::analysis::window::Broadcast;
use crate::analysis::window::Window;
use crate::printable;
use crate::units::{bandwidth, count, counted, rate, share};
use serde_json::json;

const KIND: &str = "fan-out";
const PUBLISHES: Figure = Figure::Sum("publishes");
const BYTES: Figure = Figure::Sum("bytes");

/// Deliveries for each message, and the deliveries or the bytes in a second from which they are a load.
const MANY_COPIES: u64 = 10;
const LEAST_RATE: f64 = 500.0;
const LEAST_BANDWIDTH: f64 = 500e3;
const CHANNELS_NOTED: usize = 16;

pub struct FanOut;

impl Detector for FanOut {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(_, it, _): (_, &Broadcast, _)| {
            Incident::new(KIND, Subject::Channel(printable::text(&it.channel).into()), window, it.span, it.deliveries)
                .straining(window.server(it.server), it.server_ns)
                .by(it.publishers.counts())
                .with_keys(0, KeySet { keys: it.receivers.clone(), uses: it.deliveries, span: it.span })
                .with(PUBLISHES, it.publishes)
                .with(BYTES, it.bytes)
        };
        let channels = window.channels.0.ranked().into_iter();
        channels.filter(|(_, it, _)| it.deliveries > it.publishes).take(CHANNELS_NOTED).map(note).collect()
    }

    /// A few messages a second can make many deliveries.
    fn matters_when_idle(&self) -> bool {
        true
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
            || matches!(other.kind, "costly-command" | "stall") && other.subject.name().ends_with("PUBLISH")
    }

    fn gauge(&self) -> Gauge {
        Gauge::Own("its deliveries", |summary, _, channel| {
            summary.per_second(summary.channels.known(channel.name(), |it| it.delivered_bytes)?).map(bandwidth)
        })
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [publishes, bytes] = context.needed(incident, [PUBLISHES, BYTES])?;
        let deliveries = incident.amount;
        let receivers = incident.evidence.key_sets.get(&0)?.keys.count();
        let [per_second, flow] = [deliveries, bytes].map(|amount| amount as f64 / incident.seconds());
        let is_wide = deliveries >= MANY_COPIES * publishes && receivers >= MANY_COPIES;
        if !is_wide || per_second < LEAST_RATE && flow < LEAST_BANDWIDTH || !context.has_lasted(incident) {
            return None;
        }
        let strain = Strain::of(incident, context);
        let copies = (publishes > 0).then(|| share(deliveries, publishes));
        let source = match copies {
            Some(copies) => format!("{}, each delivered {copies:.0} times,", counted(publishes, "message")),
            None => "Messages from a script or another node".into(),
        };
        Some(Verdict {
            severity: strain.severity.max(Severity::of(flow, BANDWIDTH_LEVELS)),
            evidence: format!(
                "{source} made {} deliveries to about {} connections: {}, {}.{}",
                count(deliveries),
                count(receivers),
                rate(per_second),
                bandwidth(flow),
                strain.sentence()
            ),
            remedy:
                "Publish fewer or smaller messages, subscribe once for each host, or use narrower channels so that \
                     subscribers get only what they need."
                    .into(),
            actions: vec![Action::CallLess, Action::Shrink],
            figures: json!({"publishes": publishes, "deliveries": deliveries, "deliveries_per_publish": copies, "connections": receivers, "bytes_per_second": flow}),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
    use crate::decode::testing::{Conn, Scene};

    fn publishing(subscribers: u16, millis: usize, size: usize) -> Scene {
        let mut scene = Scene::default();
        let message = format!("*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n${size}\r\n{}\r\n", "v".repeat(size));
        let times = (10..3000).step_by(millis);
        times.clone().for_each(|time| scene.call(time, Conn::from(1), "PUBLISH news v", ":1\r\n"));
        for conn in (0..subscribers).map(|port| Conn { port, ..Conn::from(2) }) {
            scene.call(0, conn, "SUBSCRIBE news", "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n");
            times.clone().for_each(|time| scene.answer(time + 1, conn, &message));
        }
        scene
    }

    #[test]
    fn many_copies_are_found_and_are_a_warning_by_their_bytes() {
        let found = only_finding(publishing(20, 20, 10), "fan-out news");
        assert!(found["figures"]["deliveries_per_publish"] == 20.0 && found["clients"][0] == "10.0.1.1", "{found}");
        assert_eq!(
            [&found, &only_finding(publishing(20, 200, 120_000), "fan-out news")].map(|it| &it["severity"]),
            ["notice", "warning"]
        );
    }

    #[test]
    fn few_subscribers_or_few_messages_are_none() {
        assert_eq!([findings_in(publishing(9, 5, 10)), findings_in(publishing(20, 50, 10))], [[""; 0]; 2]);
    }

    #[test]
    fn a_diff_gives_the_traffic_of_deliveries() {
        assert_eq!(relief(publishing(20, 20, 10), publishing(2, 20, 10)), "its deliveries 44.1 kB/s → 4.41 kB/s");
    }
}
