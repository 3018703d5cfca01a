//! The command line: wires the stages together, and does all I/O but the capture's.

mod analyze;
mod choices;
mod commands;
mod destination;
mod diff;
mod filters;
mod http;
mod inputs;
mod interface;
mod key_logs;
mod live;
mod log;
mod messages;
mod options;
#[cfg(feature = "live")]
mod privileges;
mod progress;
mod reading;
mod redaction;
mod reporting;
mod rotation;
mod serve;
mod signals;
mod stall;
mod store;
mod summaries;
#[cfg(feature = "live")]
mod tap;
mod terminal;
mod trace;
mod values;

pub use commands::{grammar, main};
