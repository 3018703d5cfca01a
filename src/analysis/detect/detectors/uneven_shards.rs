//! `uneven-shards`: servers that are no cluster divide a pattern's keys among them, and one has most of the load.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::SERVERS;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::strain::Strain;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{HOT_USES, IMBALANCE};
use crate::analysis::summary::{LEAST_KEYS, Summary};
use crate::analysis::window::Window;
use crate::units::{percent, rate, share};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

const KIND: &str = "uneven-shards";
/// A shard has at least so many of the pattern's busiest keys, which one client host also uses on the others.
const KEYS_OF_A_SHARD: usize = 5;

pub struct UnevenShards;

impl Detector for UnevenShards {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, _: &Window) -> Vec<Incident> {
        Vec::new()
    }

    fn note_whole(&self, context: &Context) -> Vec<Incident> {
        let summary = context.summary;
        let note = |shards: BTreeSet<&str>| {
            let per_second = |name: &str| {
                summary.servers.get(name).map(|it| it.usage.counts.count as f64 / it.watched.seconds().max(1.0))
            };
            let loads: Vec<_> = shards.into_iter().filter_map(|name| Some((per_second(name)? as u64, name))).collect();
            let &(most, name) = loads.iter().max()?;
            let incident =
                Incident::new(KIND, Subject::Server(name.into()), &Window::default(), summary.spans.hull()?, most);
            Some(
                incident
                    .on(name)
                    .listing(SERVERS, loads.iter().map(|&(load, name)| (Subject::Server(name.into()), load))),
            )
        };
        shards(summary).into_iter().filter(|_| context.cluster.is_none()).filter_map(note).collect()
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let loads = incident.evidence.busiest(SERVERS);
        let (most, all) = (incident.amount, loads.iter().map(|(_, load)| load).sum());
        if most < 2 * HOT_USES || (most as f64) < IMBALANCE * share(all - most, loads.len() as u64 - 1) {
            return None;
        }
        let busy = context.summary.busy_share(incident.subject.name()).map(|share| share.mean);
        let strain = busy.map_or(Strain::of_rate(most as f64), Strain::of_busy);
        Some(Verdict {
            severity: strain.severity,
            evidence: format!(
                "It had {} of the commands ({}) of {} servers that divide keys among them.{}",
                percent(share(most, all)),
                rate(most as f64),
                loads.len(),
                strain.sentence()
            ),
            remedy: "They are no Redis Cluster, so a client or a proxy chooses the server. See which keys this one has, and \
                     relieve it of the busiest, or give them a server of their own."
                .into(),
            actions: vec![Action::Isolate],
            figures: json!({"share": share(most, all), "rate": most, "rates": loads.into_iter().collect::<BTreeMap<_, _>>()}),
            ..Verdict::default()
        })
    }
}

/// The sets of servers among which one client host divides the keys of a pattern.
fn shards(summary: &Summary) -> BTreeSet<BTreeSet<&str>> {
    let mut keys: Vec<_> = summary.keys.rows.values().collect();
    keys.sort_by_key(|key| std::cmp::Reverse(key.usage.counts.count));
    let mut families = BTreeMap::<(&str, &str), BTreeMap<&str, usize>>::new();
    let mut copied = BTreeSet::new();
    for key in keys.into_iter().take(LEAST_KEYS) {
        // A replica has the same keys.
        copied.extend((key.servers.iter().len() > 1).then_some(key.pattern.as_str()));
        for ((host, _), (server, _)) in key.clients.iter().zip(key.servers.iter().cycle()) {
            *families.entry((&key.pattern, host)).or_default().entry(server).or_default() += 1;
        }
    }
    let divided = families.into_iter().filter(|((pattern, _), _)| !copied.contains(pattern));
    let servers =
        divided.map(|(_, servers)| servers.into_iter().filter(|it| it.1 >= KEYS_OF_A_SHARD).map(|it| it.0).collect());
    servers.filter(|servers: &BTreeSet<_>| servers.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::findings_in;
    use crate::decode::Endpoint;
    use crate::decode::testing::{Conn, Scene};

    /// The first of two servers gets five reads in six.
    fn reading(key: impl Fn(u16, i64) -> String) -> Vec<String> {
        let mut scene = Scene::default();
        for time in 0..3000 {
            let port = 7001 + u16::from(time % 6 == 0);
            let conn = Conn { server: Endpoint { port, ..Conn::from(1).server }, ..Conn::from(1) };
            scene.call(time, conn, &format!("GET {}", key(port, time % 120)), "$1\r\nv\r\n");
        }
        findings_in(scene)
    }

    #[test]
    fn shards_are_found_and_a_replica_or_an_unrelated_server_is_none() {
        assert_eq!(reading(|_, id| format!("user:{id}")), ["uneven-shards 10.0.0.1:7001"]);
        assert_eq!(reading(|_, id| format!("user:{}", id / 6)), [""; 0]);
        assert_eq!(reading(|port, id| format!("{}:{id}", if port == 7001 { "user" } else { "job" })), [""; 0]);
    }
}
