//! `connection-churn`: a host connects for a few commands at a time, or the server refuses connections.

use super::retry_storm;
use crate::analysis::detect::action::Action;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{CLIENTS, Figure};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::summary::Top;
use crate::analysis::window::{Connects, Window};
use crate::decode::Host;
use crate::units::{count, counted, rate, share};
use serde_json::json;

const KIND: &str = "connection-churn";
const SHORT: Figure = Figure::Sum("short");
/// The short connections of all hosts.
const FLEET: Figure = Figure::Sum("fleet");
const THEIR_COMMANDS: Figure = Figure::Sum("commands");
const LIFETIME_US: Figure = Figure::Sum("lifetime_us");
const REFUSED: Figure = Figure::Sum("refused");

/// Health checks and cron jobs stay well below this many short connections a second, and in all.
const CHURN_RATE: u64 = 20;
const CHURN_TOTAL: u64 = 50;
/// A host has about 28,000 ports, each busy for a minute after use, so it runs dry near 470 a second.
const CHURN_LEVELS: Levels = [50.0, 450.0];
const HOSTS_NOTED: usize = 16;

pub struct Churn;

impl Detector for Churn {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let late = note(&window.hosts.late_connects, window).into_iter();
        let late = late.map(|incident| incident.during(window.before.into()).faint_unless(false));
        note(&window.hosts.connects, window).into_iter().chain(late).collect()
    }

    fn confirm<'a>(&self, seconds: &[&'a Incident], _: &Context) -> Vec<&'a Incident> {
        let counts = |second: &&Incident| {
            second
                .evidence
                .figures([SHORT, FLEET])
                .is_some_and(|[short, fleet]| is_churning(short, fleet, second.seconds()))
        };
        seconds.iter().copied().filter(counts).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    fn causes(&self, _: &Finding, other: &Finding) -> bool {
        other.kind == "errors" && other.subject.name() == "MAXCLIENTS"
    }

    fn gauge(&self) -> Gauge {
        Gauge::Own("its new connections", |summary, _, host| {
            Some(rate(summary.per_second(summary.clients.known(host.name(), |it| it.connections)?)?))
        })
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [short, commands, lifetime_us, refused] =
            context.needed(incident, [SHORT, THEIR_COMMANDS, LIFETIME_US, REFUSED])?;
        let retried = retry_storm::abandoned_by(&incident.subject, context);
        let all: u64 = context.incidents.of_kind(KIND).map(|it| it.amount).sum();
        // Little's law gives the connections in use at once, and a pool wants room for peaks.
        let pool = (4.0 * lifetime_us as f64 / 1e6 / incident.seconds()).ceil().max(2.0) as u64;
        let is_many = short >= CHURN_TOTAL || all >= 4 * CHURN_TOTAL && short >= CHURN_RATE / 2;
        // Connections that were mostly open at once are a pool already.
        let is_churn = is_many && pool < short;
        if refused == 0 && (!is_churn || 2 * (retried + denied(&incident.subject, context)) >= short) {
            return None;
        }
        let per_second = short as f64 / incident.seconds();
        let commands = share(commands, short);
        let churn = is_churn.then(|| {
            format!(
                "It opened {} ({}) for {commands:.1} commands each.",
                counted(short, "connection"),
                rate(per_second)
            )
        });
        let refusals = (refused > 0).then(|| {
            format!("The server refused {} of its connections, because maxclients was reached.", count(refused))
        });
        let pooling = is_churn.then(|| {
            format!(
                "Keep connections open: a pool of {pool} carries this load, and removes {} handshakes.",
                count(short - pool)
            )
        });
        let room = (refused > 0).then(|| {
            "Cap the pools of all hosts below maxclients, close idle connections with the timeout setting, or raise \
             maxclients."
                .to_owned()
        });
        let sentences = |parts: [Option<String>; 2]| parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Some(Verdict {
            severity: if refused > 0 { Severity::Critical } else { Severity::of(per_second, CHURN_LEVELS) },
            evidence: sentences([churn, refusals]),
            remedy: sentences([pooling, room]),
            actions: [Action::Pool].into_iter().chain((refused > 0).then_some(Action::Reconfigure)).collect(),
            figures: json!({"connections": short, "rate": per_second, "commands_per_connection": commands, "refused": refused}),
            prediction: json!({"pool_size": is_churn.then_some(pool)}),
            ..Verdict::default()
        })
    }
}

