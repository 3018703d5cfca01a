//! From events to an [`Analysis`]: tables and incidents, in bounded memory, that merge.

mod analyzer;
pub(crate) mod cluster;
mod coverage;
pub(crate) mod detect;
pub(crate) mod label;
pub(crate) mod loopback;
mod outcome;
mod parts;
pub(crate) mod pattern;
mod select;
pub(crate) mod server_time;
pub(crate) mod stats;
mod steps;
pub(crate) mod summary;
mod threads;
pub(crate) mod watch;
mod window;

pub use analyzer::Analyzer;
pub(crate) use coverage::Extent;
pub use outcome::Analysis;
pub(crate) use parts::{Merger, Part, merge};
pub(crate) use select::{Address, Selection, When};
