//! The orders that rows can be put in.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ranking {
    #[default]
    Commands,
    Bytes,
    Time,
    Cost,
    Misses,
    Errors,
}

/// The higher comes first.
pub type Rank = [u64; 2];

impl Ranking {
    /// Those that have a weight, with a bound where rows are left out.
    pub const ALL: [Ranking; RANKINGS] = [Ranking::Commands, Ranking::Bytes, Ranking::Time, Ranking::Cost];
    /// The count bounds these.
    pub const OF_OUTCOMES: [Ranking; 2] = [Ranking::Misses, Ranking::Errors];
}

pub const RANKINGS: usize = 4;
/// Commands, bytes, microseconds of waiting and nanoseconds of server time, indexed by [`Ranking`].
pub type Weights = [u64; RANKINGS];
