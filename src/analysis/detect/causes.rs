//! Puts each finding under the one that brought it about.

use super::detector::Detector;
use super::finding::Finding;
use crate::time::{Nanos, SECOND, Span};
use std::cmp::Reverse;

/// An effect may show this much before its cause, because some are known only by the second, or this much after it.
const EARLY: Nanos = SECOND;
const LATE: Nanos = 2 * SECOND;

/// The causes come worst first, each as severe as its worst effect, and each followed by its effects.
pub fn arrange(mut findings: Vec<Finding>, detectors: &[Box<dyn Detector>]) -> Vec<Finding> {
    let mut roots: Vec<usize> = (0..findings.len()).collect();
    for (place, cause) in findings.iter().enumerate() {
        let Some(detector) = detectors.iter().find(|it| it.kind() == cause.kind) else { continue };
        for (effect, other) in findings.iter().enumerate() {
            let root = roots[place];
            if roots[effect] == effect && root != effect && meet(cause, other) && detector.causes(cause, other) {
                roots.iter_mut().filter(|it| **it == effect).for_each(|it| *it = root);
            }
        }
    }
    for (effect, &root) in roots.iter().enumerate().filter(|(effect, root)| effect != *root) {
        findings[effect].caused_by = Some(findings[root].brief());
        findings[root].severity = findings[root].severity.max(findings[effect].severity);
        let brief = findings[effect].brief();
        findings[root].effects.push(brief);
    }
    let order = |(place, &root): (usize, &usize)| (Reverse(findings[root].severity), root, place != root);
    let orders: Vec<_> = roots.iter().enumerate().map(order).collect();
    let mut ordered: Vec<_> = orders.into_iter().zip(findings).collect();
    ordered.sort_by_key(|(order, _)| *order);
    ordered.into_iter().map(|(_, finding)| finding).collect()
}

fn meet(cause: &Finding, effect: &Finding) -> bool {
    let is_on_its_server = cause.servers.is_empty()
        || effect.servers.is_empty()
        || cause.servers.iter().any(|server| effect.servers.contains(server));
    let is_in_time = |time: Span| (time.start - EARLY..=time.end + LATE).contains(&effect.start.0);
    is_on_its_server && cause.times.iter().any(is_in_time)
}
