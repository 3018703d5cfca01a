//! What the detectors find in a scene.

use crate::analysis::cluster::{Cluster, Topology};
use crate::analysis::{Analysis, Analyzer};
use crate::decode::testing::Scene;
use crate::report::diff::{Diff, Limits};
use serde_json::Value;

pub fn analysis_of(scene: Scene) -> Analysis {
    let mut analyzer = Analyzer::default();
    scene.play(|batch| analyzer.add(batch));
    analyzer.finish(1000)
}

/// Each with its kind and subject.
pub fn findings(scene: Scene) -> Vec<(String, Value)> {
    let mut analysis = analysis_of(scene);
    analysis.fold_patterns();
    let findings = analysis.judge(Cluster::new(&analysis.whole, &Topology::FromTraffic).as_ref()).findings;
    findings.iter().map(|it| (format!("{} {}", it.kind, it.subject), serde_json::json!(it))).collect()
}

/// Kinds and subjects.
pub fn findings_in(scene: Scene) -> Vec<String> {
    findings(scene).into_iter().map(|(title, _)| title).collect()
}

/// The scene's one finding, as JSON.
#[track_caller]
pub fn only_finding(scene: Scene, title: &str) -> Value {
    let (titles, mut findings): (Vec<_>, Vec<_>) = findings(scene).into_iter().unzip();
    assert_eq!(titles, [title]);
    findings.remove(0)
}

/// What a diff says of the one finding that the second scene resolves.
#[track_caller]
pub fn relief(before: Scene, after: Scene) -> String {
    let [before, after] = [before, after].map(analysis_of);
    let diff = Diff::new(before, after, &Topology::FromTraffic, &Limits::USUAL, Default::default());
    assert_eq!(diff.findings.resolved.len(), 1, "{:?}", diff.verdict);
    diff.findings.resolved_figures[0].clone().unwrap_or_default()
}
