//! What the detectors find in a scene.

use crate::analysis::cluster::{Cluster, Topology};
use crate::analysis::{Analysis, Analyzer};
use crate::decode::testing::Scene;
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
