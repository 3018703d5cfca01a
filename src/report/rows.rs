//! The smaller tables.

use super::busy::BusyFigures;
use super::figures::{Figures, Scale, ServerTime, Spread};
use super::flows::{self, ApplicationRow};
use super::ranking::{Options, ranked};
use crate::analysis::summary::{Channel, Counted, Load, Sizes, Summary};
use crate::decode::key::Slot;
use crate::time::Instant;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct CommandRow {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize)]
pub struct ScriptRow {
    pub script: String,
    /// Of the keys that it names.
    pub pattern: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    pub count_error: u64,
}

#[derive(Debug, Serialize)]
pub struct ChannelRow {
    pub channel: String,
    pub publishes: u64,
    pub subscribes: u64,
    pub published_bytes: u64,
    /// None for a summary from before they were counted.
    pub deliveries: Option<u64>,
    pub delivered_bytes: Option<u64>,
    pub count_error: u64,
}

#[derive(Debug, Serialize)]
pub struct ClientRow {
    pub host: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub count_error: u64,
    pub new_connections: u64,
    pub names: Vec<String>,
    pub libraries: Vec<String>,
    pub library_versions: Vec<String>,
    /// None where that was not kept.
    pub applications: Option<Vec<ApplicationRow>>,
}

#[derive(Debug, Serialize)]
pub struct ServerRow {
    pub address: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub new_connections: u64,
    pub refused_connections: u64,
    #[serde(flatten)]
    pub busy: BusyFigures,
}

#[derive(Debug, Serialize)]
pub struct ProxyRow {
    pub address: String,
    pub commands: u64,
    pub added_us: Option<Spread>,
}

#[derive(Debug, Serialize)]
pub struct LoadFigures {
    pub count: u64,
    pub share: f64,
    pub rate: Option<f64>,
    pub redirects: u64,
    pub bytes: u64,
    pub time_us: u64,
    #[serde(flatten)]
    pub server_time: ServerTime,
}

#[derive(Debug, Serialize)]
pub struct SlotRow {
    pub slot: Slot,
    #[serde(flatten)]
    pub load: LoadFigures,
    /// The one that served it most.
    pub server: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct TagRow {
    pub tag: String,
    pub slot: Slot,
    #[serde(flatten)]
    pub load: LoadFigures,
    pub count_error: u64,
}

#[derive(Debug, Serialize)]
pub struct ErrorRow {
    pub code: String,
    pub count: u64,
    pub count_error: u64,
    pub commands: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize)]