fn note(connects: &Top<Host, Connects>, window: &Window) -> Vec<Incident> {
    let hosts = connects.ranked();
    let fleet = hosts.iter().map(|(_, it, _)| it.short).sum();
    let stands_out = |it: &Connects| it.refused > 0 || is_churning(it.short, fleet, window.seconds());
    let note = |(&host, it, _): (&Host, &Connects, u64)| {
        Incident::new(KIND, Subject::Host(host.to_string()), window, it.span, it.short + it.refused)
            .faint_unless(stands_out(it))
            .by([(host, it.short + it.refused)])
            .with(SHORT, it.short)
            .with(FLEET, fleet)
            .with(THEIR_COMMANDS, it.commands)
            .with(LIFETIME_US, it.lifetime_us)
            .with(REFUSED, it.refused)
    };
    let (strong, faint): (Vec<_>, Vec<_>) = hosts.iter().partition(|(_, it, _)| stands_out(it));
    strong.into_iter().chain(faint).take(HOSTS_NOTED).map(note).collect()
}

/// The connections of a host that protected mode turned away.
fn denied(host: &Subject, context: &Context) -> u64 {
    let denials = context.incidents.of_kind("errors").filter(|errors| errors.subject.name() == "DENIED");
    denials
        .flat_map(|errors| errors.evidence.list(CLIENTS))
        .filter(|(client, _)| *client == host)
        .map(|(_, count)| count)
        .sum()
}

