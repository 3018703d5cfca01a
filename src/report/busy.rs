//! How busy the servers were, and with what.

use super::figures::{Scale, ServerTime};
use super::ranking::{Options, ranked};
use super::timeline::Timeline;
use crate::analysis::Analysis;
use crate::analysis::summary::{Busy, BusyShare, Counts, METHOD_ERROR, Ranking, Server, Summary};
use crate::decode::command::can_use_module_threads;
use crate::decode::session::Doubt;
use crate::time::Span;
use crate::units::{share, some_of};
use serde::Serialize;
use std::collections::BTreeMap;

/// Of each kind.
const COSTLIEST: usize = 3;
/// A row's time is off by at most the error of a busy share. On a quiet server it shrinks with the time itself.
const LARGEST_SHARE_ERROR: f64 = 0.2;

/// A server's figures, of all its traffic whatever the filters.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BusyFigures {
    pub busy_share: Option<f64>,
    pub busy_share_error: Option<f64>,
    /// In its busiest second.
    pub busy_peak_share: Option<f64>,
    /// The multiple of that second's load that it can surely take.
    pub headroom: Option<f64>,
    /// The word for why they are unknown.
    pub busy_unknown: Option<String>,
    /// For each point of the timeline.
    pub busy_timeline: Vec<Option<f64>>,
}

#[derive(Debug, Serialize)]
pub struct ServerTimeView {
    /// Of the servers whose time is known.
    pub busiest_server: String,
    #[serde(skip)]
    pub busiest: BusyFigures,
    /// The most by which a `server_time_share` is off.
    pub share_error: f64,
    /// The first few commands, scripts, patterns, keys and clients, whatever the report is sorted by.
    pub costliest: Vec<Spender>,
}

#[derive(Debug, Serialize)]
pub struct Spender {
    pub kind: &'static str,
    pub name: String,
    pub count: u64,
    #[serde(flatten)]
    pub server_time: ServerTime,
}

impl BusyFigures {
    /// Of each server that the tables show.
    pub(super) fn all(analysis: &Analysis, timeline: &Timeline) -> BTreeMap<String, Self> {
        let names = analysis.shown().servers.keys();
        names.map(|name| (name.clone(), BusyFigures::new(&analysis.whole, name, timeline))).collect()
    }

    fn new(whole: &Summary, name: &str, timeline: &Timeline) -> Self {
        let Some(server) = whole.servers.get(name) else { return BusyFigures::default() };
        let BusyShare { mean, peak, error } = match whole.busy_share(name) {
            Ok(share) => share,
            Err(reason) => return BusyFigures { busy_unknown: Some(reason.into()), ..BusyFigures::default() },
        };
        let point = |step: Span| {
            let watched = server.watched.within(step).length();
            // The share of a sliver at either end is noise.
            (2 * watched >= step.end - step.start).then(|| (server.busy.within(step) / watched as f64).min(1.0))
        };
        BusyFigures {
            busy_share: Some(mean),
            busy_share_error: Some(error),
            busy_peak_share: peak,
            headroom: Some((1.0 / (peak.unwrap_or(mean) + error)).max(1.0)),
            busy_unknown: None,
            busy_timeline: timeline.steps().map(point).collect(),
        }
    }
}

impl ServerTimeView {
    /// None if the time of no server is known.
    pub(super) fn new(summary: &Summary, servers: &BTreeMap<String, BusyFigures>, scale: Scale) -> Option<Self> {
        let known = servers.iter().filter_map(|(name, figures)| Some((name, figures.busy_share?)));
        let (busiest, mean) = known.reduce(|most, next| if next.1 > most.1 { next } else { most })?;
        let sum = |figure: fn(&Server) -> u64| summary.servers.values().map(figure).sum();
        // What one row has too much of, another lacks.
        let unsure = share(sum(|it| it.busy.unsure_ns), sum(|it| it.usage.counts.server_ns)).min(1.0) / 2.0;
        let costliest = [
            costliest("command", summary.commands.iter().map(|(name, row)| (name, row.counts)), scale),
            costliest("script", summary.scripts.iter().map(|(name, row)| (name, row.counts)), scale),
            costliest("pattern", summary.patterns.iter().map(|(name, row)| (name, row.usage.counts)), scale),
            costliest("key", summary.keys.rows.iter().map(|(name, row)| (name, row.usage.counts)), scale),
            costliest("client", summary.clients.iter().map(|(name, row)| (name, row.usage.counts)), scale),
        ];
        Some(ServerTimeView {
            busiest_server: busiest.into(),
            busiest: servers[busiest].clone(),
            share_error: (METHOD_ERROR / mean).min(LARGEST_SHARE_ERROR).hypot(unsure),
            costliest: costliest.into_iter().flatten().collect(),
        })
    }
}

