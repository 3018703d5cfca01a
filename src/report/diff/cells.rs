//! One side's figures in words.

use super::rows::SideFigures;
use crate::units::{bandwidth, micros, percent, rate};

/// None where the figure is unknown.
pub type Cell = fn(&SideFigures) -> Option<String>;

pub const RATE: Cell = |side| side.rate.map(rate).or_else(|| Some(format!("below {}", rate(side.rate_below?))));
pub const SHARE: Cell = |side| side.share.map(percent);
pub const BYTES: Cell = |side| side.bytes_per_second.map(bandwidth);
pub const BUSY: Cell = |side| side.server_time_per_second.map(percent);
pub const P50: Cell = |side| side.latency_us.as_ref().map(|latency| micros(latency.p50));
pub const P99: Cell = |side| side.latency_us.as_ref().map(|latency| micros(latency.p99));
pub const P999: Cell = |side| side.latency_us.as_ref().map(|latency| micros(latency.p999));
pub const MAX: Cell = |side| side.latency_us.as_ref().map(|latency| micros(latency.max));
pub const MISSES: Cell = |side| side.miss_rate.map(percent);
pub const ERRORS: Cell = |side| side.error_rate.map(percent);
