//! `resptap live`

use super::interface::Interface;
use super::reporting::Reporting;
use crate::analysis::Analysis;
use crate::{decoder, pipeline};
use anyhow::Result;
use std::process::ExitCode;

/// Watch an interface, then report
#[derive(clap::Args)]
pub struct Live {
    #[command(flatten)]
    interface: Interface,
    #[command(flatten)]
    reporting: Reporting,
}

impl Live {
    pub fn run(self) -> Result<ExitCode> {
        let (Live { interface, reporting }, decoding) = (&self, &self.reporting.decoding);
        let (prepared, mut analyzer, settings) = (reporting.prepare(&[])?, reporting.analyzer()?, decoding.settings()?);
        let listening = interface.open(decoding.port.as_ref())?;
        pipeline::run(
            listening.source,
            decoder::Settings { ports: listening.ports, ..settings },
            decoding.is_threaded(),
            |batch| {
                analyzer.add(batch);
                true
            },
        )?;
        reporting
            .deliver(Analysis { origin: Some("resptap live".into()), ..analyzer.finish(reporting.keys()) }, prepared)
    }
}
