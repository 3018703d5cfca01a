//! Two analyses side by side.

use super::moves;
use super::relief::Tables;
use super::rows::{self, Row, Sides};
use super::sections::{Diff, Findings, Side, Verdict};
use super::significance::Limits;
use crate::analysis::Analysis;
use crate::analysis::cluster::Topology;
use crate::analysis::detect::Finding;
use crate::report;
use crate::report::document::{Report, SCHEMA_VERSION};

impl Diff {
    pub fn new(
        mut before: Analysis,
        mut after: Analysis,
        topology: &Topology,
        limits: &Limits,
        options: report::Options,
    ) -> Diff {
        fold_alike(&mut before, &mut after);
        let [(old, old_findings), (new, new_findings)] = [&mut before, &mut after].map(|side| {
            let Report { capture, quality, findings, .. } =
                Report::new(side, topology, report::Options { top: 1, ..options });
            (Side { capture, quality }, findings)
        });
        let sides = Sides::new([&before, &after], limits);
        // What one side cannot judge is neither new nor resolved.
        let unjudged = &old.quality.unjudged | &new.quality.unjudged;
        let is_comparable = |finding: &Finding, other: &Analysis, others: &[Finding]| {
            !unjudged.contains(finding.kind) && could_show(finding, other, others)
        };
        let earlier = old_findings.iter().filter(|it| is_comparable(it, &after, &new_findings)).cloned().collect();
        let later = new_findings.iter().filter(|it| is_comparable(it, &before, &old_findings)).cloned().collect();
        let is_unwatched = before.unwatched_kinds != after.unwatched_kinds;
        let is_one_sided = before.whole.knows_server_time() != after.whole.knows_server_time();
        let totals = sides.totals();
        let [keys, patterns, commands] = [sides.keys(), sides.patterns(), sides.commands()];
        let [clients, nodes, slots] = [sides.clients(), sides.nodes(), sides.slots()];
        let tables = Tables {
            analyses: [&before, &after],
            totals: &totals,
            keys: &keys,
            patterns: &patterns,
            commands: &commands,
            clients: &clients,
            nodes: &nodes,
            slots: &slots,
        };
        let findings = Findings::new(earlier, later, &tables);
        let on_redaction = [&before, &after].into_iter().find_map(report::on_redaction);
        let moves = moves::find(&keys, &patterns, after.shown());
        let top = |rows: Vec<Row>| rows::largest_changes(rows, options);
        let mut diff = Diff {
            schema_version: SCHEMA_VERSION,
            verdict: Verdict::default(),
            findings,
            totals,
            moves,
            keys: top(keys),
            patterns: top(patterns),
            commands: top(commands),
            clients: top(clients),
            nodes: top(nodes),
            slots: top(slots),
            before: old,
            after: new,
        };
        diff.verdict = Verdict::new(&diff, limits, sides.miss_trend(), !is_one_sided && !is_unwatched);
        diff.verdict.cautions.extend(unjudged.iter().map(|kind| report::left_out(kind)));
        diff.verdict.cautions.extend(on_redaction.map(str::to_owned));
        diff.verdict.cautions.extend(is_one_sided.then(|| {
            "Server time is known on one side only, so findings that rest on it are neither new nor resolved.".into()
        }));
        diff.verdict.cautions.extend(is_unwatched.then(|| {
            "One side was saved by an earlier release. The kinds of finding that it lacked are neither new nor resolved.".into()
        }));
        diff
    }
}

/// Whether the other side would have this finding too, if its trouble were there.
fn could_show(finding: &Finding, other: &Analysis, others: &[Finding]) -> bool {
    if others.iter().any(|it| it.is_like(finding)) {
        return true;
    }
    let is_unknown = |server: &String| match other.whole.servers.contains_key(server) {
        true => other.whole.busy_share(server).is_err(),
        false => !other.whole.knows_server_time(),
    };
    // A hot key yields to its costly command.
    let hides_it = |it: &Finding| it.rests_on_server_time && it.involves(&finding.subject);
    // Release 0.1.0 missed some stalls, and blamed others differently.
    let is_old = !other.unwatched_kinds.is_empty();
    let was_stalled = others.iter().any(|it| it.kind == "stall" && it.server == finding.server);
    !(is_old && finding.kind == "stall" && was_stalled
        || finding.rests_on_server_time && finding.server.iter().any(is_unknown)
        || other.unwatched_kinds.contains(finding.kind)
        || others.iter().any(hides_it))
}

