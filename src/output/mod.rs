//! Reports and traces as text, JSON, CSV, Markdown and HTML.

mod charts;
mod comparison;
mod contents;
mod csv;
mod formats;
mod html;
mod key_groups;
mod markdown;
mod metrics;
mod overview;
mod parquet;
mod sheet;
mod tables;
mod text;
mod trace;
mod view;

pub(crate) use formats::{Format, write_diff, write_report};
pub(crate) use metrics::Metrics;
pub(crate) use parquet::Table;
pub(crate) use sheet::Layout;
pub(crate) use trace::Lines;
pub(crate) use view::{Pulse, Request, View};
