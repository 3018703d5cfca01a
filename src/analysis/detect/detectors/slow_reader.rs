//! `slow-reader`: a client does not read what the server sends it.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::Figure;
use crate::analysis::detect::finding::Severity;
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::stats::ServerId;
use crate::analysis::window::Backlog;
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::units::{counted, micros};
use serde_json::json;

const KIND: &str = "slow-reader";
const LONGEST_US: Figure = Figure::Peak("longest_us");
/// The same with the port of its connection in the low bits, so that they merge together.
const LONGEST_AND_PORT: Figure = Figure::Peak("longest_and_port");
const CUT_OFF: Figure = Figure::Sum("cut_off");

/// A window closes for moments under large replies. It must be closed this long in all, and for this part of the time.
const STUCK_US: u64 = 1_000_000;
const STUCK_SHARE: f64 = 0.25;
/// Before that, the server had another reason to close the connection.
const BEFORE_CUT_US: u64 = 200_000;
const HOSTS_NOTED: usize = 16;

pub struct SlowReaders;

impl Detector for SlowReaders {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(&(host, server), it, _): (&(Host, ServerId), &Backlog, u64)| {
            Incident::new(KIND, Subject::Host(host.to_string()), window, it.span, it.stuck_us)
                .on(&window.server(server).name)
                .by([(host, 1)])
                .with(LONGEST_US, it.longest_us)
                .with(LONGEST_AND_PORT, (it.longest_us / 1000).min(u32::MAX.into()) << 16 | u64::from(it.port))
                .with(CUT_OFF, it.cut_off)
        };
        window.hosts.backlogs.ranked().into_iter().take(HOSTS_NOTED).map(note).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    fn gauge(&self) -> Gauge {
        Gauge::Own("the longest pause in reading", |_, incidents, _| {
            let spells = incidents.of_kind(KIND).filter_map(|it| it.evidence.figures([LONGEST_US]));
            Some(spells.max().map_or("none".into(), |[longest]| micros(longest)))
        })
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [longest_us, and_port, cut_off] = context.needed(incident, [LONGEST_US, LONGEST_AND_PORT, CUT_OFF])?;
        let port = and_port as u16;
        let stuck_us = incident.amount;
        let cut_off = if stuck_us >= BEFORE_CUT_US { cut_off } else { 0 };
        let severity = match cut_off {
            1.. => Severity::Critical,
            _ if longest_us >= STUCK_US => Severity::Warning,
            _ if stuck_us >= STUCK_US && stuck_us as f64 / 1e6 >= STUCK_SHARE * incident.seconds() => Severity::Notice,
            _ => return None,
        };
        let fate = match cut_off {
            0 => "Meanwhile the server keeps what it has for it in memory".into(),
            _ => {
                format!("The server then closed {}, so what was still waiting is lost", counted(cut_off, "connection"))
            }
        };
        Some(Verdict {
            severity,
            evidence: format!(
                "It stopped reading from {}: its TCP window was closed for up to {} at a time, on its port {port}, and {} in all its connections. {fate}.",
                incident.server.as_deref()?,
                micros(longest_us),
                micros(stuck_us)
            ),
            remedy: "Find the process that is blocked or short of CPU, and let it read apart from its other work. In CLIENT \
                     LIST it has a large omem. A higher client-output-buffer-limit only buys time, with the server's memory."
                .into(),
            actions: vec![Action::FixClient],
            figures: json!({"stuck_us": stuck_us, "longest_us": longest_us, "cut_off": cut_off, "port": port}),
            ..Verdict::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding, relief};
    use crate::decode::testing::{Conn, Scene};

    /// The window closes for so many milliseconds, every so often.
    fn closing(millis: i64, every: usize) -> Scene {
        let mut scene = Scene::with_background(4000, 100);
        scene.call(0, Conn::from(2), "PING", "+PONG\r\n");
        (100..3000).step_by(every).for_each(|time| scene.stop_reading(time, millis, Conn::from(2)));
        scene
    }

    #[test]
    fn a_client_that_stops_reading_is_found_and_so_is_its_end() {
        let found = only_finding(closing(1500, 9000), "slow-reader 10.0.1.2");
        assert!(found["severity"] == "warning" && found["figures"]["longest_us"] == 1_500_000, "{found}");
        let mut other = closing(100, 9000);
        other.call(0, Conn { port: 7, ..Conn::from(2) }, "PING", "+PONG\r\n");
        other.stop_reading(500, 1500, Conn { port: 7, ..Conn::from(2) });
        assert_eq!(only_finding(other, "slow-reader 10.0.1.2")["figures"]["port"], 7);
        assert_eq!(only_finding(closing(100, 200), "slow-reader 10.0.1.2")["severity"], "notice");
        let mut cut = closing(300, 9000);
        cut.answer(500, Conn::from(2), "");
        assert_eq!(only_finding(cut, "slow-reader 10.0.1.2")["severity"], "critical");
        let mut quit = closing(300, 9000);
        quit.call(450, Conn::from(2), "QUIT", "+OK\r\n");
        quit.answer(500, Conn::from(2), "");
        assert_eq!(findings_in(quit), [""; 0]);
    }

    #[test]
    fn a_window_that_closes_for_moments_is_normal() {
        assert_eq!([findings_in(closing(20, 200)), findings_in(closing(900, 9000))], [[""; 0]; 2]);
    }

    #[test]
    fn a_diff_gives_the_longest_pause_that_is_left() {
        let after = |millis, every| relief(closing(1500, 9000), closing(millis, every));
        assert_eq!(after(20, 200), "the longest pause in reading 1.5 s → 20 ms");
        assert!(relief(closing(1500, 9000), Scene::with_background(4000, 100)).ends_with("→ none"));
    }
}