pub struct SlowRow {
    pub time: Instant,
    pub latency_us: u64,
    pub client: String,
    pub server: String,
    pub command: String,
    pub key: Option<String>,
    pub key_count: u32,
    pub request_bytes: u64,
    pub reply_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct SizeSpreads {
    pub request_bytes: Option<Spread>,
    pub reply_bytes: Option<Spread>,
    pub elements: Option<Spread>,
    pub ttl_ms: Option<Spread>,
}

impl SizeSpreads {
    pub(super) fn new(sizes: &Sizes) -> Self {
        let [request_bytes, reply_bytes, elements, ttl_ms] =
            [&sizes.request_bytes, &sizes.reply_bytes, &sizes.elements, &sizes.ttl_ms].map(Spread::of);
        SizeSpreads { request_bytes, reply_bytes, elements, ttl_ms }
    }
}

impl Scale {
    fn load(self, load: &Load) -> LoadFigures {
        let Load { count, redirects, bytes, time_us, server_ns, .. } = *load;
        let server_time = self.server_time(Some(server_ns).filter(|&nanos| nanos > 0), count);
        let share = self.share(load.commands());
        LoadFigures { count, share, rate: self.rate(count), redirects, bytes, time_us, server_time }
    }
}

pub(super) fn commands(summary: &Summary, scale: Scale, options: Options) -> Vec<CommandRow> {
    let rows = ranked(summary.commands.iter().map(|row| (row.0, row.1.counts, row)), options);
    rows.map(|(name, usage)| CommandRow { name: name.clone(), figures: scale.figures(usage) }).collect()
}

pub(super) fn scripts(summary: &Summary, scale: Scale, options: Options) -> Vec<ScriptRow> {
    let rows = ranked(summary.scripts.ranked().into_iter().map(|row| (row.0, row.1.counts, row)), options);
    let patterns = flows::patterns_of_scripts(summary);
    rows.map(|(name, usage, count_error)| ScriptRow {
        script: name.clone(),
        pattern: patterns.get(name.as_str()).cloned(),
        figures: scale.figures(usage),
        count_error,
    })
    .collect()
}

pub(super) fn channels(summary: &Summary, options: Options) -> Vec<ChannelRow> {
    summary.channels.ranked().into_iter().take(options.top).map(channel_row).collect()
}

/// All of them, the busiest first.
pub(super) fn channel_patterns(summary: &Summary) -> Vec<ChannelRow> {
    let mut patterns: Vec<_> = summary.channel_patterns().into_iter().collect();
    patterns.sort_by_key(|(_, channel)| std::cmp::Reverse(channel.count()));
    patterns.iter().map(|(name, channel)| channel_row((name, channel, 0))).collect()
}

fn channel_row((name, channel, count_error): (&String, &Channel, u64)) -> ChannelRow {
    let is_known = channel.followed == channel.publishes + channel.subscribes;
    ChannelRow {
        channel: name.clone(),
        publishes: channel.publishes,
        subscribes: channel.subscribes,
        published_bytes: channel.bytes,
        deliveries: is_known.then_some(channel.deliveries),
        delivered_bytes: is_known.then_some(channel.delivered_bytes),
        count_error,
    }
}

pub(super) fn clients(summary: &Summary, scale: Scale, options: Options) -> Vec<ClientRow> {
    let rows = summary.clients.ranked().into_iter().map(|row| (row.0, row.1.usage.counts, row));
    let rows = ranked(rows, options).map(|(host, client, count_error)| ClientRow {
        host: host.clone(),
        figures: scale.figures(&client.usage),
        count_error,
        new_connections: client.connections,
        names: client.names.iter().cloned().collect(),
        libraries: client.libraries.iter().cloned().collect(),
        library_versions: client.library_versions.iter().cloned().collect(),
        applications: flows::applications(summary, host, scale),
    });
    rows.collect()
}

/// `busy` gives a server's figures for all of its traffic.
pub(super) fn servers(
    summary: &Summary,
    scale: Scale,
    options: Options,
    busy: &BTreeMap<String, BusyFigures>,
) -> Vec<ServerRow> {
    let rows = summary.servers.iter().map(|row| (row.0, row.1.usage.counts, row));
    let rows = ranked(rows, options).map(|(address, server)| {
        let busy = busy[address].clone();
        let mut figures = scale.figures(&server.usage);
        figures.server_time = if busy.busy_share.is_some() { figures.server_time } else { ServerTime::default() };
        ServerRow {
            address: address.clone(),
            figures,
            new_connections: server.connections,
            refused_connections: server.refused,
            busy,
        }
    });
    rows.collect()
}

/// With the number of slots that are in use.
pub(super) fn slots(summary: &Summary, scale: Scale, options: Options) -> (Vec<SlotRow>, usize) {
    let slots = summary.slot_totals();
    let rows = ranked(slots.iter().map(|row| (row.0, row.1.0.counts(), row)), options);
    let rows = rows.map(|(&slot, (load, server))| SlotRow {
        slot: summary.slot(slot),
        load: scale.load(load),
        server: server.map(str::to_owned),
    });
    (rows.collect(), slots.len())
}

pub(super) fn tags(summary: &Summary, scale: Scale, options: Options) -> Vec<TagRow> {
    let rows = ranked(summary.tags.ranked().into_iter().map(|row| (row.0, row.1.load.counts(), row)), options);
    rows.map(|(name, tag, count_error)| TagRow {
        tag: name.clone(),
        slot: summary.slot(tag.slot),
        load: scale.load(&tag.load),
        count_error,
    })
    .collect()
}

pub(super) fn errors(summary: &Summary, options: Options) -> Vec<ErrorRow> {
    let rows = summary.errors.ranked().into_iter().take(options.top);
    rows.map(|(code, errors, count_error)| ErrorRow {
        code: code.clone(),
        count: errors.count(),
        count_error,
        commands: errors.0.clone(),
    })
    .collect()
}

pub(super) fn slowest(summary: &Summary, options: Options) -> Vec<SlowRow> {
    let rows = summary.slowest.iter().take(options.top).cloned().map(|slow| SlowRow {
        time: Instant(slow.time),
        latency_us: slow.latency_us,
        client: slow.client,
        server: slow.server,
        command: slow.command,
        key: slow.key,
        key_count: slow.key_count,
        request_bytes: slow.request_bytes,
        reply_bytes: slow.reply_bytes,
    });
    rows.collect()
}

pub(super) fn proxies(summary: &Summary, options: Options) -> Vec<ProxyRow> {
    let mut rows: Vec<_> = summary.proxies.iter().collect();
    rows.sort_by_key(|(_, proxy)| std::cmp::Reverse(proxy.commands));
    let rows = rows.into_iter().take(options.top);
    rows.map(|(name, it)| ProxyRow { address: name.clone(), commands: it.commands, added_us: Spread::of(&it.added) })
        .collect()
}
