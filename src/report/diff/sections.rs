//! A diff, as every output gets it.

use super::moves::Move;
use super::relief::{self, Tables};
use super::rows::Row;
use crate::analysis::detect::Finding;
use crate::report::document::Capture;
use crate::report::trust::Trust;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Side {
    pub capture: Capture,
    pub quality: Trust,
}

#[derive(Debug, Serialize)]
pub struct Findings {
    pub resolved: Vec<Finding>,
    /// For each of those, its figures before and after.
    pub resolved_figures: Vec<Option<String>>,
    pub new: Vec<Finding>,
    /// As they are afterwards.
    pub remaining: Vec<Finding>,
    /// The worst that was like each of those before.
    #[serde(skip)]
    pub earlier: Vec<Finding>,
}

impl Findings {
    pub(super) fn new(before: Vec<Finding>, after: Vec<Finding>, tables: &Tables) -> Self {
        let is_among = |finding: &Finding, others: &[Finding]| others.iter().any(|other| other.is_like(finding));
        let resolved: Vec<_> = before.iter().filter(|finding| !is_among(finding, &after)).cloned().collect();
        let (remaining, new): (Vec<_>, _) = after.into_iter().partition(|finding| is_among(finding, &before));
        let worst =
            |finding: &Finding| before.iter().filter(|it| it.is_like(finding)).max_by_key(|it| it.severity).cloned();
        let resolved_figures = resolved.iter().map(|finding| relief::figures(finding, tables)).collect();
        Findings { resolved, resolved_figures, new, earlier: remaining.iter().filter_map(worst).collect(), remaining }
    }
}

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

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub is_regression: bool,
    pub headline: &'static str,
    pub better: Vec<String>,
    pub worse: Vec<String>,
    /// Changes that are neither, and findings that are still there.
    pub other: Vec<String>,
    /// Reasons to doubt the comparison.
    pub cautions: Vec<String>,
}
