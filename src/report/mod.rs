//! A summary, ranked and turned into rates and percentiles: the one report behind every output.

mod busy;
mod cluster;
pub(crate) mod diff;
mod document;
mod figures;
mod flows;
mod keys;
mod masking;
mod ranking;
pub(crate) mod redact;
mod rows;
mod timeline;
mod trust;
mod unseen;

pub use crate::analysis::summary::Ranking;
pub(crate) use busy::{BusyFigures, Spender};
pub(crate) use cluster::ClusterView;
pub use document::Report;
pub(crate) use document::RowCounts;
pub(crate) use figures::{Figures, ServerTime, Spread};
pub(crate) use flows::{ApplicationRow, FleetRow, FlowRow, common_start};
pub(crate) use keys::{KeyRow, PatternRow};
pub(crate) use masking::Maskable;
pub use ranking::Options;
pub(crate) use rows::{ChannelRow, ClientRow, CommandRow, ErrorRow, LoadFigures, ScriptRow, ServerRow, SlotRow};
pub(crate) use trust::{left_out, on_redaction, why_empty};
pub(crate) use unseen::notes as unseen;
