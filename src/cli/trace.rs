//! `resptap trace`

use super::destination::Destination;
use super::filters::Filters;
use super::inputs::Inputs;
use super::interface::{self, Interface};
use super::messages::say;
use super::options::Decoding;
use super::reading::Reading;
use super::redaction::Redaction;
use super::rotation::Rotation;
use super::{signals, values};
use crate::analysis::pattern::Rules;
use crate::analysis::stats::Stats;
use crate::analysis::{self, Selection};
use crate::capture::Quality;
use crate::decode::{Batch, decoder, pipeline};
use crate::output::{Lines, Table};
use crate::report::redact::{Pseudonyms, Secret};
use crate::units;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const MOST_UNWRITTEN: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    #[value(alias = "json")]
    Jsonl,
    Parquet,
}

/// Print each command, as MONITOR does, without touching the server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  resptap trace redis.pcap --slower-than 5ms
  sudo resptap trace -i any --key 'session:*' --format jsonl
  resptap trace redis.pcap -o commands.parquet
  sudo resptap trace -i any --format parquet -o /var/lib/resptap/commands")]
pub struct TraceCommand {
    /// Capture files; - is standard input
    #[arg(value_name = "FILE", conflicts_with_all = interface::OPTIONS)]
    files: Vec<PathBuf>,

    /// [default: by the extension of --output, else text]
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// Write to FILE instead of standard output; for Parquet from an interface, a folder
    #[arg(short, short_alias = 'w', long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// In that folder, start a new file this often, and at each full hour
    #[arg(long, value_name = "TIME", default_value = "5m", conflicts_with = "files", value_parser = values::duration)]
    rotate: Duration,

    #[command(flatten)]
    interface: Interface,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    decoding: Decoding,
}

enum Target {
    One(Destination),
    Rotating(Box<Rotation>),
}