/// What either side has learned about patterns holds for both.
fn fold_alike(before: &mut Analysis, after: &mut Analysis) {
    let mut rules = crate::analysis::pattern::Rules::default();
    for side in [&mut *before, &mut *after] {
        side.fold_patterns();
        side.summaries().for_each(|summary| rules.absorb(&summary.rules));
    }
    let patterns = before.whole.patterns.iter().chain(&after.whole.patterns);
    rules.learn(patterns.map(|(name, pattern)| (name.as_str(), pattern.keys.count())));
    before.summaries().chain(after.summaries()).for_each(|summary| summary.rules = rules.clone());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::detect::analysis_of;
    use crate::analysis::server_time::simulation::{Clients, GETS, Simulation};
    use crate::decode::testing::{Conn, Scene};

    /// Three seconds of even load, with a thousand calls a second more.
    fn with(line: impl Fn(i64) -> String, reply: &str) -> Analysis {
        let mut scene = Scene::with_background(3000, 1000);
        (0..3000).for_each(|time| scene.call(time, Conn::from(2), &line(time), reply));
        analysis_of(scene)
    }

    fn diff(before: Analysis, after: Analysis) -> Diff {
        Diff::new(before, after, &Topology::FromTraffic, &Limits::USUAL, Default::default())
    }

    #[test]
    fn a_striped_key_is_better_and_its_load_is_followed() {
        let hot = || with(|_| "INCR views".into(), ":1\r\n");
        let striped = || with(|time| format!("INCR views:{}", time % 100), ":1\r\n");
        let fixed = diff(hot(), striped());
        assert_eq!((fixed.verdict.headline, fixed.verdict.is_regression), ("Better", false));
        assert_eq!(
            (&*fixed.moves[0].from, &*fixed.moves[0].to_pattern, fixed.moves[0].keys),
            ("views", "views:*", 100)
        );
        let back = diff(striped(), hot()).verdict;
        assert!(!back.is_regression && back.other[0] == "hot-write-key views is new (notice)", "{back:?}");
        assert_eq!(diff(hot(), hot()).verdict.headline, "No change beyond noise");
    }

    #[test]
    fn what_rests_on_server_time_is_neither_new_nor_resolved_where_one_side_lacks_that() {
        let costly = Clients { connections: 4, rate: 3000.0, call: |_| ("SINTER fans:1".into(), 200) };
        let [near, far] = [0, 400_000]
            .map(|distance| analysis_of(Simulation { distance, ..Simulation::of(&[GETS, costly]) }.scene()));
        assert!(
            near.judge(None).findings[0].kind == "costly-command" && far.judge(None).findings[0].kind == "hot-read-key"
        );
        for Diff { findings, verdict, .. } in [diff(near.clone(), far.clone()), diff(far, near)] {
            assert!(findings.new.is_empty() && findings.resolved.is_empty(), "{verdict:?}");
            assert!(verdict.cautions.concat().contains("one side only"));
        }
    }

    #[test]
    fn a_finding_that_has_moved_to_an_alike_subject_says_so() {
        let [before, after] = [1, 2].map(|id| with(|_| format!("INCR views:{id}"), ":1\r\n"));
        assert_eq!(
            diff(before, after).verdict.other[0],
            "hot-write-key views:2, before views:1, is still there (notice)"
        );
    }

    #[test]
    fn more_failures_and_more_misses_are_worse() {
        let answered = |reply| with(|time| format!("GET item:{time}"), reply);
        for (reply, line) in [("-ERR x\r\n", "error rate rose"), ("$-1\r\n", "miss rate rose")] {
            let verdict = diff(answered("$1\r\nv\r\n"), answered(reply)).verdict;
            assert!(verdict.is_regression && verdict.worse.concat().contains(line), "{verdict:?}");
        }
    }

    #[test]
    fn the_same_errors_and_misses_among_fewer_commands_are_not_and_nor_are_refused_extras() {
        let beside = |rate, extras: i64| {
            let mut scene = Scene::with_background(3000, rate);
            for time in (0..3000).step_by(10) {
                scene.call(
                    time,
                    Conn::from(2),
                    &format!("GET item:{time}"),
                    if time % 1000 == 0 { "-ERR x\r\n" } else { "_\r\n" },
                );
                (0..extras)
                    .for_each(|_| scene.call(time + 5, Conn::from(3), "CLIENT SETINFO LIB-NAME x", "-ERR x\r\n"));
            }
            analysis_of(scene)
        };
        assert!(!diff(beside(3000, 0), beside(30, 0)).verdict.is_regression);
        assert!(!diff(beside(300, 0), beside(300, 1)).verdict.is_regression);
    }
}
