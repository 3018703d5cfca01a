//! `resptap live`

use super::inputs::Inputs;
use super::interface::{self, Interface, Listening};
use super::messages::say;
use super::reporting::{Prepared, Reporting};
use super::store::{Place, Store};
use super::summaries::here;
use super::terminal::Terminal;
use super::{signals, values};
use crate::analysis::Analysis;
use crate::capture::Replay;
use crate::decode::{decoder, pipeline};
use anyhow::Result;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

/// Watch an interface: a live view on a terminal, and a report at the end
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sudo resptap live
  sudo resptap live -i eth0 -p 7000-7005 --duration 30s --format text --save before.resptap
  sudo resptap live --probe                # with TLS or a Unix socket
  resptap live --replay redis.pcap --speed 4")]
pub struct LiveCommand {
    /// Play capture files through the view instead; this needs no privileges
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = interface::OPTIONS)]
    replay: Vec<PathBuf>,

    /// How many times faster than it was captured
    #[arg(long, value_name = "FACTOR", default_value = "1", requires = "replay", value_parser = values::speed)]
    speed: f64,

    #[command(flatten)]
    interface: Interface,
    #[command(flatten)]
    reporting: Reporting,
}

impl LiveCommand {
    fn origin(&self) -> String {
        let source = match self.replay.is_empty() {
            true => format!("live{}", self.interface.options()),
            false => super::inputs::source(&self.replay),
        };
        self.reporting.decoding.origin(&source)
    }

    pub fn run(self) -> Result<ExitCode> {
        let decoding = &self.reporting.decoding;
        let logs = if self.replay.is_empty() { decoding.key_logs.follow() } else { decoding.key_logs.open() }?;
        let prepare = |with_clerk| {
            let here = Place::Folder { path: ".".into(), extension: "resptap".into(), most_bytes: None };
            let has_view = std::io::stdout().is_terminal() && self.reporting.presentation.format.is_none();
            Ok((
                self.reporting.prepare(&self.replay, with_clerk)?,
                decoding.settings_with(logs)?,
                has_view.then(|| Store::open(here, with_clerk)),
            ))
        };
        if self.replay.is_empty() {
            let (listening, prepared) = self.interface.open(decoding.port.as_ref(), None, prepare)?;
            return self.watch(listening, prepared, None);
        }
        decoding.start_pool()?;
        let files = Inputs::open(&self.replay, decoding, false)?.packets("--replay", decoding.budget()?)?;
        let fingerprint = files.fingerprint();
        let stop = signals::stop_flag();
        signals::stop_on_signals()?;
        let source = Replay { files, speed: self.speed, stop: stop.clone() };
        let prepared = prepare(false)?;
        let name = if prepared.0.redactor.is_some() { "a capture".into() } else { self.replay[0].to_string_lossy() };
        let description = format!("replay of {name} at {}×", self.speed);
        let ports = decoding.port.clone().unwrap_or_default();
        self.watch(Listening { source, ports, description, stop }, prepared, Some(fingerprint))
    }

    fn watch(
        &self,
        listening: Listening<impl pipeline::Decodable + Send>,
        prepared: (Prepared, decoder::Settings, Option<std::io::Result<Store>>),
        replayed: Option<u64>,
    ) -> Result<ExitCode> {
        let (prepared, settings, view_store) = prepared;
        let is_replay = replayed.is_some();
        let mut reading = self.reporting.reading(&prepared)?;
        reading.budget = reading.budget.less(if is_replay { 0 } else { self.interface.buffer })?;
        let settings =
            decoder::Settings { ports: listening.ports.clone(), memory: reading.budget.connections(), ..settings };
        let mut analysis = match view_store {
            Some(store) => Terminal { prepared: &prepared, store, stays_open: is_replay, budget: reading.budget }
                .run(listening, settings, reading)?,
            None => {
                let mut analyzer = reading.analyzer(prepared.selection.clone());
                pipeline::run(listening.source, settings, reading.is_threaded(), |batch| {
                    analyzer.add(batch);
                    true
                })?;
                analyzer.finish(reading.keys)
            }
        };
        let failures = analysis.whole.quality.interruptions.clone();
        analysis = Analysis { sources: here(), origin: Some(self.origin()), ..analysis };
        replayed.into_iter().for_each(|fingerprint| reading.note_capture(&mut analysis, fingerprint));
        prepared.redact([&mut analysis]);
        let status = self.reporting.deliver(analysis, prepared, !is_replay)?;
        failures.iter().for_each(|failure| say(failure));
        Ok(if failures.is_empty() || is_replay { status } else { ExitCode::from(2) })
    }
}
