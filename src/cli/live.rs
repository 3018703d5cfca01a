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
        let (prepared, settings) = (reporting.prepare(&[])?, decoding.settings()?);
        let reading = reporting.reading(&prepared)?;
        let mut analyzer = reading.analyzer(prepared.selection.clone());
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
        let mut analysis = Analysis { origin: Some("resptap live".into()), ..analyzer.finish(reading.keys) };
        super::redaction::redact(prepared.secret.as_ref(), [&mut analysis]);
        reporting.deliver(analysis, prepared)
    }
}
