//! Notes the errors with each code, and the commands that may have brought them about.

use super::codes::{self, Scope};
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::detectors::flush;
use crate::analysis::detect::evidence::{CLIENTS, COMMANDS, Figure, List, PATTERNS, SCRIPTS, SERVERS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::gauge::Gauge;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::stats::ServerId;
use crate::analysis::summary::is_routine_error;
use crate::analysis::window::{Failed, Window};
use crate::decode::resp::ErrorCode;
use crate::printable;
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use crate::units::{clock, counted, option, percent, share, some_of};
use serde_json::json;
use std::collections::BTreeMap;

const KIND: &str = "errors";
const SERVER_COMMANDS: Figure = Figure::Sum("server_commands");

/// Someone at a prompt makes a few mistakes.
const FEW: u64 = 5;
/// The share of the server's commands, and the least number of errors for each level.
const SHARE_LEVELS: Levels = [0.01, 0.1];
const COUNT_LEVELS: Levels = [10.0, 50.0];
/// Clients that start together all miss a script, for a moment. It is a fault in so many seconds.
const NOSCRIPT_SECONDS: u64 = 3;
/// The first error comes within this time of its cause.
const CAUSE_BEFORE: Nanos = 10 * SECOND;

pub struct Errors;

impl Detector for Errors {
    fn kind(&self) -> &'static str {
        KIND
    }

    /// An incident's scripts are counted once a second and server.
    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let note = |(&(server, code), failed, _): (&(ServerId, ErrorCode), &Failed, u64)| {
            let server = window.server(server);
            Incident::new(KIND, Subject::ErrorCode(code.to_string()), window, failed.span, failed.count)
                // Up to the next second's, if that has any.
                .under_way(Span { end: failed.span.end + SECOND, ..failed.span }.into())
                .by(failed.senders.counts())
                .with_commands(&failed.commands)
                .listing(SERVERS, [(Subject::Server(server.name.clone()), failed.count)])
                .listing(PATTERNS, failed.patterns.iter().map(|(it, &count)| (Subject::Pattern(it.to_string()), count)))
                .listing(SCRIPTS, failed.scripts.iter().map(|(it, _)| (Subject::Script(printable::text(it).into()), 1)))
                .with(SERVER_COMMANDS, server.commands)
        };
        let causes = window.failures.interventions.iter().map(|call| flush::intervention(KIND, call, window));
        window.failures.by_code.ranked().into_iter().map(note).chain(causes).collect()
    }

    fn matters_when_idle(&self) -> bool {
        true
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        let is_login = own.subject.name() == "WRONGPASS" && other.subject.name() == "NOAUTH";
        let follows = other.kind == KIND && (other.subject.name() == "EXECABORT" || is_login)
            || other.kind == "connection-churn" && own.subject.name() != "MAXCLIENTS";
        // A few stray errors explain nothing.
        follows
            && (is_login || 2 * own.amount >= other.amount)
            && other.clients.iter().any(|client| own.clients.contains(client))
    }

    fn gauge(&self) -> Gauge {
        Gauge::Errors
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let Subject::ErrorCode(name) = &incident.subject else { return None };
        let [server_commands] = context.needed(incident, [SERVER_COMMANDS])?;
        let code = codes::describe(name);
        let cause = cause(incident, code.causes, context);
        let count = incident.amount;
        if count < FEW && code.scope != Scope::Server || name == "NOSCRIPT" && !keeps_missing(incident, cause, context)
        {
            return None;
        }
        // Protected mode answers a connection before it has asked anything.
        let is_refusal = name == "DENIED";
        let part = share(count, server_commands.max(count));
        let [by_share, by_count] = [Severity::of(part, SHARE_LEVELS), Severity::of(count as f64, COUNT_LEVELS)];
        let severity = match code.scope {
            Scope::Server => by_share.max(Severity::Warning).min(by_count),
            Scope::Command => by_share.min(by_count),
            Scope::Retried => by_share.min(by_count).min(Severity::Warning),
            Scope::Unknown => Severity::Notice,
        };
        let names = |list: List| some_of(incident.evidence.busiest(list).iter().map(|(name, _)| name), 3);
        let pattern = context.pattern(incident).map_or(String::new(), |pattern| format!(", most often on {pattern}"));
        let cause = cause.and_then(|(it, time)| Some((it.subject.name(), it.evidence.first(CLIENTS)?, time)));
        let because = cause.map_or(String::new(), |(command, host, time)| {
            format!(" They began after {command} from {host} at {}.", clock(time))
        });
        let mut options = vec![option("error", name)];
        // The same code may also answer a client's greeting.
        let mut all = context.summary.errors.get(name).into_iter().flat_map(|errors| errors.0.keys());
        if all.any(|command| is_routine_error(name, command)) {
            options.extend(incident.evidence.list(COMMANDS).map(|(command, _)| option("command", command)));
        }
        let what = if is_refusal {
            format!("{} refused {}", names(SERVERS), counted(count, "connection"))
        } else {
            format!(
                "{} failed on {}, {} of all in those seconds: {}{pattern}",
                counted(count, "command"),
                names(SERVERS),
                percent(part),
                names(COMMANDS)
            )
        };
        Some(Verdict {
            severity,
            evidence: format!("{what}. {}.{because}", code.meaning),
            remedy: code.remedy.into(),
            actions: vec![code.action],
            figures: json!({
                "count": count,
                "share": part,
                "commands": incident.evidence.list(COMMANDS).collect::<BTreeMap<_, _>>(),
                "servers": incident.evidence.list(SERVERS).collect::<BTreeMap<_, _>>(),
                "after": cause.map(|(command, host, _)| json!({"command": command, "client": host})),
            }),
            options: Some(if is_refusal {
                option("client", incident.evidence.first(CLIENTS)?)
            } else {
                options.join(" ")
            }),
            ..Verdict::default()
        })
    }
}

