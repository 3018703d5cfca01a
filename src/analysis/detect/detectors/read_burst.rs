//! `read-burst`: many hosts read one pattern at the same moment.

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

const KIND: &str = "read-burst";
/// Each with at least a tenth of the busiest one's reads.
const MANY_HOSTS: usize = 4;

pub struct ReadBursts(Bursts);

impl Default for ReadBursts {
    fn default() -> Self {
        ReadBursts(Bursts::new(KIND, |uses| &uses.reads, |counts| counts.reads))
    }
}

impl Detector for ReadBursts {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        self.0.note(window)
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], context: &Context) -> Vec<&'a Incident> {
        self.0.confirm(seconds, context)
    }

    /// One job may read several patterns, one key after another.
    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other) || other.kind == KIND || other.kind == "round-trips" && own.subject == other.subject
    }

    fn gauge(&self) -> Gauge {
        Gauge::BUSIEST_SECOND
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let senders = incident.evidence.busiest(CLIENTS);
        let hosts = senders.iter().filter(|(_, reads)| 10 * reads >= senders[0].1).count();
        let burst = self.0.judge(incident, context).filter(|_| hosts >= MANY_HOSTS)?;
        Some(Verdict {
            severity: burst.severity,
            evidence: format!(
                "{} reads came from at least {hosts} hosts at once: {}, against {} at other times.{}",
                count(incident.amount),
                rate(burst.rate),
                rate(burst.usual_rate),
                burst.sentence()
            ),
            remedy: "If a timer starts them, give each host's a random offset, or let one host do the job.".into(),
            actions: vec![Action::Jitter],
            figures: json!({"reads": incident.amount, "hosts": hosts, "rate": burst.rate, "usual_rate": burst.usual_rate, "busy_share": burst.busy}),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
    use crate::decode::testing::{Conn, Scene};

    /// So many hosts take turns to read 3,200 keys in so many milliseconds.
    fn sweeping(hosts: i64, start: i64, millis: i64) -> Scene {
        let mut scene = Scene::with_background(6000, 400);
        for id in 0..3200 {
            let conn = Conn { port: id as u16 / 8 % 50, ..Conn::from(2 + (id % hosts) as u8) };
            scene.call(start + id * millis / 3200, conn, &format!("EXISTS session:{id}"), ":1\r\n");
        }
        scene
    }

    #[test]
    fn hosts_that_read_at_one_moment_are_found() {
        let found = only_finding(sweeping(8, 3200, 400), "read-burst session:*");
        assert!(found["figures"]["hosts"] == 8 && found["figures"]["rate"] == 8000.0 && found["severity"] == "notice");
    }

    #[test]
    fn one_host_or_reads_that_are_spread_out_are_none() {
        assert_eq!([findings_in(sweeping(1, 3200, 400)), findings_in(sweeping(8, 0, 6000))], [[""; 0]; 2]);
    }

    #[test]
    fn a_diff_gives_the_busiest_second() {
        assert_eq!(relief(sweeping(8, 3200, 400), sweeping(8, 0, 6000)), "the busiest second 3.6k/s → 934/s");
    }
}
