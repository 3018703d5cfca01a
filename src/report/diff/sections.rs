//! The two sides of a diff, and their findings.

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
    pub new: Vec<Finding>,
    /// As they are afterwards.
    pub remaining: Vec<Finding>,
}

impl Findings {
    pub(super) fn new(before: Vec<Finding>, after: Vec<Finding>) -> Self {
        let is_among =
            |finding: &Finding, others: &[Finding]| others.iter().any(|other| other.has_the_cause_of(finding));
        let resolved = before.iter().filter(|finding| !is_among(finding, &after)).cloned().collect();
        let (remaining, new) = after.into_iter().partition(|finding| is_among(finding, &before));
        Findings { resolved, new, remaining }
    }
}