fn costliest<'a>(kind: &'static str, rows: impl Iterator<Item = (&'a String, Counts)>, scale: Scale) -> Vec<Spender> {
    let known = rows.filter(|(_, counts)| counts.known_server_ns().is_some());
    let row = |(name, counts): (&String, Counts)| Spender {
        kind,
        name: name.clone(),
        count: counts.count,
        server_time: scale.server_time(counts.known_server_ns(), counts.metered),
    };
    let rows = known.map(|(name, counts)| (name, counts, (name, counts)));
    ranked(rows, Options { top: COSTLIEST, sort: Ranking::Cost }).map(row).collect()
}

/// One sentence for each reason that the time of some of these servers is unknown.
pub fn why_unknown(analysis: &Analysis) -> Vec<String> {
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    let shown: Vec<_> = analysis.busy_shares().collect();
    for (name, share) in &shown {
        share.err().into_iter().for_each(|reason| servers.entry(reason).or_default().push(name));
    }
    let sentence = |(reason, names): (&str, Vec<_>)| match names.len() == shown.len() {
        true => format!("Server time is unknown: {}.", explanation(reason)),
        false => format!("Server time is unknown for {}: {}.", some_of(names, 3), explanation(reason)),
    };
    servers.into_iter().map(sentence).collect()
}

/// A note if commands that a module may run on its threads have much of the waiting time.
pub fn on_module_threads(summary: &Summary) -> Option<String> {
    let all_us = summary.totals().counts.time_us;
    let commands = summary.commands.iter().filter(|(name, _)| can_use_module_threads(name));
    let names: Vec<_> =
        commands.filter(|(_, usage)| 10 * usage.counts.time_us > all_us).map(|(name, _)| name).collect();
    (!names.is_empty() && summary.knows_server_time()).then(|| {
        format!(
            "{} can run on a module's threads. Server time and room are those of the main thread, and the module's \
             threads may fill up sooner.",
            some_of(names, 3)
        )
    })
}

fn explanation(reason: &str) -> &'static str {
    match Doubt::ALL.into_iter().find(|doubt| doubt.name() == reason) {
        Some(Doubt::Unpaired) => "too few requests were seen with their replies",
        Some(Doubt::ClientSide) => "the capture is from a client's host. Capture on the server's",
        Some(Doubt::Distant) => {
            "replies come too late or too scattered for one thread on the capturing host. It may be a proxy, use I/O \
             threads, or lie across a network. Capture on the server's host, with -i any"
        }
        Some(Doubt::Proxy) => "it is a proxy, and passes its commands on",
        Some(Doubt::Threads) => {
            "its replies do not come as one thread would write them. It may use io-threads, or wait for its disk under \
             appendfsync always"
        }
        Some(Doubt::Interrupted) => {
            "the server pauses again and again, with no command to explain it. Look at CPU limits, other processes on its \
             cores, and its disk"
        }
        Some(Doubt::Sampled) => "only a sample of the connections was watched",
        Some(Doubt::TooManyServers) => "there are more servers than resptap tells apart",
        Some(Doubt::NoArrivals) => "before Linux 6.3, probes cannot tell when a request arrived",
        None if reason == Busy::HANDSHAKES => {
            "TLS handshakes may take much of it, at up to 3 ms each, and their work cannot be seen. Keep connections open"
        }
        None if reason == Busy::OLDER => "a summary was saved by a release that did not estimate it",
        None => "a newer release found that its method does not hold",
    }
}
