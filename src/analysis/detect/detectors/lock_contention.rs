//! `lock-contention`: clients try again and again for one lock, or for one watched key.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::attempts::{self, COUNTS, IN_TRANSACTIONS, RELEASES, REPEATED, WON};
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::COMMANDS;
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::strain::Strain;
use crate::analysis::window::Window;
use crate::decode::command::Purpose;
use crate::units::{count, counted, rate, share};
use serde_json::json;

const KIND: &str = "lock-contention";
/// Candidates for a leadership try about once a second each.
const LEAST_FAILED: u64 = 50;
const LEAST_RATE: f64 = 20.0;
/// For each success. From the second on, and so many failures a second, it is a warning.
const ATTEMPTS: [f64; 2] = [1.5, 3.0];
const WASTEFUL_RATE: f64 = 100.0;
/// A key that is never released may mark something as done. It is a lock if refused clients do nothing but ask again.
const SPINNING: f64 = 0.8;
/// Below this share, refused clients go on with other work, such as serving a stale value.
const RETRYING: f64 = 0.25;

pub struct LockContention;

impl Detector for LockContention {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        attempts::note(KIND, window, |command| Purpose::of(command) != Purpose::Pop)
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [won, repeated, releases] =
            context.needed(incident, [WON, REPEATED, RELEASES]).filter(|_| matters(incident))?;
        let failed = incident.amount;
        let attempts = (won > 0).then(|| share(failed + won, won));
        let tries_again = is_watched(incident) || share(repeated, failed) >= RETRYING;
        let wasteful_rate = if is_watched(incident) || releases > 0 { WASTEFUL_RATE } else { 10.0 * WASTEFUL_RATE };
        let is_wasteful =
            tries_again && attempts.is_none_or(|it| it >= ATTEMPTS[1]) && incident.rate() >= wasteful_rate;
        let outcome = match attempts {
            Some(attempts) => format!(": {attempts:.1} attempts for each of the {} that succeeded", count(won)),
            None => ", and no attempt succeeded".into(),
        };
        let (what, remedy, action) = match is_watched(incident) {
            true => (
                format!("{} that watched it aborted", counted(failed, "transaction")),
                "Wait a random and growing time before each retry. One atomic command, such as INCRBY, or one short \
                 script needs none.",
                Some(Action::Rewrite),
            ),
            false if releases == 0 => (
                format!("It was refused {}", counted(failed, "time")),
                "Nobody released it. If it is a lock, see with PTTL whether its holder left it behind, and wait a random \
                 and growing time after each refusal. If it only marks something as done, callers can remember that for a moment.",
                None,
            ),
            false => (
                format!("It was refused {}", counted(failed, "time")),
                "If refused clients try again, have them wait a random and growing time. Hold the lock no longer than needed.",
                None,
            ),
        };
        Some(Verdict {
            severity: Strain::of(incident, context).severity.max(if is_wasteful {
                Severity::Warning
            } else {
                Severity::Notice
            }),
            evidence: format!("{what} ({}){outcome}.", rate(incident.rate())),
            remedy: remedy.into(),
            actions: [Action::BackOff].into_iter().chain(action).collect(),
            figures: json!({"failed": failed, "succeeded": won, "attempts_per_success": attempts, "rate": incident.rate()}),
            ..Verdict::default()
        })
    }
}

fn is_watched(incident: &Incident) -> bool {
    incident.evidence.first(COMMANDS).is_some_and(|command| command.name() == "EXEC")
}

fn matters(incident: &Incident) -> bool {
    let figures = incident.evidence.figures([WON, REPEATED, IN_TRANSACTIONS, RELEASES, COUNTS]);
    figures.is_some_and(|[won, repeated, in_transactions, releases, counts]| {
        let failed = incident.amount;
        // A rate limiter makes its counter with NX, and goes on whatever the answer.
        let is_lock =
            counts == 0 && (releases > 0 || 2 * in_transactions < failed && share(repeated, failed) >= SPINNING);
        (is_lock || is_watched(incident))
            && failed >= LEAST_FAILED
            && incident.rate() >= LEAST_RATE
            && (failed + won) as f64 >= ATTEMPTS[0] * won as f64
    })
}

