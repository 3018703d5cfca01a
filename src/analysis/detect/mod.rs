//! Names the cause. Detectors read each second of traffic and note incidents, which merge like any table.
//! Judging those against the whole capture gives findings.

mod action;
mod attempts;
mod bursts;
mod busy;
mod causes;
mod context;
mod detail;
mod detector;
mod detectors;
mod diagnosis;
mod evidence;
mod finding;
mod gauge;
mod heat;
mod hot_key;
mod incident;
mod incidents;
mod judgement;
mod node_loads;
mod replay;
mod strain;
mod subject;
#[cfg(test)]
pub(crate) mod testing;
mod thresholds;

pub(crate) use context::Context;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use evidence::{Evidence, KeySet, Term};
pub(crate) use finding::{Finding, Severity, leading};
pub(crate) use gauge::Gauge;
pub(crate) use incident::Incident;
pub(crate) use incidents::Incidents;
pub(crate) use judgement::{Judgement, kinds};
pub(crate) use subject::Subject;
#[cfg(test)]
pub(crate) use testing::analysis_of;
