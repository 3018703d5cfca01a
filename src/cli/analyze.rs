//! `resptap analyze`

use super::destination::Destination;
use super::options::{Decoding, Presentation};
use super::progress::Progress;
use crate::capture::Files;
use crate::pipeline;
use crate::stats::Stats;
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

/// Report on capture files
#[derive(clap::Args)]
pub struct Analyze {
    /// pcap or pcapng, plain or compressed with gzip or zstd, in any order; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    presentation: Presentation,
    #[command(flatten)]
    decoding: Decoding,
}

impl Analyze {
    pub fn run(self) -> Result<ExitCode> {
        let Analyze { files, presentation, decoding } = self;
        decoding.start_pool()?;
        let destination =
            Destination::new(presentation.output.as_deref(), files.iter().chain(&decoding.command_table))?;
        let files = Files::paths(&files, decoding.is_threaded())?;
        let (progress, mut stats) = (Progress::show(&files), Stats::new(decoding.rules(), decoding.budget()?, None));
        pipeline::run(files, decoding.settings()?, decoding.is_threaded(), |batch| {
            stats.add(batch, |_| ());
            true
        })?;
        drop(progress);
        presentation.print(stats.summary(presentation.options().top), destination)?;
        Ok(ExitCode::SUCCESS)
    }
}
