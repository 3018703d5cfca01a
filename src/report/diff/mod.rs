//! Compares two analyses by rates and shares, and tells change from noise.

mod compare;
mod moves;
mod rows;
mod sections;
mod significance;
mod verdict;

pub(crate) use compare::Diff;
pub(crate) use rows::{Figures, Measure, Row};
pub(crate) use sections::Side;
pub(crate) use significance::{Limits, Trend};
