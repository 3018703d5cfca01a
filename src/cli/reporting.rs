//! What `analyze` and `live` share: their options, and what happens with an analysis.

use super::destination::Destination;
use super::filters::Filters;
use super::options::{ClusterOptions, Decoding, Presentation};
use super::reading::Reading;
use super::redaction::Redaction;
use crate::analysis::cluster::Topology;
use crate::analysis::detect::Severity;
use crate::analysis::{Analysis, Selection};
use crate::memory::SAVED_KEYS;
use crate::output::{self, Format};
use crate::report::redact::Redactor;
use crate::report::{Maskable, Report};
use crate::saved;
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Reporting {
    #[command(flatten)]
    pub presentation: Presentation,

    /// Exit with 1 if there is a finding of this severity or worse
    #[arg(long, value_enum, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,

    /// Also save a summary, which analyze and diff take in place of the packets
    #[arg(long, value_name = "FILE.resptap")]
    pub save: Option<PathBuf>,

    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    pub decoding: Decoding,
}

/// What is checked before the work starts.
pub struct Prepared {
    pub topology: Topology,
    pub selection: Selection,
    pub redactor: Option<Redactor>,
    pub report: Destination,
    pub summary: Option<Destination>,
    pub reveals_credentials: bool,
    name: Option<String>,
}

impl Prepared {
    pub fn redact<'a>(&self, analyses: impl IntoIterator<Item = &'a mut Analysis>) {
        if let Some(redactor) = &self.redactor {
            redactor.redact(analyses);
        }
    }
}

impl Reporting {
    pub fn prepare(&self, captures: &[PathBuf], with_clerk: bool) -> Result<Prepared> {
        let inputs = captures.iter().chain(self.decoding.files());
        let inputs = inputs.chain(&self.cluster.cluster_nodes).chain(&self.redaction.secret_file);
        let destination = |path| Destination::new(path, inputs.clone(), with_clerk);
        let report = destination(self.presentation.output.as_deref())?;
        let summary = self.save.as_deref().map(Some).map(destination).transpose()?;
        ensure!(
            summary.as_ref().is_none_or(|summary| !summary.is_same(&report)),
            "the report and the summary cannot go to the same place"
        );
        Ok(Prepared {
            topology: self.cluster.topology()?,
            selection: self.filters.selection()?,
            redactor: self.redaction.redactor()?,
            report,
            summary,
            reveals_credentials: self.presentation.reveal,
            name: super::inputs::name(captures),
        })
    }

    pub fn reading<'a>(&'a self, prepared: &'a Prepared) -> Result<Reading<'a>> {
        Ok(Reading {
            decoding: &self.decoding,
            selection: &prepared.selection,
            budget: self.decoding.budget()?,
            keys: self.presentation.options().top.max(if self.save.is_some() { SAVED_KEYS } else { 0 }),
            threads: self.decoding.threads(),
            shows_progress: true,
        })
    }

    /// What was `gathered_live` cannot be read again, so if a file cannot be written, the report is printed.
    pub fn deliver(&self, mut analysis: Analysis, prepared: Prepared, gathered_live: bool) -> Result<ExitCode> {
        prepared.topology.check(&analysis.whole)?;
        // If one of the two cannot be written, the other still is.
        let saved = prepared.summary.map_or(Ok(()), |file| file.write(false, |out| saved::write(&analysis, out)));
        let format = self.presentation.format();
        let layout = self.presentation.layout();
        let mut report = Report::new(&mut analysis, &prepared.topology, self.presentation.options());
        report.capture.name = prepared.name.filter(|_| analysis.redacted_with.is_none());
        if format == Format::Html {
            report.add_flows(&analysis);
        }
        if self.presentation.masks_credentials() {
            report.mask_credentials();
        }
        let print = |destination: Destination| {
            destination.write(format == Format::Text, |out| output::write_report(&report, format, layout, out))
        };
        let has_fallback = gathered_live && self.presentation.output.is_some();
        print(prepared.report).inspect_err(|_| drop(has_fallback.then(|| print(Destination::Stdout)))).and(saved)?;
        let has_tripped =
            self.fail_on.is_some_and(|least| report.findings.iter().any(|finding| finding.severity >= least));
        Ok(ExitCode::from(u8::from(has_tripped)))
    }
}
