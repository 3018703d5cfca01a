//! `costly-command`: the costly calls of one command or script take most of a busy server's time.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::busy;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detail;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::{Figure, KEYS, List, PATTERNS, SCRIPTS};
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::replay::Replay;
use crate::analysis::detect::strain::SERVER_US;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{CROWDED_LEVELS, Levels};
use crate::analysis::window::{Spender, Window};
use crate::decode::command::Role;
use crate::printable;
use crate::units::{micros, option, percent, rate, share, some_of};
use serde_json::json;
use std::collections::BTreeMap;

const KIND: &str = "costly-command";
const CALLS: Figure = Figure::Sum("calls");
/// The part of its time that may belong to a command which always comes with it.
const UNSURE_US: Figure = Figure::Sum("unsure_us");
/// What the replay leaves of the server's time.
const LEFT_US: Figure = Figure::Sum("left_us");
/// The other requests, and sums over them of their second's figures: as they were, and in the replay.
const OTHERS: Figure = Figure::Sum("others");
const P99_US: Figure = Figure::Sum("p99_us");
const P99_AFTER_US: Figure = Figure::Sum("p99_after_us");
const ADDED_US: Figure = Figure::Sum("added_us");

/// A server with more room than this is not busy.
const BUSY: f64 = 0.25;
/// Of the server's time, or else of all time.
const MOST: f64 = 0.5;
const MUCH: f64 = 0.35;
/// A second is noted from this part of those on, so that noise does not cut an incident up.
const NOTED: f64 = 0.8;
/// The busy share. Below `CROWDED`, it is a warning only if it adds this much to the others' p99.
const BUSY_LEVELS: Levels = [0.35, 0.9];
const CROWDED: f64 = CROWDED_LEVELS[0];
const FELT_US: u64 = 500;
/// A server with room sleeps, and may take this long to wake. No capture of a busy or spinning one shows that.
const WAKING_P99_US: u64 = 75;
/// It also finds its caches cold: a command takes about this much longer on an idle server than on a full one.
const COLD_CACHES: f64 = 0.3;
/// A key is named from the first share of the calls' time on. Keys with the second stand in place of their pattern.
const NAMED_KEY: f64 = 0.25;
const MOST_OF_IT: f64 = 0.75;

pub struct CostlyCommands;

