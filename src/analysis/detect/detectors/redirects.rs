//! `redirects`: a client keeps getting `MOVED`, or Valkey's `REDIRECT`.
//!
//! `ASK` during a migration is counted apart, and is no fault.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{Figure, SLOTS_INVOLVED};
use crate::analysis::detect::finding::Severity;
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::window::{Detours, Window};
use crate::decode::Host;
use crate::units::{count, counted, micros, option, percent, rate, share, some_of};
use serde_json::json;

const KIND: &str = "redirects";
const ASKED: Figure = Figure::Sum("asked");
const SENT_TO_PRIMARY: Figure = Figure::Sum("sent_to_primary");
const WASTED_US: Figure = Figure::Sum("wasted_us");

/// A client with a working slot map gets one `MOVED` and then reloads it.
const STALE_REDIRECTS: u64 = 50;
const STALE_SHARE: f64 = 0.05;
/// A client that gets little else is in trouble from so many on, however slowly it asks.
const MOSTLY: f64 = 0.5;
const FEW_REDIRECTS: u64 = 20;
const REDIRECT_LEVELS: Levels = [50.0, 5000.0];
const HOSTS_NOTED: usize = 16;

pub struct Redirects;

impl Detector for Redirects {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(&host, it, _): (&Host, &Detours, u64)| {
            Incident::new(KIND, Subject::Host(host.to_string()), window, it.span, it.moved)
                .faint_unless(it.moved > 0)
                .by([(host, it.moved)])
                .listing(SLOTS_INVOLVED, it.slots.iter().map(|&slot| (Subject::slot(slot), 1)))
                .with(ASKED, it.asked)
                .with(SENT_TO_PRIMARY, it.sent_to_primary)
                .with(WASTED_US, it.wasted_us)
        };
        window.hosts.detours.ranked().into_iter().take(HOSTS_NOTED).map(note).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    fn gauge(&self) -> Gauge {
        Gauge::Errors
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let moved = incident.amount;
        let [asked, wasted_us] = context.needed(incident, [ASKED, WASTED_US])?;
        let all_commands =
            context.summary.clients.get(&incident.subject.to_string()).map_or(0, |client| client.usage.counts.count);
        let others =
            all_commands.saturating_sub(moved) as f64 * (incident.duration() / context.summary.duration()).min(1.0);
        let part = moved as f64 / (moved as f64 + others);
        let is_stale = moved >= STALE_REDIRECTS && part >= STALE_SHARE && context.has_lasted(incident);
        let mostly_fails = moved >= FEW_REDIRECTS && share(moved, all_commands) > MOSTLY;
        if !mostly_fails && (!is_stale || context.is_near_idle()) {
            return None;
        }
        let least = if mostly_fails { Severity::Warning } else { Severity::Notice };
        let [sent_to_primary] = incident.evidence.figures([SENT_TO_PRIMARY]).unwrap_or_default();
        let is_at_replica = 2 * sent_to_primary > moved;
        let migration = if asked > 0 {
            format!(" Its {} ASK replies belong to a migration, and are normal.", count(asked))
        } else {
            String::new()
        };
        let slots: Vec<_> = incident.evidence.list(SLOTS_INVOLVED).filter_map(|(slot, _)| slot.as_slot()).collect();
        let (code, cause, remedy) = if is_at_replica {
            (
                "REDIRECT",
                "from a replica".into(),
                "It asks a replica for what only the primary serves. Point it at the primary.",
            )
        } else {
            (
                "MOVED",
                format!("for {} ({})", counted(slots.len() as u64, "slot"), some_of(&slots, 4)),
                "Its slot map is stale. Use a cluster client that reloads the map on MOVED, or restart it.",
            )
        };
        Some(Verdict {
            severity: Severity::of(incident.rate(), REDIRECT_LEVELS).max(least),
            evidence: format!(
                "{} of its commands got {code}: {} ({}) {cause}, which took {}.{migration}",
                percent(part),
                counted(moved, "round trip"),
                rate(incident.rate()),
                micros(wasted_us)
            ),
            remedy: remedy.into(),
            actions: vec![Action::FixClient],
            figures: json!({"moved": moved, "asked": asked, "share": part, "slots": slots, "wasted_us": wasted_us}),
            options: Some(format!("{} --error {code}", option("client", &incident.subject))),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// One of every so many commands of a host gets the reply.
    fn redirected(every: i64, reply: &str) -> Scene {
        let mut scene = Scene::default();
        for time in 0..3000 {
            let line = format!("MGET {{{time}}}a {{{time}}}b");
            scene.call(time, Conn::from(2), &line, if time % every == 0 { reply } else { "*2\r\n_\r\n_\r\n" });
        }
        scene
    }

    const MOVED: &str = "-MOVED 1 10.0.0.1:7002\r\n";

    #[test]
    fn a_client_that_keeps_getting_moved_is_found() {
        let found = only_finding(redirected(10, MOVED), "redirects 10.0.1.2");
        assert_eq!((&found["figures"]["moved"], &found["figures"]["wasted_us"]), (&300.into(), &6000.into()));
        assert!((found["figures"]["share"].as_f64().unwrap() - 0.1).abs() < 0.001);
    }

    #[test]
    fn a_few_of_them_or_a_migration_raise_nothing() {
        assert_eq!(findings_in(redirected(25, MOVED)), [""; 0]);
        assert_eq!(findings_in(redirected(10, "-ASK 1 10.0.0.1:7002\r\n")), [""; 0]);
    }

    #[test]
    fn a_client_that_gets_little_else_is_a_warning_however_slowly_it_asks() {
        for (reply, says) in [(MOVED, "got MOVED"), ("-REDIRECT 10.0.0.2:6379\r\n", "from a replica")] {
            let mut scene = Scene::default();
            (0..25).for_each(|second| scene.call(1000 * second, Conn::from(2), "SET k v", reply));
            let found = only_finding(scene, "redirects 10.0.1.2");
            assert!(found["severity"] == "warning" && found["evidence"].as_str().unwrap().contains(says), "{found}");
        }
    }
}
