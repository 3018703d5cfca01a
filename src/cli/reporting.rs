//! What `analyze` and `live` share: their options, and what happens with an analysis.

use super::destination::Destination;
use super::filters::Filters;
use super::options::{ClusterOptions, Decoding, Presentation};
use crate::analysis::{Analysis, Analyzer};
use crate::cluster::Topology;
use crate::diagnose::Severity;
use crate::output::{self, Format};
use crate::report::Report;
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Reporting {
    #[command(flatten)]
    pub presentation: Presentation,

    /// Exit with 1 if there is a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,

    #[command(flatten)]
    pub filters: Filters,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    pub decoding: Decoding,
}

/// What is checked before the work starts.
pub struct Prepared {
    pub topology: Topology,
    report: Destination,
}

impl Reporting {
    pub fn prepare(&self, captures: &[PathBuf]) -> Result<Prepared> {
        let inputs = captures.iter().chain(&self.decoding.command_table).chain(&self.cluster.cluster_nodes);
        Ok(Prepared {
            topology: self.cluster.topology()?,
            report: Destination::new(self.presentation.output.as_deref(), inputs)?,
        })
    }

    pub fn analyzer(&self) -> Result<Analyzer> {
        Ok(Analyzer::new(self.decoding.rules(), self.decoding.budget()?, self.filters.selection()?))
    }

    /// How many keys of each ranking the analysis must keep.
    pub fn keys(&self) -> usize {
        self.presentation.options().top
    }

    pub fn deliver(&self, mut analysis: Analysis, prepared: Prepared) -> Result<ExitCode> {
        let (format, layout) = (self.presentation.format(), self.presentation.layout());
        let report = Report::new(&mut analysis, &prepared.topology, self.presentation.options());
        prepared.report.write(format == Format::Text, |out| output::write_report(&report, format, layout, out))?;
        let has_tripped =
            self.fail_on.is_some_and(|least| report.findings.iter().any(|finding| finding.severity >= least));
        Ok(ExitCode::from(u8::from(has_tripped)))
    }
}
