//! `resptap analyze`

use super::inputs::Inputs;
use super::reporting::Reporting;
use crate::analysis;
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

/// Report on capture files or saved summaries
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tcpdump -i any -s 0 -B 65536 -w redis.pcap port 6379     # Ctrl-C after 30 seconds
  resptap analyze redis.pcap
  resptap analyze redis.pcap --key 'user:42:*' --since 10s
  resptap analyze redis.pcap --redact -o report.html --save before.resptap
  resptap analyze node1.resptap node2.resptap node3.resptap")]
pub struct AnalyzeCommand {
    /// pcap or pcapng, plain or compressed with gzip or zstd, or .resptap summaries; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
}

impl AnalyzeCommand {
    pub fn run(self) -> Result<ExitCode> {
        let AnalyzeCommand { files, reporting } = &self;
        super::signals::end_on_signals()?;
        reporting.decoding.start_pool()?;
        let prepared = reporting.prepare(files, false)?;
        let reading = reporting.reading(&prepared)?;
        let mut parts = Inputs::open(files, reading.decoding, reading.is_threaded())?.analyze(reading)?;
        prepared.redact(parts.iter_mut().map(|part| &mut part.analysis));
        reporting.deliver(analysis::merge(parts)?, prepared, false)
    }
}
