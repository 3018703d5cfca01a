//! `connection-churn`: a host connects for a few commands at a time, or the server refuses connections.

use super::detector::Detector;
use super::finding::{Context, Verdict, option};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{CHURN_LEVELS, CHURN_RATE, CHURN_TOTAL, FEW_COMMANDS, SHORT_LIFE};
use super::window::{Span, Window};
use crate::analysis::stats::{Chunk, Names};
use crate::analysis::summary::{self, Merge, Top};
use crate::capture::counters;
use crate::decode::Host;
use crate::decode::resp::ErrorCode;
use crate::decode::session::Event;
use crate::units::{count, counted, rate, share};
use serde_json::json;

const MOST_HOSTS: usize = 4096;
const HOSTS_NOTED: usize = 16;

pub struct Churn(Top<Host, (Connections, Span)>);

counters! {
    Connections { short, commands, lifetime_us, refused, }
}

impl Merge for Connections {
    fn absorb(&mut self, other: &Connections) {
        *self += *other;
    }
}

impl summary::Counted for (Connections, Span) {
    fn count(&self) -> u64 {
        self.0.short + self.0.refused
    }
}

impl Default for Churn {
    fn default() -> Self {
        Churn(Top::new(MOST_HOSTS))
    }
}

impl Detector for Churn {
    fn observe(&mut self, counted: &Chunk, _: &Window) {
        for event in counted.events {
            let (link, one) = match *event {
                Event::Closed {
                    link,
                    lifetime: lifetime @ 0..SHORT_LIFE,
                    commands: commands @ ..=FEW_COMMANDS,
                    ..
                } => (link, Connections { short: 1, commands, lifetime_us: lifetime as u64 / 1000, refused: 0 }),
                Event::Refused { link, code: ErrorCode::MAXCLIENTS, .. } => {
                    (link, Connections { refused: 1, ..Connections::default() })
                }
                _ => continue,
            };
            let (connections, span) = self.0.row(&link.client.host);
            *connections += one;
            span.add(event.time());
        }
    }

    fn close(&mut self, window: &Window, _: Names, found: &mut Incidents) {
        let hosts = std::mem::take(self).0;
        let hosts = hosts.ranked();
        // A fleet can churn although no host of it stands out.
        let is_fleet = hosts.iter().map(|(_, (it, _), _)| it.short).sum::<u64>() >= 10 * CHURN_RATE;
        let is_churning =
            |it: &Connections| it.refused > 0 || it.short as f64 >= CHURN_RATE as f64 * window.seconds() || is_fleet;
        for (host, &(connections, span), _) in
            hosts.into_iter().filter(|(_, (it, _), _)| is_churning(it)).take(HOSTS_NOTED)
        {
            let amount = connections.short + connections.refused;
            let incident = Incident::new(
                Kind::ConnectionChurn,
                host.to_string(),
                window,
                span,
                amount,
                Evidence::Churn(connections),
            );
            found.add(Incident { clients: [(host.to_string(), amount)].into(), ..incident });
        }
    }
}

impl Connections {
    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let retried: u64 =
            context.others(Kind::RetryStorm).filter_map(|storm| storm.clients.get(&incident.subject)).sum();
        let all: u64 = context.others(Kind::ConnectionChurn).map(|it| it.amount).sum();
        let is_churn = self.short >= CHURN_TOTAL || all >= 4 * CHURN_TOTAL && self.short >= CHURN_RATE / 2;
        if self.refused == 0 && (!is_churn || 2 * retried >= self.short) {
            return None;
        }
        let per_second = self.short as f64 / incident.seconds;
        let commands = share(self.commands, self.short);
        // Little's law gives the connections in use at once, and a pool wants room for peaks.
        let pool = (4.0 * self.lifetime_us as f64 / 1e6 / incident.seconds).ceil().max(2.0) as u64;
        let churn = is_churn.then(|| {
            format!(
                "It opened {} ({}) for {commands:.1} commands each.",
                counted(self.short, "connection"),
                rate(per_second)
            )
        });
        let refusals = (self.refused > 0).then(|| {
            format!("The server refused {} of its connections, because maxclients was reached.", count(self.refused))
        });
        let pooling = is_churn.then(|| {
            format!(
                "Keep connections open: a pool of {pool} carries this load, and removes {} handshakes.",
                count(self.short.saturating_sub(pool))
            )
        });
        let room = (self.refused > 0).then(|| "Cap the pools of all hosts below maxclients, close idle connections with the timeout setting, or raise maxclients.".to_owned());
        let sentences = |parts: [Option<String>; 2]| parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Some(Verdict {
            measure: if self.refused > 0 { per_second.max(CHURN_LEVELS[1]) } else { per_second },
            levels: CHURN_LEVELS,
            evidence: sentences([churn, refusals]),
            remedy: sentences([pooling, room]),
            figures: json!({"connections": self.short, "rate": per_second, "commands_per_connection": commands, "refused": self.refused}),
            prediction: json!({"pool_size": is_churn.then_some(pool)}),
            options: option("client", &incident.subject),
        })
    }
}
