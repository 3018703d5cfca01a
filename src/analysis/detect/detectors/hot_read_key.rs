//! `hot-read-key`: one key, mostly read, takes a large share of a server's commands.

use super::{costly_command, empty_polling, lock_contention, stampede};
use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::Figure;
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::heat;
use crate::analysis::detect::hot_key::{self, Advice, KeyHeat, READS};
use crate::analysis::detect::incident::Incident;
use crate::analysis::summary::KeyRole;
use crate::analysis::window::Window;
use crate::units::{percent, share};
use serde_json::json;

const KIND: &str = "hot-read-key";
const CACHED_100MS: Figure = Figure::Sum("cached_100ms");
const CACHED_1S: Figure = Figure::Sum("cached_1s");

pub struct HotReadKeys;

impl Detector for HotReadKeys {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let keys = hot_key::hot_keys(window).filter(|key| key.uses.reads >= key.uses.writes);
        keys.map(|key| {
            hot_key::incident(KIND, key, window)
                .with(CACHED_100MS, key.uses.cached_100ms)
                .with(CACHED_1S, key.uses.cached_1s)
        })
        .collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        let is_its_traffic = other.kind == "read-burst" || other.kind == "big-value" && other.actions != [Action::Page];
        own.fills(other) || is_its_traffic && own.involves(&other.subject)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let heat = KeyHeat::of(incident, context).filter(|_| !is_explained(incident, context))?;
        if heat.role != Some(KeyRole::CacheEntry) {
            return heat.verdict(incident, heat.advice_by_role());
        }
        let [reads, cached_100ms, cached_1s] = context.needed(incident, [READS, CACHED_100MS, CACHED_1S])?;
        let [brief, long] = [cached_100ms, cached_1s].map(|cached| share(cached, reads));
        let [one, two] = [1.0, 2.0].map(|replicas| 1.0 - heat.share * heat.read_share * replicas / (replicas + 1.0));
        let is_cluster = context
            .cluster
            .is_some_and(|cluster| cluster.nodes.iter().any(|node| Some(&node.name) == incident.server.as_ref()));
        let remedy = format!(
            "If its readers can bear a value that is a moment old, cache it in each client host: a TTL of 100 ms removes \
             {} of its reads, 1 s removes {}. Or share its reads with replicas{}: one leaves the primary {} of its \
             commands, two leave {}.",
            percent(brief),
            percent(long),
            if is_cluster { ", after READONLY on each connection" } else { "" },
            percent(one),
            percent(two),
        );
        let prediction = json!({
            "reads_removed_by_100ms_cache": brief,
            "reads_removed_by_1s_cache": long,
            "primary_load_with_1_replica": one,
            "primary_load_with_2_replicas": two,
        });
        heat.verdict(incident, Advice { remedy, actions: vec![Action::Cache, Action::Replicas], prediction })
    }
}

/// Whether another kind of finding says why a key is hot.
pub fn is_explained(heat: &Incident, context: &Context) -> bool {
    let reasons = [stampede::explains, costly_command::explains, lock_contention::explains, empty_polling::explains];
    reasons.iter().any(|explains| explains(heat, context))
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::analysis::server_time::simulation::{Clients, GETS, Simulation};
    use crate::decode::testing::{Conn, Scene};
    use serde_json::json;

    /// For three seconds, beside 400 other commands a second.
    fn reading(times_a_second: usize, millis: i64) -> Scene {
        let mut scene = Scene::with_background(3000, 400);
        for time in (0..millis).step_by(1000 / times_a_second) {
            scene.call(time, Conn::from(2), "GET banner", "$1\r\nv\r\n");
        }
        scene
    }

    #[test]
    fn a_key_with_most_of_the_reads_is_hot_and_a_cache_is_replayed() {
        let found = only_finding(reading(1000, 3000), "hot-read-key banner");
        assert_eq!((&found["figures"]["count"], &found["clients"][0]), (&3000.into(), &"10.0.1.2".into()));
        assert!((found["figures"]["share"].as_f64().unwrap() - 1000.0 / 1400.0).abs() < 0.001);
        assert!((found["prediction"]["reads_removed_by_100ms_cache"].as_f64().unwrap() - 0.99).abs() < 0.001);
        assert_eq!((&found["severity"], &found["actions"]), (&"notice".into(), &json!(["cache", "replicas"])));
        assert!(!found["remedy"].as_str().unwrap().contains("READONLY"));
    }

    #[test]
    fn it_is_a_warning_only_on_a_crowded_server_that_it_helps_to_fill() {
        let severity = |others: Clients, rate| {
            let hot = Clients { connections: 40, rate, call: |_| ("GET banner".into(), 1) };
            let found = findings(Simulation { millis: 700, ..Simulation::of(&[others, hot]) }.scene());
            found.into_iter().find(|(title, _)| title == "hot-read-key banner").unwrap().1["severity"].take()
        };
        let costly =
            Clients { connections: 8, rate: 1500.0, call: |random| (format!("SINTER s:{}", random.u8(..)), 500) };
        assert_eq!(
            [severity(GETS, 70_000.0), severity(GETS, 30_000.0), severity(costly, 3000.0)],
            ["warning", "notice", "notice"]
        );
    }

    #[test]
    fn keys_that_come_in_every_script_do_not_hide_it() {
        let mut scene = reading(1000, 3000);
        let keys: Vec<_> = ('a'..='n').map(|name| format!("jobs:{name}")).collect();
        (0..3000).for_each(|time| scene.call(time, Conn::from(3), &format!("FCALL f 14 {}", keys.join(" ")), ":1\r\n"));
        let found = only_finding(scene, "hot-read-key banner");
        assert!((found["figures"]["share"].as_f64().unwrap() - 1000.0 / 2400.0).abs() < 0.001);
    }

    #[test]
    fn what_must_be_fresh_is_not_cached() {
        let actions = |lines: &[&str]| {
            let mut scene = Scene::default();
            (0..3000)
                .for_each(|time| scene.call(time, Conn::from(2), lines[time as usize % lines.len()], "$1\r\nv\r\n"));
            only_finding(scene, "hot-read-key k")["actions"].take()
        };
        assert_eq!(actions(&["WATCH k", "GET k", "SET k v"]), json!(["rewrite"]));
        assert_eq!(actions(&["ZSCAN k 0"]), json!(["page", "call-less"]));
        assert_eq!(
            [actions(&["GET k", "GET k", "SET k v"]), actions(&["SRANDMEMBER k"])],
            [(); 2].map(|()| json!(["call-less"]))
        );
    }

    #[test]
    fn a_fifth_of_the_reads_or_a_moment_is_no_heat() {
        assert_eq!([findings_in(reading(100, 3000)), findings_in(reading(1000, 900))], [[""; 0]; 2]);
    }
}
