//! Watching traffic as it passes: one analysis for each second, and the last minute of them.

mod alarms;
mod recent;
mod slicer;
mod stand_ins;

pub(crate) use alarms::{Alarms, Change};
pub(crate) use recent::Recent;
pub(crate) use slicer::{Slice, Slicer};
pub(crate) use stand_ins::StandIns;