/// Whether a key is hot because clients contend for it.
pub fn explains(heat: &Incident, context: &Context) -> bool {
    context.incidents.of_kind(KIND).any(|it| it.subject == heat.subject && matters(it))
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings, findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// Every 2 ms one of four connections makes the calls, of which one in so many rounds succeeds.
    fn trying(every: i64, calls: impl Fn(bool) -> Vec<(&'static str, &'static str)>) -> Scene {
        let mut scene = Scene::default();
        for round in 0..1500 {
            let conn = Conn { port: round as u16 % 4, ..Conn::from(2) };
            for ((line, reply), step) in calls(round % every == 1).into_iter().zip(0..) {
                scene.ask_at(round * 2_000_000 + step * 100_000, conn, line);
                scene.answer_at(round * 2_000_000 + step * 100_000 + 20_000, conn, &format!("{reply}\r\n"));
            }
        }
        scene
    }

    fn lock(is_won: bool) -> Vec<(&'static str, &'static str)> {
        if is_won { vec![("SET k v NX PX 900", "+OK"), ("DEL k", ":1")] } else { vec![("SET k v NX PX 900", "_")] }
    }

    #[test]
    fn a_lock_that_takes_many_attempts_is_found() {
        let found = only_finding(trying(10, lock), "lock-contention k");
        assert!(found["figures"]["attempts_per_success"] == 10.0 && found["severity"] == "warning", "{found}");
        assert_eq!(found["actions"], serde_json::json!(["back-off"]));
        assert_eq!(only_finding(trying(2, lock), "lock-contention k")["severity"], "notice");
        let field = |is_won| {
            if is_won { vec![("HSETNX k f v", ":1"), ("HDEL k f", ":1")] } else { vec![("HSETNX k f v", ":0")] }
        };
        only_finding(trying(10, field), "lock-contention k");
        let stuck = only_finding(trying(1, lock), "lock-contention k");
        assert!(stuck["evidence"].as_str().unwrap().ends_with(", and no attempt succeeded."), "{stuck}");
    }

    #[test]
    fn a_debounce_and_callers_that_go_on_without_the_lock_are_notices() {
        let debounce = |_| vec![("SET k 1 NX GET EX 60", "$1\r\n1")];
        let stale = |is_won| [vec![("GET page:1", "$1\r\nv")], lock(is_won)].concat();
        for scene in [trying(1, debounce), trying(10, stale)] {
            let found = findings(scene);
            assert!(
                found.iter().any(|it| it.0 == "lock-contention k") && found[0].1["severity"] == "notice",
                "{found:?}"
            );
        }
    }

    #[test]
    fn aborted_transactions_are_charged_to_the_key_that_they_watch() {
        let transaction = |is_won| {
            let exec = ("EXEC", if is_won { "*1\r\n+OK" } else { "*-1" });
            vec![("WATCH k", "+OK"), ("MULTI", "+OK"), ("SADD log v", "+QUEUED"), exec]
        };
        let found = findings_in(trying(4, transaction));
        assert!(found[0] == "lock-contention k" && !found[1..].concat().contains(" k"), "{found:?}");
    }

    #[test]
    fn a_limiter_s_counter_and_a_mark_of_work_done_are_no_locks() {
        let limiter = |_| vec![("SET k 0 NX EX 9", "_"), ("INCR k", ":2")];
        assert_eq!(findings_in(trying(1, limiter)), ["hot-write-key k"]);
        assert!(!findings_in(trying(1, |_| vec![("SETNX k 1", ":0"), ("LPUSH q v", ":1")])).concat().contains(" k"));
    }
}
