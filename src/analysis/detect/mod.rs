//! Names the cause. Detectors watch each second of traffic and note [`Incident`]s, which merge like any table.
//! Judging them against the whole capture gives [`Finding`]s.

mod big_value;
mod churn;
mod detector;
mod diagnosis;
mod expiry;
mod finding;
mod hot_key;
mod hot_slot;
mod hot_tag;
mod imbalance;
mod incident;
mod redirects;
mod retry_storm;
mod slot_watch;
mod stall;
mod stampede;
mod thresholds;
mod window;
mod write_burst;

pub(crate) use diagnosis::Diagnosis;
pub(crate) use finding::{Context, Finding, Severity, findings};
pub(crate) use incident::{Incident, Incidents, Kind};