/// A fleet can churn although no host of it stands out.
fn is_churning(short: u64, fleet: u64, seconds: f64) -> bool {
    short as f64 >= CHURN_RATE as f64 * seconds || fleet >= 10 * CHURN_RATE
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{analysis_of, findings_in, only_finding, relief};
    use crate::analysis::summary::Merge;
    use crate::decode::Endpoint;
    use crate::decode::testing::{Conn, Scene};

    /// Connections from so many hosts, `millis` apart, for three seconds.
    fn connecting(hosts: i64, millis: usize, commands: i64, lifetime: i64) -> Scene {
        let mut scene = Scene::default();
        for (time, port) in (0..3000).step_by(millis).zip(0..) {
            let conn = Conn { port, ..Conn::from(2 + (i64::from(port) % hosts) as u8) };
            (0..commands).for_each(|_| scene.call(time, conn, "PING", "+PONG\r\n"));
            scene.hang_up(time + lifetime, conn);
        }
        scene
    }

    #[test]
    fn a_host_that_connects_for_each_command_is_found() {
        let found = only_finding(connecting(1, 10, 2, 9), "connection-churn 10.0.1.2");
        assert_eq!(
            (&found["figures"]["connections"], &found["figures"]["commands_per_connection"]),
            (&300.into(), &2.0.into())
        );
        assert!((found["figures"]["rate"].as_f64().unwrap() - 100.0).abs() < 1.0 && found["severity"] == "warning");
        assert_eq!(found["prediction"]["pool_size"], 4);
        assert!(found["remedy"].as_str().unwrap().contains("removes 296 handshakes"));
    }

    #[test]
    fn a_fleet_is_one_finding_although_no_host_stands_out() {
        let found = only_finding(connecting(16, 4, 1, 1), "connection-churn 10.0.1.10");
        assert_eq!(found["related"].as_array().unwrap().len(), 15);
    }

    #[test]
    fn few_connections_or_busy_or_lasting_ones_are_no_churn() {
        for scene in
            [connecting(1, 55, 1, 1), connecting(1, 10, 11, 1), connecting(1, 10, 1, 2100), connecting(10, 6, 1, 1)]
        {
            assert_eq!(findings_in(scene), [""; 0]);
        }
    }

    #[test]
    fn connections_that_a_pool_would_need_as_well_are_no_churn() {
        let mut scene = Scene::default();
        for conn in (0..60).map(|port| Conn { port, ..Conn::from(2) }) {
            scene.call(0, conn, "PING", "+PONG\r\n");
            scene.hang_up(900, conn);
        }
        assert_eq!(findings_in(scene), [""; 0]);
    }

    /// So many connections of each host, evenly over so many milliseconds, on a server with nothing else to do.
    fn from_hosts(counts: &[i64], millis: i64) -> Scene {
        let mut scene = Scene::default();
        for (&count, host) in counts.iter().zip(2..) {
            for port in 0..count {
                let conn = Conn { port: port as u16, ..Conn::from(host) };
                scene.call(port * millis / count, conn, "PING", "+PONG\r\n");
                scene.hang_up(port * millis / count + 1, conn);
            }
        }
        scene
    }

    #[test]
    fn a_host_counts_from_fifty_connections_or_from_ten_in_a_fleet_with_two_hundred() {
        let hosts = |counts: &[i64]| {
            let found = only_finding(from_hosts(counts, 900), "connection-churn 10.0.1.2");
            assert!(
                !found["evidence"].as_str().unwrap().contains("refused")
                    && !found["remedy"].as_str().unwrap().contains("Cap")
            );
            1 + found["related"].as_array().unwrap().len()
        };
        assert_eq!([hosts(&[60, 45]), hosts(&[200, 12]), hosts(&[200, 9])], [1, 2, 1]);
    }

    #[test]
    fn it_matters_on_an_idle_server_and_in_part_of_a_second() {
        let mut idle = from_hosts(&[60], 900);
        idle.call(60_000, Conn::from(1), "PING", "+PONG\r\n");
        only_finding(idle, "connection-churn 10.0.1.2");
        // The last window is 200 ms long, and its five connections are 25 a second.
        let found = only_finding(from_hosts(&[55], 2200), "connection-churn 10.0.1.2");
        assert_eq!(found["figures"]["connections"], 55);
    }

    #[test]
    fn what_is_too_little_on_each_server_adds_up() {
        let on_port = |port| {
            let mut scene = Scene::default();
            for time in (0..3000).step_by(80) {
                let conn =
                    Conn { port: time as u16, server: Endpoint { port, ..Conn::from(2).server }, ..Conn::from(2) };
                scene.call(time, conn, "PING", "+PONG\r\n");
                scene.hang_up(time + 1, conn);
            }
            analysis_of(scene)
        };
        let mut both = on_port(7001);
        assert!(both.judge(None).findings.is_empty());
        both.absorb(&on_port(7002));
        assert_eq!(both.judge(None).findings[0].figures["connections"], 76);
    }

    #[test]
    fn it_yields_to_clients_that_give_up_on_half_of_their_connections() {
        let findings = |abandoned: u16| {
            let mut scene = Scene::default();
            for port in 0..100 {
                let (time, conn) = (9 * i64::from(port), Conn { port, ..Conn::from(2) });
                match port < abandoned {
                    true => scene.ask(time, conn, &format!("GET order:{port}")),
                    false => scene.call(time, conn, "PING", "+PONG\r\n"),
                }
                scene.hang_up(time + 6, conn);
            }
            findings_in(scene).len()
        };
        assert_eq!([40, 49, 50].map(findings), [1, 1, 0]);
    }

    #[test]
    fn refusals_count_towards_an_incident() {
        let mut scene = Scene::default();
        (0..3)
            .for_each(|port| scene.answer(0, Conn { port, ..Conn::from(2) }, "-ERR max number of clients reached\r\n"));
        assert_eq!(analysis_of(scene).incidents.of_kind(super::KIND).map(|it| it.amount).sum::<u64>(), 3);
    }

    #[test]
    fn one_refusal_is_critical() {
        let mut scene = Scene::default();
        scene.answer(0, Conn::from(2), "-ERR max number of clients reached\r\n");
        let found = only_finding(scene, "connection-churn 10.0.1.2");
        assert!(
            found["severity"] == "critical"
                && found["figures"]["refused"] == 1
                && found["prediction"]["pool_size"].is_null()
        );
        assert!(found["evidence"].as_str().unwrap().starts_with("The server refused 1 of"));
        assert!(found["remedy"].as_str().unwrap().starts_with("Cap the pools"));
    }

    #[test]
    fn a_diff_gives_the_rate_of_new_connections() {
        assert_eq!(relief(connecting(1, 10, 2, 9), connecting(1, 1000, 200, 999)), "its new connections 100/s → 1/s");
        let mut others = Scene::default();
        (0..300)
            .for_each(|port| others.call(10 * i64::from(port), Conn { port, ..Conn::from(3) }, "PING", "+PONG\r\n"));
        assert!(relief(connecting(1, 10, 2, 9), others).ends_with("→ 0/s"));
    }
}
