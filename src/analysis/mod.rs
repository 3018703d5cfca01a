//! From events to an [`Analysis`]: tables and incidents, in bounded memory, that merge.

mod analyzer;
pub(crate) mod cluster;
pub(crate) mod detect;
mod parts;
pub(crate) mod pattern;
mod select;
pub(crate) mod stats;
pub(crate) mod summary;
pub(crate) mod watch;
mod window;

pub use analyzer::{Analysis, Analyzer};
pub(crate) use parts::{Part, merge};
pub(crate) use select::{Address, Selection, When};
