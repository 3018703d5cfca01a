//! A passive Redis and Valkey traffic analyzer.
//!
//! Data flows one way: [`capture`] → [`wire`] → [`tcp`] → [`resp`] and [`session`] → [`stats`] → [`diagnose`] →
//! [`report`] → [`output`]. Everything between the first and the last runs on the capture's clock and does no I/O.
//!
//! ```
//! use resptap::{analysis::Analyzer, capture::Files, pipeline, report::Report};
//!
//! let files = Files::paths(&["fixtures/incident.pcap.zst".into()], false)?;
//! let mut analyzer = Analyzer::default();
//! pipeline::run(files, Default::default(), false, |batch| {
//!     analyzer.add(batch);
//!     true
//! })?;
//! let report = Report::new(&mut analyzer.finish(20), &Default::default(), Default::default());
//!
//! assert_eq!(report.keys[0].key, "banner:sale");
//! for finding in &report.findings {
//!     println!("{} {}: {}", finding.kind, finding.subject, finding.remedy);
//! }
//! # Ok::<(), anyhow::Error>(())
//! ```

pub mod analysis;
mod cache;
pub mod capture;
pub mod cli;
pub mod cluster;
pub mod command;
pub mod decoder;
pub mod diagnose;
pub mod diff;
pub mod endpoint;
pub mod key;
pub mod memory;
pub mod output;
pub mod pattern;
pub mod pipeline;
pub mod ports;
pub mod quality;
pub mod redact;
pub mod report;
pub mod resp;
pub mod saved;
pub mod select;
pub mod session;
pub mod stats;
pub mod summary;
pub mod tcp;
pub mod time;
pub mod units;
pub mod watch;
pub mod wire;
