//! Compares two analyses by rates and shares, and tells change from noise.

pub(crate) mod cells;
mod compare;
mod moves;
mod relief;
mod rows;
mod sections;
mod significance;
mod verdict;

pub(crate) use rows::{Measure, Row};
pub(crate) use sections::{Diff, Side};
pub(crate) use significance::{LatencyChange, Limits, Trend};
