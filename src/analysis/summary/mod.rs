//! Everything that a report needs, as plain tables that merge.

mod busy;
mod distinct;
mod distribution;
mod errors;
mod flows;
mod keys;
mod merge;
mod ranking;
mod role;
mod rows;
mod rows_by_name;
mod seconds;
mod series;
mod shares;
mod shrink;
mod slot_set;
mod spans;
mod tables;
mod top;
mod usage;

pub(crate) use busy::{Busy, BusyShare, METERED_SHARE, METHOD_ERROR};
pub(crate) use distinct::Distinct;
pub(crate) use distribution::{Coarse, Distribution, Fine, LARGEST, kept_bits};
pub(crate) use errors::{Errors, is_routine_error};
pub(crate) use flows::{Blur, Flow, Flows, MOST_FLOWS, Way, condensed, gathered};
pub(crate) use keys::{Key, Keys, LEAST_KEYS, MOST_SERVERS, Pattern, add_to, heavier};
pub(crate) use merge::Merge;
pub use ranking::Ranking;
pub(crate) use ranking::{RANKINGS, Rank, Weights};
pub(crate) use role::KeyRole;
pub(crate) use rows::{
    Channel, Client, ClusterRefusals, Grades, Load, Moment, Proxy, SLOWEST, Server, Sizes, Slow, Tag,
};
pub(crate) use rows_by_name::{RowsByName, index_near};
pub(crate) use seconds::Seconds;
pub(crate) use series::Series;
pub(crate) use shares::{SharedNames, Shares};
pub(crate) use spans::Spans;
pub(crate) use tables::{HiddenSlots, Summary};
pub(crate) use top::{Counted, Top};
pub(crate) use usage::{Counts, Usage};
