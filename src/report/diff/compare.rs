//! Two analyses side by side.

use super::moves::{self, Move};
use super::rows::{self, Row, Sides};
use super::sections::{Findings, Side};
use super::significance::Limits;
use super::verdict::Verdict;
use crate::analysis::Analysis;
use crate::analysis::cluster::Topology;
use crate::report;
use crate::report::document::{Report, SCHEMA_VERSION};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Diff {
    pub schema_version: u32,
    pub verdict: Verdict,
    pub findings: Findings,
    pub before: Side,
    pub after: Side,
    pub totals: Row,
    /// Keys and patterns whose load now runs under another name.
    pub moves: Vec<Move>,
    pub keys: Vec<Row>,
    pub patterns: Vec<Row>,
    pub commands: Vec<Row>,
    pub clients: Vec<Row>,
    pub nodes: Vec<Row>,
    pub slots: Vec<Row>,
}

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
        let sides = Sides::new(before.shown(), after.shown(), limits);
        let findings = Findings::new(old.findings, new.findings);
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
        diff.verdict.cautions.extend(on_redaction.map(str::to_owned));
        diff
    }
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
