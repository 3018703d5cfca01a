//! `hot-hash-tag`: a wide tag such as `{global}` pins many keys to one slot.

use crate::analysis::cluster::shares;
use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{COMMANDS, List};
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::heat::{self, SlotHeat};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::pattern::narrowed_pattern;
use crate::analysis::summary::Counted;
use crate::analysis::window::{BusySlot, Window};
use crate::printable;
use crate::units::{count, rate, share_list, some_of};
use serde_json::json;
use std::collections::BTreeMap;

const KIND: &str = "hot-hash-tag";
/// Where the uses would go under a narrower tag. `COMMANDS` are those whose keys it would part.
const NARROWED: List = List("narrowed");

pub struct HotTags;

impl Detector for HotTags {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(slot, tag): (&BusySlot, Option<&[u8]>)| {
            let incident = heat::slot_incident(KIND, Subject::Tag(printable::text(tag?).into()), slot, window);
            let in_order = BTreeMap::from_iter(&slot.narrowed);
            Some(incident.listing(NARROWED, in_order.into_iter().map(|(&slot, &uses)| (Subject::slot(slot), uses))))
        };
        heat::hot_slots(window).filter_map(note).collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn gauge(&self) -> Gauge {
        Gauge::Own("its uses", |summary, _, tag| {
            let tags = &summary.tags;
            let most = || tags.get(tag.name()).map_or(0, Counted::count) + tags.missed(&tag.name().into());
            Some(match tags.known(tag.name(), Counted::count) {
                Some(uses) => rate(summary.per_second(uses)?),
                None => format!("below {}", rate(summary.per_second(most())?)),
            })
        })
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let heat = SlotHeat::of(incident, context)?;
        let cluster = context.cluster?;
        let server = incident.server.as_deref()?;
        let narrower = narrowed_pattern(&context.pattern(incident)?);
        let parted: BTreeMap<_, _> = incident.evidence.list(COMMANDS).collect();
        let needs = match parted.values().sum() {
            0 => "No command, script or transaction in the capture needs the wide tag.".into(),
            calls => format!(
                "First change the {} calls of {} that join keys which it would part.",
                count(calls),
                some_of(incident.evidence.busiest(COMMANDS).iter().map(|(command, _)| command), 3)
            ),
        };
        let node_shares = node_shares(incident, &heat, context).filter(|_| heat.joining_calls == 0);
        let effect = match &node_shares {
            Some([before, after]) => {
                format!("The nodes' shares go from {} to {}.", share_list(before), share_list(after))
            }
            None => format!(
                "Its keys then spread over {} slots; {} to see each one's share.",
                count(incident.evidence.list(NARROWED).count() as u64),
                if cluster.knows_unused_slots {
                    "capture all nodes"
                } else {
                    "read all nodes with --redact and their secret"
                }
            ),
        };
        let is_free = heat.joining_calls == 0;
        Some(Verdict {
            severity: heat.strain.severity,
            evidence: format!(
                "It pins about {} keys to slot {}, which took {} on {server} ({}).{}",
                count(heat.keys),
                heat.slot,
                heat.part(),
                rate(incident.rate()),
                heat.strain.sentence()
            ),
            remedy: if is_free {
                format!("Name the keys {narrower}. {effect} {needs}")
            } else {
                heat.isolation(incident)
            },
            actions: vec![if is_free { Action::Retag } else { Action::Isolate }],
            figures: json!({
                "count": incident.amount,
                "share": heat.share,
                "server_time_share": heat.time_share,
                "rate": incident.rate(),
                "slot": heat.slot,
                "keys": heat.keys,
                "busy_share": heat.strain.busy,
            }),
            prediction: json!({
                "pattern": is_free.then_some(narrower),
                "cross_slot_commands": parted,
                "node_shares_before": node_shares.as_ref().map(|[before, _]| cluster.by_name(before)),
                "node_shares_after": node_shares.as_ref().map(|[_, after]| cluster.by_name(after)),
            }),
            rests_on_server_time: heat.time_share.is_some(),
            ..Verdict::default()
        })
    }
}

/// Under the wide tag, and under the narrower one.
fn node_shares(incident: &Incident, heat: &SlotHeat, context: &Context) -> Option<[Vec<f64>; 2]> {
    let cluster = context.cluster.filter(|cluster| cluster.knows_unused_slots)?;
    let mut before = context.other_load(incident, heat.slot)?;
    let mut after = before.clone();
    before[heat.node] += incident.rate();
    let mut spread = vec![0.0; after.len()];
    let all: u64 = incident.evidence.list(NARROWED).map(|(_, uses)| uses).sum();
    for (slot, uses) in incident.evidence.list(NARROWED) {
        spread[cluster.owner(slot.as_slot()?.index())] += uses as f64 / all as f64;
    }
    after.iter_mut().zip(spread).for_each(|(load, part)| *load += part * incident.rate());
    Some([shares(&before), shares(&after)])
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
    use crate::decode::Endpoint;
    use crate::decode::testing::{Conn, Scene};

    fn tagged(line: impl Fn(i64) -> String) -> Scene {
        let mut scene = Scene::with_cluster(3000, 900);
        (0..3000).step_by(4).for_each(|time| scene.call_owner(time, 2, &line(time), ":1\r\n"));
        scene
    }

    #[test]
    fn a_wide_tag_is_found_with_the_commands_that_need_it() {
        let line = |time| format!("EXISTS s:{{global}}:{time}{}", if time % 100 == 96 { " s:{global}:0" } else { "" });
        let found = only_finding(tagged(line), "hot-hash-tag global");
        assert_eq!(found["prediction"]["pattern"], "s:global:{*}");
        assert_eq!(found["prediction"]["cross_slot_commands"]["EXISTS"], 30);
        let after = found["prediction"]["node_shares_after"].as_object().unwrap();
        assert!(after.values().all(|share| (share.as_f64().unwrap() - 0.333).abs() < 0.03), "{after:?}");
    }

    #[test]
    fn a_tag_that_scripts_need_is_never_to_be_removed() {
        let with_scripts = |every: i64| {
            let mut scene = tagged(|time| format!("EXISTS s:{{global}}:{time}"));
            let node = Conn { server: Endpoint { port: 7002, ..Conn::from(2).server }, ..Conn::from(2) };
            (0..3000 / every)
                .for_each(|id| scene.call(id * every, node, &format!("FCALL f 1 s:{{global}}:{id}"), ":1\r\n"));
            scene
        };
        let found = only_finding(with_scripts(100), "hot-hash-tag global");
        assert!(found["actions"] == serde_json::json!(["isolate"]) && found["prediction"]["pattern"].is_null());
        assert_eq!(findings_in(with_scripts(20)), [""; 0]);
    }

    #[test]
    fn narrow_tags_raise_nothing_and_one_entity_s_few_keys_are_a_hot_slot() {
        assert_eq!(findings_in(tagged(|time| format!("EXISTS s:{{{time}}}:cart"))), [""; 0]);
        assert!(findings_in(tagged(|time| format!("EXISTS s:{{one}}:{}", time % 5))).concat().starts_with("hot-slot"));
    }

    #[test]
    fn a_diff_gives_the_uses_of_the_tag() {
        let [wide, narrow] = ["{global}:#", "global:{#}"]
            .map(|key| tagged(|time| format!("EXISTS s:{key}").replace('#', &time.to_string())));
        assert_eq!(relief(wide, narrow), "its uses 250/s → 0/s");
    }
}
