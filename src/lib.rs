//! A passive Redis and Valkey traffic analyzer.
//!
//! Data flows one way: [`capture`] → [`decode`] → [`analysis`] → [`report`] → output.
//! Everything between the first and the last runs on the capture's clock and does no I/O.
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
pub mod capture;
pub mod cli;
mod credentials;
pub mod decode;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod memory;
mod output;
mod pool;
mod printable;
pub mod report;
pub mod saved;
mod time;
mod units;

pub use decode::pipeline;

#[cfg(test)]
#[path = "../tests/lab/mod.rs"]
mod lab;
