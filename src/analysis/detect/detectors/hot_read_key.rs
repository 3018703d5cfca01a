//! `hot-read-key`: one key, mostly read, takes a large share of a server's commands.

use super::{costly_command, stampede};
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::Figure;
use crate::analysis::detect::heat::{self, KeyHeat, READS};
use crate::analysis::detect::incident::Incident;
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
        let keys = heat::hot_keys(window).filter(|key| key.uses.reads >= key.uses.writes);
        keys.map(|key| {
            heat::key_incident(KIND, key, window)
                .with(CACHED_100MS, key.uses.cached_100ms)
                .with(CACHED_1S, key.uses.cached_1s)
        })
        .collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let is_effect = stampede::explains(incident, context) || costly_command::explains(incident, context);
        let heat = KeyHeat::of(incident, context).filter(|_| !is_effect)?;
        let [reads, cached_100ms, cached_1s] = context.needed(incident, [READS, CACHED_100MS, CACHED_1S])?;
        let [brief, long] = [cached_100ms, cached_1s].map(|cached| share(cached, reads));
        let [one, two] = [1.0, 2.0].map(|replicas| 1.0 - heat.share * heat.read_share * replicas / (replicas + 1.0));
        let saw_greetings = context.summary.quality.counters.late_connections == 0;
        let uses_readonly =
            Some(context.summary.commands.contains_key("READONLY")).filter(|&seen| seen || saw_greetings);
        let readonly = match uses_readonly {
            Some(true) => "is in use",
            Some(false) => "is not in use",
            None => "was not seen, but connections predate the capture",
        };
        let remedy = format!(
            "Cache it in each client host: a TTL of 100 ms removes {} of its reads, 1 s removes {}. \
             Or share its reads with replicas: one leaves the primary {} of its load, two leave {} (READONLY {readonly}).",
            percent(brief),
            percent(long),
            percent(one),
            percent(two),
        );
        let prediction = json!({
            "reads_removed_by_100ms_cache": brief,
            "reads_removed_by_1s_cache": long,
            "primary_load_with_1_replica": one,
            "primary_load_with_2_replicas": two,
            "readonly_in_use": uses_readonly,
        });
        heat.verdict(incident, &format!("{} reads", percent(heat.read_share)), remedy, prediction)
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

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
        assert_eq!((&found["severity"], &found["prediction"]["readonly_in_use"]), (&"warning".into(), &false.into()));
    }

    #[test]
    fn a_fifth_of_the_reads_or_a_moment_is_no_heat() {
        assert_eq!([findings_in(reading(100, 3000)), findings_in(reading(1000, 900))], [[""; 0]; 2]);
    }
}
