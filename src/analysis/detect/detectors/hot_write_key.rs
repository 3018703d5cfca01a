//! `hot-write-key`: one key, mostly written, takes a large share of a server's commands.

use super::{costly_command, stampede};
use crate::analysis::cluster::shares;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::Figure;
use crate::analysis::detect::heat::{self, KeyHeat, WRITES};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::thresholds;
use crate::analysis::window::Window;
use crate::decode::key;
use crate::printable;
use crate::units::{percent, share, some_of};
use serde_json::{Value, json};

const KIND: &str = "hot-write-key";
const BATCHED: Figure = Figure::Sum("batched");
/// A stripe should take half of what makes a key hot.
const STRIPE_SHARE: f64 = thresholds::HOT_SHARE / 2.0;
/// Suffixes are chosen from so many.
const SUFFIXES: usize = 256;

pub struct HotWriteKeys;

impl Detector for HotWriteKeys {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let keys = heat::hot_keys(window).filter(|key| key.uses.writes > key.uses.reads);
        keys.map(|key| heat::key_incident(KIND, key, window).with(BATCHED, key.uses.batched)).collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let is_effect = stampede::explains(incident, context) || costly_command::explains(incident, context);
        let heat = KeyHeat::of(incident, context).filter(|_| !is_effect)?;
        let [writes, batched] = context.needed(incident, [WRITES, BATCHED])?;
        let batched = share(batched, writes);
        let batching = format!(
            "each client host sends its writes as one every 100 ms, which removes {} of them",
            percent(batched)
        );
        let (remedy, mut prediction) = match stripe_over_nodes(incident, &heat, context) {
            Some(Striping::Futile) => {
                (format!("Batch: {batching}. Stripes would only add to a busier node."), json!({"stripes": null}))
            }
            Some(Striping::Helps(striping, prediction)) => (format!("{striping} Or batch: {batching}."), prediction),
            None => {
                let stripes = (heat.share / STRIPE_SHARE).ceil();
                let remedy = format!(
                    "Batch: {batching}. Stripes help only across nodes, and it would take {stripes} or more: \
                     capture all nodes of a cluster, or preview one with --as-cluster N."
                );
                (remedy, json!({"stripes": stripes as u64}))
            }
        };
        prediction["writes_removed_by_batching"] = batched.into();
        heat.verdict(incident, &format!("{} writes", percent(1.0 - heat.read_share)), remedy, prediction)
    }
}

enum Striping {
    Futile,
    /// With the remedy and its prediction.
    Helps(String, Value),
}

/// None unless all nodes of a cluster were captured.
fn stripe_over_nodes(incident: &Incident, heat: &KeyHeat, context: &Context) -> Option<Striping> {
    let cluster = context.cluster?;
    let others = context.other_load(incident, heat.slot)?;
    let nodes = others.len();
    let each = (incident.rate() / (others.iter().sum::<f64>() + incident.rate()) / STRIPE_SHARE).ceil() as usize;
    let name = printable::bytes(&incident.subject.to_string());
    let node_of = |suffix: usize| cluster.owner(redis_protocol::redis_keyslot(&stripe(&name, suffix)));
    let on_node = |node| (0..SUFFIXES).filter(move |&suffix| node_of(suffix) == node).take(each);
    let mut suffixes: Vec<_> = (0..nodes).filter(|_| context.has_real_names).flat_map(on_node).collect();
    suffixes.sort_unstable();
    let (homes, choice): (Vec<_>, _) = match suffixes.first() {
        Some(&first) => (
            suffixes.iter().copied().map(node_of).collect(),
            format!("The suffixes {} (as in {})", some_of(&suffixes, 24), printable::text(&stripe(&name, first))),
        ),
        // Which suffix lands on which node would tell much of a hidden key's checksum.
        None => (
            (0..nodes * each).map(|stripe| stripe % nodes).collect(),
            "The report without --redact lists suffixes that".into(),
        ),
    };
    let busiest_share = |homes: &[usize]| {
        let mut loads = others.clone();
        homes.iter().for_each(|&node| loads[node] += incident.rate() / homes.len() as f64);
        shares(&loads).into_iter().fold(0.0, f64::max)
    };
    let (before, after) = (busiest_share(&[cluster.owner(heat.slot.index())]), busiest_share(&homes));
    if after >= before {
        return Some(Striping::Futile);
    }
    let remedy = format!(
        "Write to one of {} stripes at random and read them all. {choice} land evenly on the nodes, \
         and the busiest node's share falls from {} to {}.",
        homes.len(),
        percent(before),
        percent(after),
    );
    let prediction = json!({
        "stripes": homes.len(),
        "suffixes": (!suffixes.is_empty()).then_some(suffixes),
        "busiest_node_share_before": before,
        "busiest_node_share_after": after,
    });
    Some(Striping::Helps(remedy, prediction))
}

/// The suffix goes into the hash tag if there is one, because nothing outside it moves the key.
fn stripe(name: &[u8], suffix: usize) -> Vec<u8> {
    let at = key::tag(name).map_or(name.len(), |tag| memchr::memchr(b'{', name).unwrap_or(0) + 1 + tag.len());
    [&name[..at], format!(":{suffix}").as_bytes(), &name[at..]].concat()
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    fn counting(stripes: i64) -> Scene {
        let mut scene = Scene::with_background(3000, 400);
        for time in 0..3000 {
            scene.call(time, Conn::from(2), &format!("INCR visits{}", "+".repeat((time % stripes) as usize)), ":1\r\n");
        }
        scene
    }

    #[test]
    fn a_counter_is_hot_and_its_stripes_are_not() {
        let found = only_finding(counting(1), "hot-write-key visits");
        assert!((found["prediction"]["writes_removed_by_batching"].as_f64().unwrap() - 0.99).abs() < 0.001);
        assert_eq!(found["prediction"]["stripes"], 6);
        assert_eq!(findings_in(counting(6)), [""; 0]);
    }

    #[test]
    fn stripes_are_not_advised_where_another_node_is_busier_still() {
        let mut scene = Scene::with_cluster(3000, 300);
        for time in 0..3000 {
            scene.call_owner(time, 2, "INCR a", ":1\r\n");
            (0..3).for_each(|_| scene.call_owner(time, 3, "GET b", "$1\r\nv\r\n"));
        }
        let mut analysis = crate::analysis::detect::analysis_of(scene);
        let report = crate::report::Report::new(&mut analysis, &Default::default(), Default::default());
        let found = report.findings.iter().find(|finding| finding.kind == "hot-write-key").unwrap();
        assert!(found.remedy.ends_with("only add to a busier node.") && found.prediction["stripes"].is_null());
    }

    #[test]
    fn a_suffix_goes_where_it_moves_the_key() {
        assert_eq!([super::stripe(b"a:{b}:c", 7), super::stripe(b"a:{}", 7)], [&b"a:{b:7}:c"[..], b"a:{}:7"]);
    }
}
