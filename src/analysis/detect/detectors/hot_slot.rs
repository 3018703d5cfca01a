//! `hot-slot`: one slot is hot, and no single key or tag explains it.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{KEYS, PATTERNS};
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::heat::{self, SlotHeat};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::window::{BusySlot, Window};
use crate::units::{count, rate, some_of};
use serde_json::json;

const KIND: &str = "hot-slot";

pub struct HotSlots;

impl Detector for HotSlots {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(slot, _): (&BusySlot, _)| {
            let keys = slot.keys.ranked().into_iter().map(|(name, &uses, _)| (Subject::key(name), uses));
            heat::slot_incident(KIND, Subject::slot(slot.slot), slot, window).listing(KEYS, keys)
        };
        heat::hot_slots(window).filter(|(_, tag)| tag.is_none()).map(note).collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        heat::confirm(seconds)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let heat = SlotHeat::of(incident, context)?;
        let server = incident.server.as_deref()?;
        let [top_keys, top_patterns] = [KEYS, PATTERNS].map(|list| {
            incident.evidence.busiest(list).into_iter().take(3).map(|(subject, _)| subject).collect::<Vec<_>>()
        });
        let (remedy, actions) = match heat.joining_calls {
            0 => (
                "Move the slot to a quiet node, or rename its busiest keys so that they hash elsewhere.".into(),
                vec![Action::MoveSlots, Action::Retag],
            ),
            _ => (heat.isolation(incident), vec![Action::Isolate]),
        };
        Some(Verdict {
            severity: heat.strain.severity,
            evidence: format!(
                "It took {} on {server} ({}), over about {} keys of {}. The busiest are {}.{}",
                heat.part(),
                rate(incident.rate()),
                count(heat.keys),
                some_of(&top_patterns, 3),
                some_of(&top_keys, 3),
                heat.strain.sentence()
            ),
            remedy,
            actions,
            figures: json!({"count": incident.amount, "share": heat.share, "server_time_share": heat.time_share, "busy_share": heat.strain.busy, "rate": incident.rate(), "top_keys": top_keys, "top_patterns": top_patterns}),
            rests_on_server_time: heat.time_share.is_some(),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::analysis::server_time::simulation::{Call, Clients, Simulation};
    use crate::decode::testing::{Conn, Scene};

    /// Keys of one slot get a command every so many milliseconds, beside 300 a second on their node.
    fn sharing_a_slot(keys: usize, millis: usize) -> Scene {
        let names = (0..).map(|id| format!("item:{id}")).filter(|name| crate::decode::key::slot(name.as_bytes()) == 77);
        let names: Vec<_> = names.take(keys).collect();
        let mut scene = Scene::with_cluster(3000, 900);
        for (time, name) in (0..3000).step_by(millis).zip(names.iter().cycle()) {
            scene.call_owner(time, 2, &format!("GET {name}"), "$-1\r\n");
        }
        scene
    }

    /// Under one of three names, so that no command leads.
    fn on_set(key: String, micros: i64, random: &mut fastrand::Rng) -> (String, i64) {
        (format!("{} {key}", ["SINTER", "SUNION", "SDIFF"][random.usize(..3)]), micros)
    }

    /// On a node that other keys keep a fifth busy.
    fn on_node(call: Call, rate: f64) -> Scene {
        let others: Call = |random| on_set(format!("set:{}", random.u16(..)), 20, random);
        let hosts = [Clients { connections: 32, rate: 8000.0, call: others }, Clients { connections: 4, rate, call }];
        let mut scene = Simulation::of(&hosts).scene();
        scene.call(0, Conn::from(3), "CLUSTER SLOTS", "*0\r\n");
        scene
    }

    #[test]
    fn on_a_busy_server_a_slot_is_weighed_by_its_time() {
        let costly = on_node(|random| on_set(format!("{{a}}:{}", random.u8(..5)), 1000, random), 300.0);
        let found = only_finding(costly, "hot-slot 15495");
        assert!(found["figures"]["share"].as_f64() < Some(0.05), "{found}");
        assert!((found["figures"]["server_time_share"].as_f64().unwrap() - 0.5).abs() < 0.1, "{found}");
        assert_eq!(findings_in(on_node(|random| (format!("GET {{a}}:{}", random.u8(..5)), 0), 4000.0)), [""; 0]);
    }

    #[test]
    fn a_slot_is_hot_if_no_key_of_it_is() {
        let found = only_finding(sharing_a_slot(5, 4), "hot-slot 77");
        assert!(found["figures"]["count"] == 750 && found["figures"]["top_patterns"][0] == "item:*");
        assert!(findings_in(sharing_a_slot(1, 4)).concat().starts_with("hot-read-key item:"));
        assert_eq!(findings_in(sharing_a_slot(5, 20)), [""; 0]);
    }
}
