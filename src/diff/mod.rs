//! Compares two analyses by rates and shares, and tells change from noise.

mod moves;
mod rows;
mod significance;
mod verdict;

pub use moves::Move;
pub use rows::{Measures, Row};
pub use significance::Trend;
pub use verdict::{Limits, Verdict};

use crate::analysis::Analysis;
use crate::cluster::Topology;
use crate::diagnose::Finding;
use crate::report::{self, Capture, Report, SCHEMA_VERSION, Trust};
use rows::Sides;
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

#[derive(Debug, Serialize)]
pub struct Side {
    pub capture: Capture,
    pub quality: Trust,
}

#[derive(Debug, Serialize)]
pub struct Findings {
    pub resolved: Vec<Finding>,
    pub new: Vec<Finding>,
    /// As they are afterwards.
    pub remaining: Vec<Finding>,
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
    let mut rules = crate::pattern::Rules::default();
    for side in [&mut *before, &mut *after] {
        side.fold_patterns();
        side.summaries().for_each(|summary| rules.absorb(&summary.rules));
    }
    before.summaries().chain(after.summaries()).for_each(|summary| summary.rules = rules.clone());
}

impl Findings {
    fn new(before: Vec<Finding>, after: Vec<Finding>) -> Self {
        let is_among =
            |finding: &Finding, others: &[Finding]| others.iter().any(|other| other.has_the_cause_of(finding));
        let resolved = before.iter().filter(|finding| !is_among(finding, &after)).cloned().collect();
        let (remaining, new) = after.into_iter().partition(|finding| is_among(finding, &before));
        Findings { resolved, new, remaining }
    }
}
