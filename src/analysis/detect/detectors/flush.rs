//! `flush`: a client empties the server, or its cache of scripts.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::CLIENTS;
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::stats::ServerId;
use crate::analysis::window::Intervention;
use crate::analysis::window::Window;
use crate::decode::command::Purpose;
use crate::units::{counted, percent, share};
use serde_json::json;

const KIND: &str = "flush";
/// A capture that begins among repeated flushes shows no rise in misses, only this many.
const MANY_MISSES: f64 = 0.1;

pub struct Flushes;

impl Detector for Flushes {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let flushes = window.failures.interventions.iter().filter(|((_, name), _)| Purpose::of(name) == Purpose::Flush);
        flushes.map(|call| intervention(KIND, call, window)).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        match other.kind {
            "stall" => other.subject == own.subject,
            "errors" => other.subject.name() == if is_of_data(own.subject.name()) { "NOGROUP" } else { "NOSCRIPT" },
            "miss-rise" | "stampede" | "write-burst" | "synchronized-expiry" => is_of_data(own.subject.name()),
            _ => false,
        }
    }

    fn gauge(&self) -> Gauge {
        Gauge::Misses
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let command = incident.subject.name();
        let server = incident.server.as_deref()?;
        let counts = context.summary.servers.get(server)?.usage.counts;
        let misses = share(counts.misses, counts.hits + counts.misses);
        let keeps_it_cold = is_of_data(command) && incident.amount > 1 && misses >= MANY_MISSES && counts.misses >= 100;
        let (what, remedy) = match command {
            "FLUSHDB" => ("every key of a database", "Have it delete only its own keys, with SCAN and UNLINK."),
            "FLUSHALL" => ("every key", "Have it delete only its own keys, with SCAN and UNLINK."),
            "SCRIPT FLUSH" => ("every script", "Have it stop: a changed script has a new hash, and needs no flush."),
            _ => ("every function", "Have it use FUNCTION LOAD REPLACE instead."),
        };
        Some(Verdict {
            severity: if keeps_it_cold { Severity::Warning } else { Severity::Notice },
            evidence: format!(
                "{} removed {what} on {server}{}.{}",
                incident.evidence.first(CLIENTS)?,
                if incident.amount > 1 { format!(", {}", counted(incident.amount, "time")) } else { String::new() },
                if keeps_it_cold { format!(" {} of all reads missed.", percent(misses)) } else { String::new() }
            ),
            remedy: format!(
                "Unless that was meant, find the program on that host. {remedy} To forbid the command, give its user \
                 the ACL rules {}.",
                acl_rules(command)
            ),
            actions: vec![Action::FixClient],
            figures: json!({"flushes": incident.amount}),
            ..Verdict::default()
        })
    }
}

fn acl_rules(command: &str) -> String {
    if command == "SCRIPT FLUSH" {
        // Before 7.0, a subcommand can be allowed but not forbidden.
        return "-script +script|load +script|exists".into();
    }
    format!("-{}", command.to_lowercase().replace(' ', "|"))
}

fn is_of_data(command: &str) -> bool {
    command.starts_with("FLUSH")
}

pub fn intervention(kind: &'static str, call: (&(ServerId, &str), &Intervention), window: &Window) -> Incident {
    let (&(server, name), it) = call;
    Incident::new(kind, Subject::Command(name.into()), window, it.moments.hull().unwrap_or_default(), it.count)
        .on(&window.server(server).name)
        .by(it.senders.counts())
        .under_way(it.moments.clone())
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// Reads hit until the millisecond given, and then half of them miss.
    fn flushing(times: &[i64], reply: &str, warm_until: i64) -> Scene {
        let mut scene = Scene::default();
        for time in (0..6000).step_by(3) {
            let is_miss = time >= warm_until && time % 2 == 0;
            scene.call(time, Conn::from(1), &format!("GET post:{time}"), if is_miss { "_\r\n" } else { "$1\r\nv\r\n" });
        }
        times.iter().for_each(|&time| scene.call(time, Conn::from(9), "FLUSHDB", reply));
        scene
    }

    #[test]
    fn a_flush_takes_the_misses_under_it_and_is_as_severe() {
        let found = findings(flushing(&[3000], "+OK\r\n", 3000));
        assert_eq!([&found[0].0, &found[1].0], ["flush FLUSHDB", "miss-rise post:*"]);
        let (flush, misses) = (&found[0].1, &found[1].1);
        assert!(flush["severity"] == "warning" && flush["clients"][0] == "10.0.1.9" && flush["caused_by"].is_null());
        assert!(flush["effects"][0]["kind"] == "miss-rise" && misses["caused_by"]["subject"] == "FLUSHDB");
    }

    #[test]
    fn one_that_harms_nobody_is_a_notice_and_a_refused_one_is_none() {
        assert_eq!(only_finding(flushing(&[3000], "+OK\r\n", 6000), "flush FLUSHDB")["severity"], "notice");
        assert_eq!(only_finding(flushing(&[1000, 3000], "+OK\r\n", 0), "flush FLUSHDB")["severity"], "warning");
        assert_eq!(findings_in(flushing(&[3000], "-NOPERM no\r\n", 6000)), [""; 0]);
    }

    #[test]
    fn misses_that_began_before_it_are_not_its_effect() {
        assert!(findings(flushing(&[5000], "+OK\r\n", 2000)).iter().all(|(_, it)| it["caused_by"].is_null()));
    }

    #[test]
    fn nor_are_misses_between_two_flushes_or_on_another_server() {
        let mut elsewhere = flushing(&[], "", 3000);
        let server = crate::decode::Endpoint::parse("10.0.0.2:6379").unwrap();
        elsewhere.call(3000, Conn { server, ..Conn::from(9) }, "FLUSHDB", "+OK\r\n");
        for scene in [flushing(&[100, 5900], "+OK\r\n", 3000), elsewhere] {
            let found = findings(scene);
            assert!(found.len() == 2 && found.iter().all(|(_, it)| it["caused_by"].is_null()), "{found:?}");
        }
    }
}
