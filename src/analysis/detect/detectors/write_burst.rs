//! `write-burst`: a batch writes one pattern far above its usual rate.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::bursts::Bursts;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::CLIENTS;
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::window::Window;
use crate::units::{count, rate};
use serde_json::json;

const KIND: &str = "write-burst";
/// A paced batch may add this share of the server's usual load.
const BATCH_ALLOWANCE: f64 = 0.25;

pub struct WriteBursts(Bursts);

impl Default for WriteBursts {
    fn default() -> Self {
        WriteBursts(Bursts::new(KIND, |uses| &uses.writes, |counts| counts.writes))
    }
}

impl Detector for WriteBursts {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        self.0.note(window)
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], context: &Context) -> Vec<&'a Incident> {
        self.0.confirm(seconds, context)
    }

    /// One batch may write several patterns.
    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other) || other.kind == KIND && own.clients.first() == other.clients.first()
    }

    fn gauge(&self) -> Gauge {
        Gauge::BUSIEST_SECOND
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let burst = self.0.judge(incident, context).filter(|burst| !burst.is_one_key)?;
        let pace = (BATCH_ALLOWANCE * burst.usual_load).max(100.0);
        Some(Verdict {
            severity: burst.severity,
            evidence: format!(
                "{} writes came at {}, against {} at other times, most of them from {}.{}",
                count(incident.amount),
                rate(burst.rate),
                rate(burst.usual_rate),
                incident.evidence.first(CLIENTS)?,
                burst.sentence()
            ),
            remedy: format!(
                "If the batch can take longer, pace it at {}, beside the usual {}.",
                rate(pace),
                rate(burst.usual_load)
            ),
            actions: vec![Action::Pace],
            figures: json!({"writes": incident.amount, "rate": burst.rate, "usual_rate": burst.usual_rate, "busy_share": burst.busy}),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
    use crate::decode::testing::{Conn, Scene};

    /// 3,000 keys are written in so many milliseconds, from `start` on.
    fn importing(start: i64, millis: i64, usual_load: i64) -> Scene {
        let mut scene = Scene::with_background(5000, usual_load);
        for id in 0..3000 {
            scene.call(start + id * millis / 3000, Conn::from(2), &format!("SET import:{id} v"), "+OK\r\n");
        }
        scene
    }

    #[test]
    fn a_batch_is_found_with_its_own_rate() {
        let found = only_finding(importing(2200, 300, 400), "write-burst import:*");
        assert!(found["figures"]["rate"] == 10_000.0 && found["clients"][0] == "10.0.1.2");
    }

    #[test]
    fn a_paced_batch_or_one_that_the_server_does_not_feel_is_none() {
        assert_eq!([findings_in(importing(0, 5000, 400)), findings_in(importing(2200, 300, 8000))], [[""; 0]; 2]);
        assert_eq!(findings_in(importing(2200, 3, 400)), [""; 0]);
    }

    #[test]
    fn a_diff_gives_the_busiest_second() {
        assert_eq!(relief(importing(2200, 300, 400), importing(0, 5000, 400)), "the busiest second 3.4k/s → 1k/s");
    }
}
