//! Everything that a report needs, as plain tables that merge.

mod distinct;
mod distribution;
mod keys;
mod merge;
mod rows;
mod series;
mod tables;
mod top;
mod usage;

pub(crate) use distinct::Distinct;
pub(crate) use distribution::{Coarse, Distribution, Fine, LARGEST};
pub(crate) use keys::{Key, Keys, Pattern, Ranking, Weights, add_to};
pub(crate) use merge::Merge;
pub(crate) use rows::{Channel, Client, Errors, Grades, Load, Moment, SLOWEST, Server, Sizes, Slow, Tag};
pub(crate) use series::Series;
pub(crate) use tables::{HiddenSlots, LEAST_KEYS, Summary};
pub(crate) use top::{Counted, Top};
pub(crate) use usage::{Counts, Usage};
