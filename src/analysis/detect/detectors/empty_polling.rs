//! `empty-polling`: clients keep popping a queue that is nearly always empty.

use crate::analysis::detect::action::Action;
use crate::analysis::detect::attempts::{self, IN_TRANSACTIONS, KEYS_TRIED, WON};
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::COMMANDS;
use crate::analysis::detect::finding::{Finding, Severity};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::strain::Strain;
use crate::analysis::detect::thresholds::Levels;
use crate::analysis::window::Window;
use crate::decode::command::Purpose;
use crate::units::{count, percent, rate, share};
use serde_json::json;

const KIND: &str = "empty-polling";
/// A worker that drains a queue ends each turn with one empty pop, and one that sleeps asks about once a second.
const EMPTY_SHARE: f64 = 0.8;
const LEAST_RATE: f64 = 50.0;
/// The same for a whole pattern, and for each of its keys.
const PATTERN_RATE: f64 = 200.0;
const RATE_OF_EACH: f64 = 5.0;
const WASTE_LEVELS: Levels = [500.0, f64::INFINITY];

pub struct EmptyPolling;

impl Detector for EmptyPolling {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let is_pop = |command: &str| Purpose::of(command) == Purpose::Pop;
        [attempts::note(KIND, window, is_pop), attempts::note_patterns(KIND, window, is_pop)].concat()
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let [won, in_transactions] =
            context.needed(incident, [WON, IN_TRANSACTIONS]).filter(|_| matters(incident, context))?;
        let command = incident.evidence.first(COMMANDS)?.name();
        let empty_share = share(incident.amount, incident.amount + won);
        let (remedy, action) = match blocking_form(command).filter(|_| in_transactions == 0) {
            Some(form) => (
                format!(
                    "Use {form} with a timeout, on a connection of its own. It answers as soon as there is something."
                ),
                Action::Block,
            ),
            None => ("Wait longer after each empty answer.".into(), Action::BackOff),
        };
        Some(Verdict {
            severity: Severity::of(incident.rate(), WASTE_LEVELS).max(Strain::of(incident, context).severity),
            evidence: format!(
                "{command} found nothing {} times ({}), which is {} of its calls.",
                count(incident.amount),
                rate(incident.rate()),
                percent(empty_share)
            ),
            remedy,
            actions: vec![action],
            figures: json!({"empty": incident.amount, "taken": won, "empty_share": empty_share, "rate": incident.rate()}),
            ..Verdict::default()
        })
    }
}

fn blocking_form(command: &str) -> Option<String> {
    match command {
        "XREAD" | "XREADGROUP" => Some(format!("{command} BLOCK")),
        "SPOP" => None,
        "LPOP" | "RPOP" => Some(format!("B{command} (for several at once, BLMPOP)")),
        _ => Some(format!("B{command}")),
    }
}

fn matters(incident: &Incident, context: &Context) -> bool {
    let is_empty = |[won]: [u64; 1]| share(incident.amount, incident.amount + won) >= EMPTY_SHARE;
    // A pattern stands for many queues, none of which matters alone.
    let is_own_key = |it: &Incident| context.pattern(it).as_deref() == Some(incident.subject.name());
    let is_its_own = |[keys]: [u64; 1]| {
        incident.rate() >= PATTERN_RATE.max(keys as f64 * RATE_OF_EACH)
            && !context.incidents.of_kind(KIND).any(|it| is_own_key(it) && matters(it, context))
    };
    incident.evidence.figures([WON]).is_some_and(is_empty)
        && incident.evidence.figures([KEYS_TRIED]).is_none_or(is_its_own)
        && incident.rate() >= LEAST_RATE
        && context.has_lasted(incident)
}

/// Whether a key is hot because it is polled.
pub fn explains(heat: &Incident, context: &Context) -> bool {
    context.incidents.of_kind(KIND).any(|it| it.subject == heat.subject && matters(it, context))
}

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::{Conn, Scene};

    /// One call every so many milliseconds, of which one in so many gets something.
    fn polling(line: &str, millis: usize, every: usize) -> Scene {
        let mut scene = Scene::with_background(3000, 100);
        for (number, time) in (0..3000).step_by(millis).enumerate() {
            scene.call(time, Conn::from(2), line, if number % every == 0 { "+job\r\n" } else { "_\r\n" });
        }
        scene
    }

    #[test]
    fn pops_that_find_nothing_are_told_to_block_where_they_can() {
        let found = only_finding(polling("RPOP jobs", 1, 100), "empty-polling jobs");
        assert!(
            found["severity"] == "warning" && found["figures"]["empty_share"] == 0.99 && found["actions"][0] == "block"
        );
        assert!(found["remedy"].as_str().unwrap().starts_with("Use BRPOP"));
        let set = only_finding(polling("SPOP jobs", 10, 100), "empty-polling jobs");
        assert!(set["severity"] == "notice" && set["actions"][0] == "back-off");
    }

    #[test]
    fn many_queues_add_up_unless_each_is_polled_slowly() {
        let over = |queues| {
            let mut scene = Scene::default();
            (0..3000)
                .for_each(|time| scene.call(time, Conn::from(2), &format!("LPOP jobs:{}", time % queues), "_\r\n"));
            findings_in(scene).concat()
        };
        assert_eq!([2, 100, 400].map(over), ["empty-polling jobs:0", "empty-polling jobs:*", ""]);
    }

    #[test]
    fn a_slow_poll_a_fruitful_one_and_a_blocking_pop_are_none() {
        for scene in [polling("RPOP jobs", 25, 100), polling("RPOP jobs", 1, 4), polling("BRPOP jobs 1", 10, 100)] {
            assert_eq!(findings_in(scene), [""; 0]);
        }
    }
}
