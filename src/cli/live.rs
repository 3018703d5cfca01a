//! `resptap live`

use super::destination::Destination;
use super::interface::Interface;
use super::options::{Decoding, Presentation};
use crate::stats::Stats;
use crate::{decoder, pipeline};
use anyhow::Result;
use std::process::ExitCode;

/// Watch an interface, then report
#[derive(clap::Args)]
pub struct Live {
    #[command(flatten)]
    interface: Interface,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    decoding: Decoding,
}

impl Live {
    pub fn run(self) -> Result<ExitCode> {
        let Live { interface, presentation, decoding } = self;
        let destination = Destination::new(presentation.output.as_deref(), &decoding.command_table)?;
        let (settings, mut stats) = (decoding.settings()?, Stats::new(decoding.rules(), decoding.budget()?, None));
        let listening = interface.open(decoding.port.as_ref())?;
        pipeline::run(
            listening.source,
            decoder::Settings { ports: listening.ports, ..settings },
            decoding.is_threaded(),
            |batch| {
                stats.add(batch, |_| ());
                true
            },
        )?;
        presentation.print(stats.summary(presentation.options().top), destination)?;
        Ok(ExitCode::SUCCESS)
    }
}
