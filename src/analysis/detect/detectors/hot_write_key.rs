//! `hot-write-key`: one key, mostly written, takes a large share of a server's commands.

use super::hot_read_key::is_explained;
use crate::analysis::cluster::shares;
use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, Figure};
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::heat;
use crate::analysis::detect::hot_key::{self, Advice, KeyHeat, WRITES};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::thresholds;
use crate::analysis::summary::KeyRole;
use crate::analysis::window::Window;
use crate::decode::command::Purpose;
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
        let keys = hot_key::hot_keys(window).filter(|key| key.uses.writes > key.uses.reads);
        keys.map(|key| hot_key::incident(KIND, key, window).with(BATCHED, key.uses.batched)).collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let heat = KeyHeat::of(incident, context).filter(|_| !is_explained(incident, context))?;
        let mut commands = incident.evidence.list(COMMANDS).map(|(command, _)| command.name());
        // A counter with a deadline is a rate limit, and one that falls is a stock. Their callers act on each reply.
        let is_checked = |name: &str| {
            name.starts_with("DECR")
                || name == "INCREX"
                || !matches!(Purpose::of(name), Purpose::Count | Purpose::Other)
        };
        if heat.role != Some(KeyRole::Counter) || commands.clone().any(is_checked) {
            return heat.verdict(incident, heat.advice_by_role());
        }
        let [writes, batched] = context.needed(incident, [WRITES, BATCHED])?;
        // How many fields or members the others count is unknown.
        let is_one_number = commands.all(|name| Purpose::of(name) != Purpose::Count || name.starts_with("INCR"));
        let batched = is_one_number.then(|| share(batched, writes));
        let mut advice = Advice {
            remedy: format!(
                "If no caller uses the number that it gets back, let each client host add up its increments for 100 ms{}.",
                batched.map_or(String::new(), |batched| format!(", which removes {} of the writes", percent(batched)))
            ),
            actions: vec![Action::Batch],
            prediction: json!({}),
        };
        match stripe_over_nodes(incident, &heat, context) {
            Some(Striping::Futile) => advice.remedy += " Stripes would only add to a busier node.",
            Some(Striping::Helps(striping, prediction)) => {
                advice.remedy += &striping;
                advice.actions.push(Action::Stripe);
                advice.prediction = prediction;
            }
            None if context.cluster.is_some() => {
                advice.remedy += " Capture all nodes to see whether stripes would help."
            }
            None => {}
        }
        advice.prediction["writes_removed_by_batching"] = batched.into();
        heat.verdict(incident, advice)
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
    let node_of = |suffix: usize| cluster.owner(crate::decode::key::slot_of_whole(&stripe(&name, suffix)));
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
        " Or write to one of {} stripes at random and read them all. {choice} land evenly on the nodes, \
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
    use serde_json::json;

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
        assert_eq!((&found["actions"], &found["figures"]["role"]), (&json!(["batch"]), &"counter".into()));
        assert_eq!(findings_in(counting(6)), [""; 0]);
    }

    fn taking_turns(calls: &[(&str, &str)]) -> Scene {
        let mut scene = Scene::default();
        for (time, (line, reply)) in (0..3000).zip(calls.iter().cycle()) {
            scene.call(time, Conn::from(2), line, &format!("{reply}\r\n"));
        }
        scene
    }

    #[test]
    fn a_limit_or_a_stock_is_neither_batched_nor_striped() {
        for calls in [&[("INCR k", ":1"), ("EXPIRE k 1", ":1")][..], &[("DECR k", ":1")]] {
            assert_eq!(only_finding(taking_turns(calls), "hot-write-key k")["actions"], json!(["throttle"]));
        }
        let mut abused = taking_turns(&[("FCALL limit 1 ip:0", ":1")]);
        (1..9).for_each(|id| abused.call(id, Conn::from(3), &format!("FCALL limit 1 ip:{id}"), ":1\r\n"));
        assert_eq!(only_finding(abused, "hot-write-key ip:0")["actions"], json!(["throttle"]));
        let fields = only_finding(taking_turns(&[("HINCRBY k f 1", ":1")]), "hot-write-key k");
        assert!(fields["actions"] == json!(["batch"]) && fields["prediction"]["writes_removed_by_batching"].is_null());
    }

    #[test]
    fn a_queue_a_stream_or_a_lock_that_does_its_job_is_nothing() {
        for calls in [
            &[("SADD queues q", ":0"), ("LPUSH q job", ":1"), ("BRPOP q 1", "+job")][..],
            &[("XADD s * f v", "+id"), ("XREADGROUP GROUP g c STREAMS s >", "+job"), ("XACK s g 1", ":1")],
            &[("SET lock v NX", "+OK"), ("DEL lock", ":1")],
            &[("FCALL dispatch 1 broker", ":1")],
            &[("HSET results id v", ":1"), ("HMGET results id", "+v"), ("HDEL results id", ":1")],
            &[("FCALL next 4 wait active meta events", ":1")],
        ] {
            assert_eq!(findings_in(taking_turns(calls)), [""; 0], "{calls:?}");
        }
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
