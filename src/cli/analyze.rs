//! `resptap analyze`

use super::progress::Progress;
use super::reporting::Reporting;
use crate::analysis::Analysis;
use crate::capture::Files;
use crate::pipeline;
use crate::units::shell_word;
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
    reporting: Reporting,
}

impl Analyze {
    pub fn run(self) -> Result<ExitCode> {
        let (Analyze { files, reporting }, decoding) = (&self, &self.reporting.decoding);
        decoding.start_pool()?;
        let (prepared, mut analyzer) = (reporting.prepare(files)?, reporting.analyzer()?);
        let source = Files::paths(files, decoding.is_threaded())?;
        let progress = Progress::show(&source);
        pipeline::run(source, decoding.settings()?, decoding.is_threaded(), |batch| {
            analyzer.add(batch);
            true
        })?;
        drop(progress);
        let names: Vec<_> = files.iter().map(|file| shell_word(&file.to_string_lossy())).collect();
        let origin = (files.len() <= 3 && files.iter().all(|file| file.is_file()))
            .then(|| format!("resptap analyze {}", names.join(" ")));
        reporting.deliver(Analysis { origin, ..analyzer.finish(reporting.keys()) }, prepared)
    }
}