/// The last of these commands that one of its servers ran shortly before the longest run of errors, and when.
fn cause<'a>(errors: &Incident, commands: &[&str], context: &Context<'a>) -> Option<(&'a Incident, Nanos)> {
    let run = errors.evidence.under_way.iter().max_by_key(|run| run.end - run.start).unwrap_or(errors.span);
    last_intervention(errors, run.start, commands, context)
}

/// The same before any moment, on the servers of any incident.
pub fn last_intervention<'a>(
    incident: &Incident,
    time: Nanos,
    commands: &[&str],
    context: &Context<'a>,
) -> Option<(&'a Incident, Nanos)> {
    let before = Span { start: time - CAUSE_BEFORE, end: time + MILLISECOND };
    let servers = incident.evidence.list(SERVERS).map(|(server, _)| server.name()).chain(incident.server.as_deref());
    let servers: Vec<_> = servers.map(Some).collect();
    let is_candidate =
        |it: &&Incident| commands.contains(&it.subject.name()) && servers.contains(&it.server.as_deref());
    let candidates = context.incidents.of_kind(KIND).filter(is_candidate);
    candidates
        .filter_map(|it| Some((it, it.evidence.under_way.within(before).iter().last()?.start)))
        .max_by_key(|it| it.1)
}

fn keeps_missing(errors: &Incident, cause: Option<(&Incident, Nanos)>, context: &Context) -> bool {
    let servers = errors.evidence.list(SERVERS).count() as u64;
    let never_loads = |script: &Subject| {
        let counts = context.summary.scripts.get(script.name()).map(|row| row.counts);
        counts.is_some_and(|it| it.errors >= COUNT_LEVELS[1] as u64 && share(it.errors, it.count) >= 0.9)
    };
    cause.is_some_and(|(flushes, _)| flushes.amount > 1)
        || errors
            .evidence
            .list(SCRIPTS)
            .any(|(script, seconds)| seconds >= NOSCRIPT_SECONDS * servers || never_loads(script))
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// Beside 400 other commands a second, so many calls fail, evenly over so many milliseconds from the first second on.
    fn failing(line: &str, code: &str, calls: i64, millis: i64) -> Scene {
        let mut scene = Scene::with_background(5000, 400);
        for id in 0..calls {
            let line = line.replace('#', &id.to_string());
            scene.call(1000 + id * millis / calls, Conn::from(2), &line, &format!("-{code} text\r\n"));
        }
        scene
    }

    #[test]
    fn an_error_is_explained_with_who_gets_it_and_what_came_before() {
        let mut scene = failing("SET job:# v", "OOM", 600, 3000);
        scene.call(900, Conn::from(9), "CONFIG SET maxmemory 1", "+OK\r\n");
        scene.call(950, Conn::from(8), "ACL LOAD", "+OK\r\n");
        let found = only_finding(scene, "errors OOM");
        assert!(
            found["severity"] == "critical" && found["clients"][0] == "10.0.1.2" && found["figures"]["count"] == 600
        );
        assert_eq!(found["figures"]["after"], serde_json::json!({"command": "CONFIG SET", "client": "10.0.1.9"}));
        assert!(found["evidence"].as_str().unwrap().contains("SET, most often on job:*. Memory is above"), "{found}");
    }

    #[test]
    fn severity_follows_the_share_and_whose_fault_it_is() {
        let severity = |code: &str, calls| {
            only_finding(failing("SET k:# v", code, calls, 3000), &format!("errors {code}"))["severity"].take()
        };
        let few = [
            ("WRONGTYPE", 11),
            ("WRONGTYPE", 30),
            ("MISCONF", 1),
            ("MISCONF", 11),
            ("LIMITED", 600),
            ("TRYAGAIN", 600),
        ];
        assert_eq!(
            few.map(|(code, calls)| severity(code, calls)),
            ["notice", "warning", "notice", "warning", "notice", "warning"]
        );
    }

    #[test]
    fn a_stray_error_takes_no_other_finding_under_it_and_hides_no_cause() {
        let mut scene = failing("EXEC", "EXECABORT", 600, 3000);
        (0..5).for_each(|id| scene.call(1001 + id, Conn::from(2), "GET k", "-WRONGTYPE text\r\n"));
        assert!(findings(scene).iter().all(|(_, it)| it["caused_by"].is_null()));
        let mut scene = Scene::with_background(20_000, 10);
        scene.call(100, Conn::from(2), "SET k v", "-OOM text\r\n");
        scene.call(15_000, Conn::from(9), "CONFIG SET maxmemory 1", "+OK\r\n");
        (15_100..18_000).step_by(100).for_each(|time| scene.call(time, Conn::from(2), "SET k v", "-OOM text\r\n"));
        assert_eq!(only_finding(scene, "errors OOM")["figures"]["after"]["command"], "CONFIG SET");
    }

    #[test]
    fn protected_mode_is_explained_and_is_no_churn() {
        let mut scene = Scene::default();
        for port in 0..100 {
            let (time, conn) = (10 * i64::from(port), Conn { port, ..Conn::from(2) });
            scene.answer(time, conn, "-DENIED text\r\n");
            scene.hang_up(time + 1, conn);
        }
        let found = only_finding(scene, "errors DENIED");
        assert!(found["evidence"].as_str().unwrap().contains("refused 100 connections. The server is in protected"));
    }

    #[test]
    fn waits_that_a_failover_ends_are_dated_by_their_end() {
        let mut scene = Scene::with_background(30_000, 100);
        for port in 0..60 {
            scene.ask(100, Conn { port, ..Conn::from(2) }, "BRPOP jobs 0");
            scene.answer(20_000, Conn { port, ..Conn::from(2) }, "-UNBLOCKED text\r\n");
        }
        scene.call(19_999, Conn::from(9), "REPLICAOF host 1", "+OK\r\n");
        assert_eq!(only_finding(scene, "errors UNBLOCKED")["figures"]["after"]["command"], "REPLICAOF");
    }

    #[test]
    fn refused_extras_a_few_mistakes_and_a_script_s_first_calls_are_normal() {
        let script = format!("EVALSHA {} 1 k:#", "a".repeat(40));
        for scene in [
            failing("CLIENT SETINFO LIB-NAME x", "ERR", 600, 3000),
            failing("HELLO 3", "NOPROTO", 600, 3000),
            failing("GET k:#", "WRONGTYPE", 4, 3000),
            failing(&script, "NOSCRIPT", 40, 1500),
        ] {
            assert_eq!(findings_in(scene), [""; 0]);
        }
        only_finding(failing(&script, "NOSCRIPT", 40, 3000), "errors NOSCRIPT");
        only_finding(failing(&script, "NOSCRIPT", 90, 900), "errors NOSCRIPT");
        only_finding(failing("AUTH p", "ERR", 600, 3000), "errors ERR");
        only_finding(failing("PING", "NOAUTH", 600, 3000), "errors NOAUTH");
        only_finding(failing("HELLO 3 AUTH u p", "WRONGPASS", 40, 3000), "errors WRONGPASS");
    }
}
