//! `redirects`: a client keeps getting `MOVED`. `ASK` during a migration is counted apart, and is no fault.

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
use crate::units::{count, counted, micros, option, percent, rate, some_of};
use serde_json::json;

const KIND: &str = "redirects";
const ASKED: Figure = Figure::Sum("asked");
const WASTED_US: Figure = Figure::Sum("wasted_us");

/// A client with a working slot map gets one `MOVED` and then reloads it.
const STALE_REDIRECTS: u64 = 50;
const STALE_SHARE: f64 = 0.05;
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
                .with(WASTED_US, it.wasted_us)
        };
        window.hosts.detours.ranked().into_iter().take(HOSTS_NOTED).map(note).collect()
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
        if moved < STALE_REDIRECTS || part < STALE_SHARE || !context.has_lasted(incident) {
            return None;
        }
        let migration = if asked > 0 {
            format!(" Its {} ASK replies belong to a migration, and are normal.", count(asked))
        } else {
            String::new()
        };
        let slots: Vec<_> = incident.evidence.list(SLOTS_INVOLVED).filter_map(|(slot, _)| slot.as_slot()).collect();
        Some(Verdict {
            severity: Severity::of(incident.rate(), REDIRECT_LEVELS),
            evidence: format!(
                "{} of its commands got MOVED: {} ({}) for {} ({}), which took {}.{migration}",
                percent(part),
                counted(moved, "round trip"),
                rate(incident.rate()),
                counted(slots.len() as u64, "slot"),
                some_of(&slots, 4),
                micros(wasted_us)
            ),
            remedy: "Its slot map is stale. Use a cluster client that reloads the map on MOVED, or restart it.".into(),
            actions: vec![Action::FixClient],
            figures: json!({"moved": moved, "asked": asked, "share": part, "slots": slots, "wasted_us": wasted_us}),
            options: Some(option("client", &incident.subject) + " --error MOVED"),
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
}