impl Detector for CostlyCommands {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let mut spenders: Vec<_> = window.spending.spenders.values().zip(0..).collect();
        // Of the scripts that one command runs, the costliest.
        spenders.sort_by_key(|(it, _)| (it.server, it.command.id, std::cmp::Reverse(it.nanos)));
        spenders.dedup_by_key(|(it, _)| (it.server, it.command.id));
        spenders.into_iter().filter_map(|(spender, place)| note(spender, place, window)).collect()
    }

    /// A few calls a second can fill a server.
    fn matters_when_idle(&self) -> bool {
        true
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
            || other.kind == "big-value" && own.involves(&other.subject)
            || other.kind == "stall" && other.subject == own.subject
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [calls, server_us, left_us, others, p99_us, p99_after_us, added_us] =
            context.needed(incident, [CALLS, SERVER_US, LEFT_US, OTHERS, P99_US, P99_AFTER_US, ADDED_US])?;
        let part = share(incident.amount, server_us);
        let [busy, busy_after] = [server_us, left_us].map(|time| busy::share_during(time, incident));
        if !matters(incident, context) {
            return None;
        }
        let server = incident.server.as_deref()?;
        let command = incident.subject.name();
        let script = incident.evidence.first(SCRIPTS);
        let keys = leading(incident, KEYS, |key| key.to_string(), NAMED_KEY);
        let patterns = leading(incident, PATTERNS, |name| context.summary.rules.refold(name.name()), 0.1);
        let key_times = incident.evidence.list(KEYS).filter(|(key, _)| keys.iter().any(|name| name == key.name()));
        let keys_part = share(key_times.map(|(_, time)| time).sum(), incident.amount);
        let (target, leaders) = match (&patterns[..], keys_part) {
            (_, MOST_OF_IT..) => (format!(" on {}", some_of(&keys, 2)), String::new()),
            ([], _) => (String::new(), String::new()),
            _ if keys.is_empty() => (format!(" on {}", some_of(&patterns, 2)), String::new()),
            _ => (
                format!(" on {}", some_of(&patterns, 2)),
                format!(" About {} of that went to {}.", percent(keys_part), some_of(&keys, 2)),
            ),
        };
        let is_nearly_all = |&(_, time): &(_, u64)| share(time, incident.amount) >= 0.9;
        let only_key = incident.evidence.list(KEYS).find(is_nearly_all).map(|(key, _)| key);
        let cost_us = incident.amount / calls.max(1);
        let call_rate = calls as f64 / incident.duration();
        let [p99, p99_after, added] = [p99_us, p99_after_us, added_us].map(|sum| sum.checked_div(others));
        let colder = 1.0 + COLD_CACHES * (busy - busy_after).max(0.0);
        // About half of what is left is small commands, which the replay has already made dearer.
        let busy_after = busy_after * (1.0 + colder) / 2.0;
        let p99_after = p99_after
            .zip(p99)
            .map(|(after, before)| ((after as f64 * colder) as u64).max(WAKING_P99_US).min(before.max(after)));
        let harm = added.map_or(String::new(), |added| format!(" It adds {} to every other request.", micros(added)));
        let relief = p99.zip(p99_after).map_or(String::new(), |(before, after)| {
            format!(
                " Without these calls the server would be about {} busy, and the others' p99 would go from {} to about {}.",
                percent(busy_after),
                micros(before),
                micros(after)
            )
        });
        let is_felt = busy >= CROWDED || p99.zip(p99_after).is_some_and(|(before, after)| before >= after + FELT_US);
        Some(Verdict {
            severity: if is_felt { Severity::of(busy, BUSY_LEVELS) } else { Severity::Notice },
            evidence: format!(
                "{command}{}{target} took about {} of the time of {server}, which was {} busy: {} at {} each.{leaders}{harm}",
                script.map_or(String::new(), |script| format!(" {script}")),
                percent(part),
                percent(busy),
                rate(call_rate),
                micros(cost_us),
            ),
            remedy: format!("{}.{relief}", advice(command)),
            actions: vec![if command == "DEL" { Action::Unlink } else { Action::Rewrite }, Action::CallLess],
            figures: json!({
                "calls": calls,
                "rate": call_rate,
                "server_time_share": part,
                "server_time_per_call_us": cost_us,
                "busy_share": busy,
                "script": script,
                "keys": keys,
                "patterns": patterns,
                "others_p99_us": p99,
                "added_latency_us": added,
            }),
            prediction: json!({"busy_share": busy_after, "others_p99_us": p99_after}),
            options: Some(
                option("command", command)
                    + &script.map_or(String::new(), |it| format!(" {}", option("script", it)))
                    + &only_key.map_or(String::new(), |key| format!(" {}", detail::of_subject(key, context)))
                    + " --sort cost",
            ),
            rests_on_server_time: true,
        })
    }
}

fn matters(incident: &Incident, context: &Context) -> bool {
    incident.evidence.figures([SERVER_US, UNSURE_US]).is_some_and(|[server_us, unsure_us]| {
        let part = share(incident.amount.saturating_sub(unsure_us / 2), server_us);
        leads(part, busy::share_during(server_us, incident), 1.0) && busy::stands_by_itself(incident, context)
    })
}

/// Whether calls with this part of the time of a server that is this busy reach a share of the thresholds.
fn leads(part: f64, busy: f64, share: f64) -> bool {
    part >= share * MOST && busy >= share * BUSY || part * busy >= share * MUCH
}

/// Whether a key is hot with calls that this kind has a finding about.
pub fn explains(heat: &Incident, context: &Context) -> bool {
    context.incidents.of_kind(KIND).any(|incident| {
        let time = incident.evidence.list(KEYS).find(|(key, _)| **key == heat.subject).map_or(0, |(_, time)| time);
        incident.server == heat.server
            && share(time, incident.amount) >= NAMED_KEY
            && incident.evidence.figures([CALLS]).is_some_and(|[calls]| 2 * calls >= heat.amount)
            && matters(incident, context)
    })
}