impl TraceCommand {
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            !self.files.is_empty() || self.interface.interface.is_some() || self.interface.probe,
            "name capture files, an interface with -i (-i any for all), or --probe"
        );
        let is_terminal = self.output.is_none() && io::stdout().is_terminal();
        ensure!(
            self.format() != Format::Parquet || !is_terminal,
            "Parquet is not for a terminal; name a place for it with -o"
        );
        let logs = if self.files.is_empty() { self.decoding.key_logs.follow() } else { self.decoding.key_logs.open() }?;
        let prepare =
            |with_clerk| Ok((self.target(with_clerk)?, self.decoding.settings_with(logs)?, self.redaction.secret()?));
        if self.files.is_empty() {
            let (listening, (target, settings, secret)) =
                self.interface.open(self.decoding.port.as_ref(), None, prepare)?;
            let target = match target {
                Target::One(destination) => {
                    Target::One(destination.impatient_after(listening.stop, self.interface.duration))
                }
                rotating => rotating,
            };
            return self.print(
                listening.source,
                self.filters.selection()?,
                decoder::Settings { ports: listening.ports, ..settings },
                target,
                secret,
            );
        }
        signals::end_on_signals()?;
        self.decoding.start_pool()?;
        let (target, settings, secret) = prepare(false)?;
        let mut files = Inputs::open(&self.files, &self.decoding, self.decoding.is_threaded())?
            .packets("trace", self.decoding.budget()?)?;
        files.reports_idle = true;
        let selection = self.filters.selection()?.fitted_to(&files);
        self.print(files, selection, settings, target, secret)
    }

    fn format(&self) -> Format {
        let by_extension = || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        self.format.or_else(by_extension).unwrap_or(Format::Text)
    }

    fn target(&self, with_clerk: bool) -> Result<Target> {
        let inputs = self.files.iter().chain(self.decoding.files()).chain(&self.redaction.secret_file);
        Ok(match &self.output {
            Some(folder)
                if self.format() == Format::Parquet
                    && self.files.is_empty()
                    && folder.extension().is_none_or(|it| it != "parquet") =>
            {
                Target::Rotating(Rotation::new(folder, self.rotate, with_clerk)?.into())
            }
            output => Target::One(Destination::new(output.as_deref(), inputs, with_clerk)?),
        })
    }

    /// Files are read twice, so that their patterns are those of the report. A stream cannot be.
    fn learn(&self) -> Result<Option<Rules>> {
        if self.files.is_empty() || !self.files.iter().all(|file| file.is_file()) {
            return Ok(None);
        }
        let decoding = &self.decoding;
        let reading = Reading {
            decoding,
            selection: &Selection::default(),
            budget: decoding.budget()?,
            keys: 0,
            threads: self.decoding.threads(),
            shows_progress: true,
        };
        let mut summary =
            analysis::merge(Inputs::open(&self.files, decoding, reading.is_threaded())?.analyze(reading)?)?.whole;
        summary.fold_patterns();
        Ok(Some(summary.rules))
    }

    fn print(
        &self,
        source: impl pipeline::Decodable,
        mut selection: Selection,
        settings: decoder::Settings,
        target: Target,
        secret: Option<Secret>,
    ) -> Result<ExitCode> {
        let pseudonyms = secret.map(|secret| Pseudonyms::new(secret, self.decoding.rules().given));
        let needs_patterns = self.format() == Format::Parquet && pseudonyms.is_none();
        let learned = if needs_patterns { self.learn()? } else { None };
        let is_learning = needs_patterns && learned.is_none();
        let rules = learned.unwrap_or_else(|| self.decoding.rules());
        let mut learner = Stats::new(self.decoding.rules(), self.decoding.budget()?.for_learning(), None);
        let mut quality = Quality::default();
        let mut decoded = Ok(());
        let run = |write: &mut (dyn FnMut(&Batch, &Rules) -> io::Result<()> + Send)| {
            let mut written = Ok(());
            decoded = pipeline::run(source, settings, self.decoding.is_threaded(), |batch| {
                quality.absorb(&batch.quality);
                if is_learning {
                    learner.add(batch, learner.footprint(), &mut |_| ());
                }
                selection.narrow_time(batch);
                if selection.has_subject() {
                    selection.narrow_subject(batch);
                }
                written = write(batch, if is_learning { learner.rules() } else { &rules });
                written.is_ok()
            });
            written
        };
        match (target, self.format()) {
            (Target::Rotating(mut rotation), _) => {
                let written = run(&mut |batch, rules| rotation.add(batch, rules, pseudonyms.as_ref()));
                rotation.finish(written)?;
            }
            (Target::One(destination), Format::Parquet) => destination.stream(|out| {
                let mut table = Table::new(out)?;
                run(&mut |batch, rules| {
                    Ok(batch.exchanges().try_for_each(|exchange| table.add(exchange, rules, pseudonyms.as_ref()))?)
                })?;
                table.finish()?.flush()
            })?,
            (Target::One(destination), format) => destination.stream(|out| {
                let mut lines = Lines::new(pseudonyms);
                let line = if format == Format::Text { Lines::text } else { Lines::json };
                run(&mut |batch, _| {
                    for exchange in batch.exchanges() {
                        line(&mut lines, exchange);
                        if lines.out.len() >= MOST_UNWRITTEN {
                            out.write_all(&std::mem::take(&mut lines.out))?;
                        }
                    }
                    out.write_all(&lines.out)?;
                    lines.out.clear();
                    out.flush()
                })
            })?,
        }
        decoded?;
        quality.interruptions.iter().for_each(|reason| say(reason));
        crate::report::unseen(&quality, quality.counters.connections > 0).for_each(|note| say(&note));
        if let Some(dropped @ 1..) = quality.dropped_packets {
            say(&format!(
                "the capture dropped {}",
                units::counted(dropped, if quality.is_probed() { "record" } else { "packet" })
            ));
        }
        Ok(ExitCode::from(if self.files.is_empty() && !quality.interruptions.is_empty() { 2 } else { 0 }))
    }
}
