//! Two analyses side by side.

use super::moves;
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
        let [old, new] =
            [&mut before, &mut after].map(|side| Report::new(side, topology, report::Options { top: 1, ..options }));
        let sides = Sides::new([&before, &after], limits);
        // What one side cannot judge is neither new nor resolved.
        let unjudged = &old.quality.unjudged | &new.quality.unjudged;
        let is_comparable = |finding: &Finding, other: &Analysis, others: &[Finding]| {
            !unjudged.contains(finding.kind) && could_show(finding, other, others)
        };
        let earlier = old.findings.iter().filter(|it| is_comparable(it, &after, &new.findings)).cloned().collect();
        let later = new.findings.iter().filter(|it| is_comparable(it, &before, &old.findings)).cloned().collect();
        let is_one_sided = before.whole.knows_server_time() != after.whole.knows_server_time();
        let findings = Findings::new(earlier, later);
        let totals = sides.totals();
        let mut keys = sides.keys();
        let mut patterns = sides.patterns();
        let on_redaction = [&before, &after].into_iter().find_map(report::on_redaction);
        let moves = moves::find(&keys, &patterns, after.shown());
        let [before, after] =
            [Side { capture: old.capture, quality: old.quality }, Side { capture: new.capture, quality: new.quality }];
        let top = |rows: &mut Vec<Row>| rows::largest_changes(std::mem::take(rows), options);
        let mut diff = Diff {
            schema_version: SCHEMA_VERSION,
            verdict: Verdict::default(),
            findings,
            totals,
            moves,
            keys: top(&mut keys),
            patterns: top(&mut patterns),
            commands: top(&mut sides.commands()),
            clients: top(&mut sides.clients()),
            nodes: top(&mut sides.nodes()),
            slots: top(&mut sides.slots()),
            before,
            after,
        };
        diff.verdict = Verdict::new(&diff, limits);
        diff.verdict.cautions.extend(unjudged.iter().map(|kind| report::left_out(kind)));
        diff.verdict.cautions.extend(on_redaction.map(str::to_owned));
        diff.verdict.cautions.extend(is_one_sided.then(|| {
            "Server time is known on one side only, so findings that rest on it are neither new nor resolved.".into()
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
    let rests_on_time = ["busy_share", "server_time_share"].iter().any(|name| finding.figures[name].is_number());
    // A hot key yields to its costly command.
    let names_it =
        |it: &Finding| it.figures["keys"].as_array().is_some_and(|keys| keys.contains(&finding.subject.name().into()));
    !(rests_on_time && finding.server.iter().any(is_unknown)
        || finding.kind.starts_with("hot-") && others.iter().any(names_it))
}

/// What either side has learned about patterns holds for both.
fn fold_alike(before: &mut Analysis, after: &mut Analysis) {
    let mut rules = crate::analysis::pattern::Rules::default();
    for side in [&mut *before, &mut *after] {
        side.fold_patterns();
        side.summaries().for_each(|summary| rules.absorb(&summary.rules));
    }
    before.summaries().chain(after.summaries()).for_each(|summary| summary.rules = rules.clone());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::detect::{Severity, analysis_of};
    use crate::analysis::server_time::simulation::{Clients, GETS, Simulation};
    use crate::decode::testing::{Conn, Scene};

    /// Three seconds of even load, with a thousand calls a second more.
    fn with(line: impl Fn(i64) -> String, reply: &str) -> Analysis {
        let mut scene = Scene::with_background(3000, 1000);
        (0..3000).for_each(|time| scene.call(time, Conn::from(2), &line(time), reply));
        analysis_of(scene)
    }

    fn diff(before: Analysis, after: Analysis) -> Diff {
        Diff::new(
            before,
            after,
            &Topology::FromTraffic,
            &Limits::new(0.2, 100, 0.01, Severity::Notice),
            Default::default(),
        )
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
        assert!(diff(striped(), hot()).verdict.is_regression);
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
    fn more_errors_are_worse_and_more_misses_are_neither() {
        let answered = |reply| with(|time| format!("GET item:{time}"), reply);
        let failing = diff(answered("$1\r\nv\r\n"), answered("-ERR x\r\n")).verdict;
        assert!(failing.is_regression && failing.worse[0].starts_with("error rate rose"), "{failing:?}");
        let missing = diff(answered("$1\r\nv\r\n"), answered("$-1\r\n")).verdict;
        assert!(!missing.is_regression && missing.other[0].starts_with("miss rate rose"), "{missing:?}");
    }
}