fn note(spender: &Spender, place: u16, window: &Window) -> Option<Incident> {
    let server = window.server(spender.server);
    let server_ns = server.known_server_ns()?;
    let time = busy::time_of(window, spender.span);
    if !leads(share(spender.nanos, server_ns), busy::share_of(server_ns, time), NOTED) {
        return None;
    }
    let requests = window.spending.requests.iter().copied();
    let replay = Replay::of(requests.filter(|it| it.server == spender.server && it.spender != Some(place)));
    let others = if replay.is_some() { server.metered - spender.calls() } else { 0 };
    let Replay { p99, mean, work } = replay.unwrap_or(Replay { p99: [0.0; 2], mean: [0.0; 2], work: [1.0; 2] });
    let for_all_others = |nanos: f64| (nanos / 1000.0 * others as f64) as u64;
    let in_micros = |nanos: &u64| nanos / 1000;
    let script =
        spender.script.iter().map(|name| (Subject::Script(printable::text(name).into()), spender.nanos / 1000));
    let incident = Incident::new(KIND, Subject::Command(spender.command.name.clone()), window, spender.span, 0)
        .on(&server.name)
        .during(time.into())
        .by(spender.hosts.iter().map(|(&host, nanos)| (host, in_micros(nanos))))
        .listing(KEYS, spender.keys.iter().map(|(name, nanos)| (Subject::key(name), in_micros(nanos))))
        .listing(
            PATTERNS,
            spender.patterns.iter().map(|(it, nanos)| (Subject::Pattern(it.to_string()), in_micros(nanos))),
        )
        .listing(SCRIPTS, script)
        .with(CALLS, spender.calls())
        .with(UNSURE_US, spender.unsure_ns / 1000)
        .with(SERVER_US, server_ns / 1000)
        .with(LEFT_US, ((server_ns - spender.nanos) as f64 * work[1] / work[0].max(1.0) / 1000.0) as u64)
        .with(OTHERS, others)
        .with(P99_US, for_all_others(p99[0]))
        .with(P99_AFTER_US, for_all_others(p99[1]))
        .with(ADDED_US, for_all_others(mean[0] - mean[1]));
    Some(Incident { amount: spender.nanos / 1000, ..incident })
}

/// The names in a list that take at least this share of the incident, the largest first.
fn leading(incident: &Incident, list: List, name: impl Fn(&Subject) -> String, least: f64) -> Vec<String> {
    let mut times = BTreeMap::<_, u64>::new();
    incident.evidence.list(list).for_each(|(subject, time)| *times.entry(name(subject)).or_default() += time);
    let mut times: Vec<_> = times.into_iter().filter(|&(_, time)| share(time, incident.amount) >= least).collect();
    times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    times.into_iter().map(|(name, _)| name).collect()
}

