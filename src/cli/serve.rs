//! `resptap serve`

use super::filters::Filters;
use super::interface::Interface;
use super::log::{self, Log};
use super::messages::say;
use super::options::{ClusterOptions, Decoding};
use super::redaction::Redaction;
use super::store::{Place, Store};
use super::summaries::here;
use super::{http, values};
use crate::analysis::cluster::Topology;
use crate::analysis::detect::Finding;
use crate::analysis::watch::{Alarms, Change, Recent, Slice, Slicer, StandIns};
use crate::analysis::{Analysis, Analyzer};
use crate::decode::{decoder, pipeline};
use crate::memory::Budget;
use crate::output::Metrics;
use crate::report::Maskable;
use crate::report::redact::Redactor;
use crate::saved;
use anyhow::{Context, Result, anyhow};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// Export Prometheus metrics, log findings as JSON lines, and keep summaries of incidents
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sudo resptap serve
  sudo resptap serve --listen 0.0.0.0:9379 --incident-dir /var/lib/resptap --redact")]
pub struct ServeCommand {
    /// Where /metrics is served; :9379 is every address
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9379", value_parser = values::listen_address)]
    listen: SocketAddr,

    /// Put the names of the N busiest keys into labels
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=200))]
    export_top_keys: u8,

    /// Show session ids and tokens in keys whole in the log
    #[arg(long)]
    reveal: bool,

    /// Patterns that get a label of their own; the rest are counted under (other)
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(..=2000))]
    max_patterns: u16,

    /// Save a summary of the minute around each finding in this folder
    #[arg(long, value_name = "FOLDER")]
    incident_dir: Option<PathBuf>,

    /// The oldest of those summaries are deleted to stay within this size
    #[arg(long, value_name = "SIZE", default_value = "100M", requires = "incident_dir", value_parser = values::size)]
    incident_cap: usize,

    /// Probe for only this share of the time, such as 10%, in turns of 3 s; in between, counters go on as in the last
    #[arg(long, value_name = "SHARE", requires = "probe", value_parser = values::fraction)]
    duty_cycle: Option<f64>,

    #[command(flatten)]
    interface: Interface,
    #[command(flatten)]
    redaction: Redaction,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    decoding: Decoding,
}

/// Turns slices into the metrics page, log lines and incident files.
struct Publisher {
    topology: Topology,
    redactor: Option<Redactor>,
    reveals_credentials: bool,
    store: Option<Store>,
    recent: Recent,
    /// Only with a duty cycle.
    stand_ins: Option<StandIns>,
    alarms: Alarms,
    metrics: Metrics,
    page: watch::Sender<hyper::body::Bytes>,
    log: Log,
    /// The name for the summary of the incident that is going on.
    file_name: String,
}

