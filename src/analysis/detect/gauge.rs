//! What shows, in another capture, how much of a finding's trouble is left.

use super::incidents::Incidents;
use super::subject::Subject;
use crate::analysis::summary::Summary;

#[derive(Clone, Copy, Debug)]
pub enum Gauge {
    /// These four are read from its subject's row, or else from the totals.
    Load,
    Bytes,
    Errors,
    Misses,
    /// The slowest requests of all.
    Tail,
    /// The rate and the server time of all commands.
    Calls,
    /// A figure that no row holds, with its label.
    Own(&'static str, fn(&Summary, &Incidents, &Subject) -> Option<String>),
}

impl Gauge {
    pub(super) const BUSIEST_SECOND: Gauge =
        Gauge::Own("the busiest second", |summary, _, _| summary.peak_rate().map(crate::units::rate));
}
