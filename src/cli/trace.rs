//! `resptap trace`

use super::destination::Destination;
use super::filters::Filters;
use super::inputs::{self, Inputs, Reading};
use super::options::Decoding;
use super::redaction::Redaction;
use super::say;
use crate::capture::Source;
use crate::output::trace::Lines;
use crate::quality::Quality;
use crate::redact::Redactor;
use crate::select::Selection;
use crate::session::Event;
use crate::{decoder, pipeline, units};
use anyhow::{Result, bail};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "json")]
    Jsonl,
}

/// Print each command, as MONITOR does, without touching the server
#[derive(clap::Args)]
pub struct Trace {
    /// Capture files; - is standard input
    #[arg(value_name = "FILE")]
    #[cfg_attr(feature = "live", arg(conflicts_with_all = ["interface", "filter", "duration"]))]
    files: Vec<PathBuf>,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[cfg(feature = "live")]
    #[command(flatten)]
    interface: super::interface::Interface,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    decoding: Decoding,
}

impl Trace {
    pub fn run(self) -> Result<ExitCode> {
        let settings = self.decoding.settings()?;
        let destination =
            Destination::new(self.output.as_deref(), self.files.iter().chain(&self.decoding.command_table))?;
        #[cfg(feature = "live")]
        if self.interface.interface.is_some() {
            let listening = self.interface.open(self.decoding.port.as_ref())?;
            return self.print(listening.source, decoder::Settings { ports: listening.ports, ..settings }, destination);
        }
        if self.files.is_empty() {
            bail!("name capture files, or an interface with -i (-i any for all)");
        }
        self.decoding.start_pool()?;
        self.print(Inputs::open(&self.files, self.decoding.is_threaded())?.packets("trace")?, settings, destination)
    }

    /// Files are read twice, to learn first which parts of keys vary. A stream cannot be.
    fn redactor(&self) -> Result<Option<Redactor>> {
        let Some(secret) = self.redaction.secret()? else { return Ok(None) };
        if self.files.is_empty() || !self.files.iter().all(|file| file.is_file()) {
            return Ok(Some(Redactor::blind(secret)));
        }
        let (decoding, threaded) = (&self.decoding, self.decoding.is_threaded());
        let reading = Reading {
            decoding,
            selection: &Selection::default(),
            budget: decoding.budget()?,
            keys: 0,
            threaded,
            shows_progress: false,
        };
        Ok(Some(Redactor::new(secret, &inputs::merge(Inputs::open(&self.files, threaded)?.analyze(reading)?)?.whole)))
    }

    fn print(&self, source: impl Source, settings: decoder::Settings, destination: Destination) -> Result<ExitCode> {
        let (mut lines, mut quality, mut decoded) = (Lines::default(), Quality::default(), Ok(()));
        lines.redactor = self.redactor()?;
        let mut selection = self.filters.selection()?;
        let line = if self.format == Format::Text { Lines::text } else { Lines::json };
        destination.stream(|out| {
            let mut written = Ok(());
            decoded = pipeline::run(source, settings, self.decoding.is_threaded(), |batch| {
                quality.absorb(&batch.quality);
                selection.narrow_time(batch);
                if selection.has_subject() {
                    selection.narrow_subject(batch);
                }
                for event in &batch.events {
                    if let Event::Exchange(exchange) = event {
                        line(&mut lines, exchange);
                    }
                }
                written = out.write_all(&lines.out).and_then(|()| out.flush());
                lines.out.clear();
                written.is_ok()
            });
            written
        })?;
        decoded?;
        quality.interruptions.iter().for_each(|reason| say(reason));
        if let Some(dropped @ 1..) = quality.dropped_packets {
            say(&format!("the capture dropped {}", units::counted(dropped, "packet")));
        }
        Ok(ExitCode::SUCCESS)
    }
}