impl ServeCommand {
    pub fn run(self) -> Result<ExitCode> {
        let budget = self.decoding.budget()?.less(self.interface.buffer)?;
        let (log, log_writer) = log::open();
        let logs = self.decoding.key_logs.follow()?;
        let (listening, (listener, settings, mut publisher)) =
            self.interface.open(self.decoding.port.as_ref(), self.duty_cycle, |with_clerk| {
                let listener =
                    TcpListener::bind(self.listen).with_context(|| format!("cannot listen on {}", self.listen))?;
                Ok((listener, self.decoding.settings_with(logs)?, self.publisher(with_clerk, budget, log)?))
            })?;
        let settings = decoder::Settings { ports: listening.ports, memory: budget.connections(), ..settings };
        say(&format!("metrics at http://{}/metrics", listener.local_addr()?));
        let (failure, server_failure) = mpsc::channel();
        let page = publisher.page.subscribe();
        let stop = listening.stop;
        std::thread::spawn(move || {
            failure.send(http::serve(listener, page)).ok();
            stop.store(true, Ordering::Relaxed);
        });
        let wait_for_log = log_writer.start();

        let [for_totals, for_a_second] = budget.for_serving();
        let (sender, slices) = mpsc::sync_channel(1);
        let analyzer = Analyzer::new(self.decoding.rules(), for_totals, self.filters.selection()?);
        let mut slicer = Slicer::new(analyzer, for_a_second, sender);
        let threaded = self.decoding.is_threaded();
        let capture = std::thread::spawn(move || {
            pipeline::run(listening.source, settings, threaded, |batch| {
                slicer.add(batch, || None);
                true
            })
            .map(|()| slicer.finish(0).0)
        });
        let started = Instant::now();
        loop {
            match slices.recv_timeout(Duration::from_millis(200)) {
                Ok(Slice { analysis, .. }) => publisher.publish(analysis, false),
                Err(mpsc::RecvTimeoutError::Timeout) => publisher.stand_in(started.elapsed()),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
        }
        let last = capture.join().expect("the capture does not panic")?;
        let failures = last.whole.quality.interruptions.clone();
        publisher.publish(last, true);
        drop(publisher);
        wait_for_log();
        server_failure.try_recv().unwrap_or(Ok(())).context("the metrics can no longer be served")?;
        failures.first().map_or(Ok(ExitCode::SUCCESS), |failure| Err(anyhow!("{failure}")))
    }

    fn publisher(&self, with_clerk: bool, budget: Budget, log: Log) -> Result<Publisher> {
        let store = self.incident_dir.as_ref().map(|path| {
            let place = Place::Folder {
                path: path.clone(),
                extension: "resptap".into(),
                most_bytes: Some(self.incident_cap as u64),
            };
            Store::open(place, with_clerk).with_context(|| format!("cannot write in {}", path.display()))
        });
        let metrics = Metrics::new(self.max_patterns.into(), self.export_top_keys.into());
        let topology = self.cluster.topology()?;
        let redactor = self.redaction.redactor()?;
        let page = watch::Sender::new(metrics.page().into());
        Ok(Publisher {
            topology,
            redactor,
            reveals_credentials: self.reveal,
            store: store.transpose()?,
            recent: Recent::new(budget),
            stand_ins: self.duty_cycle.map(|_| StandIns::default()),
            alarms: Alarms::default(),
            metrics,
            page,
            log,
            file_name: String::new(),
        })
    }
}

impl Publisher {
    fn publish(&mut self, slice: Analysis, is_last: bool) {
        self.recent.add(slice.clone());
        self.stand_ins.iter_mut().for_each(|stand_ins| stand_ins.add(slice.shown()));
        let mut minute = self.recent.minute();
        let mut seconds = self.recent.seconds();
        minute.fold_patterns();
        self.metrics.count(slice.shown(), minute.shown());
        if let Some(redactor) = &self.redactor {
            redactor.redact([&mut minute, &mut seconds]);
        }
        let news = self.alarms.update(&minute, &self.topology, is_last);
        if let Some(kind) = news.opens_incident {
            self.file_name = format!("incident-{}-{kind}.resptap", super::messages::time_for_file_name());
        }
        news.changes.iter().for_each(|(change, finding)| self.log_finding(*change, finding));
        self.metrics.observe(&seconds, &self.alarms.active);
        self.page.send_replace(self.metrics.page().into());
        if slice.whole.quality.counters.clock_steps > 0 {
            self.log.add("warning", serde_json::json!({"message": "the system's clock was set; `start` and `end` go on by the clock as it was before"}));
        }
        if news.closes_incident {
            self.save_incident();
        }
    }

    fn stand_in(&mut self, elapsed: Duration) {
        while let Some(slice) = self.stand_ins.as_mut().and_then(|it| it.next_due(elapsed.as_secs_f64())) {
            let mut minute = self.recent.minute();
            minute.fold_patterns();
            self.metrics.count_traffic(slice, minute.shown());
            self.page.send_replace(self.metrics.page().into());
        }
    }

    fn save_incident(&mut self) {
        let Some(store) = &mut self.store else { return };
        let (mut lead_ins, mut rest) = self.recent.minute_to_save();
        lead_ins.iter_mut().chain([&mut rest]).for_each(|part| part.sources = here());
        if let Some(redactor) = &self.redactor {
            redactor.redact(lead_ins.iter_mut().chain([&mut rest]));
        }
        let name = &self.file_name;
        match saved::write_parts(&rest, &lead_ins, store).and_then(|()| store.commit(name)) {
            Ok(()) => self.log.add("saved", serde_json::json!({"file": name})),
            Err(error) => {
                self.log.add("warning", serde_json::json!({"message": format!("cannot save {name}: {error}")}))
            }
        }
    }

    fn log_finding(&mut self, change: Change, finding: &Finding) {
        let mut finding = finding.clone();
        if !self.reveals_credentials {
            finding.mask_credentials();
        }
        self.log.add(if change == Change::Start { "start" } else { "end" }, serde_json::json!(finding));
    }
}
