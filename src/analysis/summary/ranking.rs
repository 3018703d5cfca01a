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
}

impl Ranking {
    pub const ALL: [Ranking; RANKINGS] = [Ranking::Commands, Ranking::Bytes, Ranking::Time, Ranking::Cost];
}

pub const RANKINGS: usize = 4;
/// Commands, bytes, microseconds of waiting and nanoseconds of server time, indexed by [`Ranking`].
pub type Weights = [u64; RANKINGS];