fn advice(command: &str) -> &'static str {
    match (command, Role::of(command)) {
        ("SCAN", _) => {
            "Each pass walks every key, whatever MATCH says. Pause between calls, scan less often, or keep the wanted \
             keys in a set of their own"
        }
        ("KEYS", _) => "Each call walks every key. Keep the wanted keys in a set of their own, or SCAN slowly",
        ("HSCAN" | "SSCAN" | "ZSCAN", _) => {
            "Each pass walks the whole collection, whatever MATCH says. Pause between calls, or look members up directly"
        }
        ("CLUSTER SLOTS" | "CLUSTER SHARDS" | "CLUSTER NODES", _) => {
            "Keep one slot map for each process. Fetch it again after MOVED or a failure, at most once a second, and \
             not for each connection"
        }
        ("LREM" | "LPOS" | "LINSERT" | "LINDEX" | "LSET", _) => {
            "It walks the list. Keep the list short, work from the end where the element lies, or use a set or a \
             sorted set"
        }
        (
            "SINTER" | "SINTERCARD" | "SINTERSTORE" | "SUNION" | "SUNIONSTORE" | "SDIFF" | "SDIFFSTORE" | "ZINTER"
            | "ZINTERCARD" | "ZINTERSTORE" | "ZUNION" | "ZUNIONSTORE" | "ZDIFF" | "ZDIFFSTORE",
            _,
        ) => {
            "Each call walks the sets again. Keep the result under a key with a TTL and read that, or update it \
             when the sets change"
        }
        ("SORT" | "SORT_RO", _) => "Each call sorts again. Keep the members in a sorted set, or STORE the result",
        ("DEL", _) => {
            "Use UNLINK, which frees a large collection in the background. It does not help a large string, so split that"
        }
        ("INFO" | "CLIENT LIST" | "COMMAND" | "COMMAND DOCS" | "CONFIG GET" | "MEMORY USAGE", _) => {
            "Ask less often, and not on each new connection or health check"
        }
        (_, Role::Eval | Role::EvalSha | Role::Function) => {
            "Give each call less to do: bound its loops and ranges, or move its computing to the client"
        }
        (_, Role::Publish) => {
            "Each message is copied to every subscriber. Send fewer or smaller ones, or split the channel"
        }
        (_, Role::WholeCollection | Role::IndexRange) => "Read only the fields or the range that are needed",
        _ => "Call it less often, or give each call less data to work on",
    }
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::analysis::server_time::simulation::{Call, Clients, GETS, Simulation};
    use crate::report::Report;

    fn beside_gets(rate: f64, call: Call) -> Simulation {
        Simulation::of(&[GETS, Clients { connections: 32, rate, call }])
    }

    #[test]
    fn it_names_the_key_the_host_and_the_cost_and_predicts_the_relief() {
        let lists = beside_gets(8000.0, |random| match random.u8(..20) {
            0 => ("LREM inbox:0 1 x".into(), 2000),
            id => (format!("LREM inbox:{id} 1 x"), 1),
        });
        let found = only_finding(lists.scene(), "costly-command LREM");
        let [figures, prediction] = [&found["figures"], &found["prediction"]];
        assert!(figures["keys"][0] == "inbox:0" && found["clients"][0] == "10.0.1.2" && found["severity"] == "warning");
        assert!((1700..2200).contains(&figures["server_time_per_call_us"].as_u64().unwrap()), "{figures}");
        assert!(found["remedy"].as_str().unwrap().starts_with("It walks the list"));

        let mended = beside_gets(8000.0, |random| (format!("LREM inbox:{} 1 x", random.u8(1..20)), 1)).scene();
        let after =
            Report::new(&mut crate::analysis::detect::analysis_of(mended), &Default::default(), Default::default());
        let busy_error = prediction["busy_share"].as_f64().unwrap() - after.servers[0].busy.busy_share.unwrap();
        let p99s = [&figures["others_p99_us"], &prediction["others_p99_us"]].map(|it| it.as_u64().unwrap());
        assert!(busy_error.abs() < 0.05 && p99s[0] > 1500 && (75..100).contains(&p99s[1]), "{found}");
    }

    #[test]
    fn a_key_with_a_third_of_the_time_is_not_given_all_of_it() {
        let lists = beside_gets(3000.0, |random| match random.u8(..20) {
            0 => ("LREM inbox:0 1 x".into(), 2000),
            id => (format!("LREM inbox:{id} 1 x"), 180),
        });
        let found = only_finding(lists.scene(), "costly-command LREM");
        let evidence = found["evidence"].as_str().unwrap();
        assert!(
            evidence.starts_with("LREM on inbox:* took") && evidence.contains("of that went to inbox:0."),
            "{evidence}"
        );
    }

    #[test]
    fn of_two_scripts_it_names_the_costly_one() {
        let script = |rate, call| Clients { connections: 4, rate, call };
        let hosts = [
            script(3000.0, |random| (format!("FCALL cheap 1 quota:{}", random.u8(..)), 8)),
            script(500.0, |random| (format!("FCALL costly 1 quota:{}", random.u8(..)), 1000)),
        ];
        let found = only_finding(Simulation::of(&hosts).scene(), "costly-command FCALL");
        assert!(found["figures"]["script"] == "costly" && found["figures"]["patterns"][0] == "quota:*", "{found}");
    }

    #[test]
    fn two_scripts_that_share_a_crowded_server_are_found_too() {
        let script = |call| Clients { connections: 4, rate: 250.0, call };
        let hosts = [script(|_| ("FCALL one 0".into(), 2000)), script(|_| ("FCALL other 0".into(), 2000)), GETS];
        let found = only_finding(Simulation::of(&hosts).scene(), "costly-command FCALL");
        assert!(found["figures"]["server_time_share"].as_f64() < Some(0.55), "{found}");
    }

    #[test]
    fn a_key_that_is_hot_with_costly_calls_gets_no_finding_of_its_own() {
        only_finding(beside_gets(3000.0, |_| ("SINTER fans:1".into(), 200)).scene(), "costly-command SINTER");
    }

    #[test]
    fn a_server_with_room_cheap_calls_and_a_stall_are_none() {
        assert_eq!(findings_in(beside_gets(300.0, |_| ("SINTER fans:1".into(), 500)).scene()), [""; 0]);
        let cheap = Clients { connections: 32, rate: 50_000.0, ..GETS };
        assert_eq!(findings_in(Simulation { millis: 1000, ..Simulation::of(&[cheap]) }.scene()), [""; 0]);
        assert_eq!(findings_in(beside_gets(4.0, |_| ("KEYS *".into(), 300_000)).scene()), ["stall KEYS"]);
    }
}
