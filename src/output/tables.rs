//! The report's tables as sheets, for text, Markdown and the live view.

use super::sheet::{Sheet, SheetOf};
use crate::analysis::summary::Ranking;
use crate::report::{
    ClientRow, ClusterView, CommandRow, Figures, KeyRow, PatternRow, Report, ServerRow, SlotRow, Spread,
};
use crate::units::{self, bytes, count, micros, percent, rate};

/// Rows of a brief table, and of the first one.
const BRIEF: usize = 5;
const BRIEF_KEYS: usize = 8;

pub trait HasFigures {
    fn figures(&self) -> &Figures;
    /// Whether its count is a lower bound.
    fn is_bounded(&self) -> bool {
        false
    }
}

macro_rules! has_figures {
    ($($row:ty $(: $is_bounded:expr)?),*) => {$(
        impl HasFigures for $row {
            fn figures(&self) -> &Figures { &self.figures }
            $(fn is_bounded(&self) -> bool { $is_bounded(self) })?
        }
    )*};
}
has_figures!(
    KeyRow: |row: &KeyRow| row.error_bound.is_some(),
    ClientRow: |row: &ClientRow| row.count_error > 0,
    crate::report::ScriptRow: |row: &crate::report::ScriptRow| row.count_error > 0,
    PatternRow,
    CommandRow,
    ServerRow
);

impl<Row: HasFigures> SheetOf<'_, Row> {
    fn load(self) -> Self {
        self.number("share", |row| percent(row.figures().share))
            .number("count", |row| count(row.figures().count) + if row.is_bounded() { "+" } else { "" })
            .number("rate", |row| row.figures().rate.map(rate))
    }

    fn traffic(self) -> Self {
        self.number("in", |row| bytes(row.figures().request_bytes))
            .number("out", |row| row.figures().reply_bytes.map(bytes))
    }

    fn percentile(self, heading: &str, pick: fn(&Spread) -> u64) -> Self {
        self.number(heading, |row| row.figures().latency_us.as_ref().map(pick).map(micros))
    }

    fn latency(self) -> Self {
        self.percentile("p50", |latency| latency.p50).percentile("p99", |latency| latency.p99)
    }

    fn mix(self) -> Self {
        let writes = |figures: &Figures| percent(units::share(figures.writes, figures.count));
        self.number("writes", |row| writes(row.figures()))
            .number("misses", |row| row.figures().miss_rate().map(percent))
    }

    fn errors(self) -> Self {
        self.number("errors", |row| row.figures().errors.filter(|&errors| errors > 0).map(count))
    }
}

pub fn all(report: &Report, brief: bool) -> Vec<Sheet> {
    let most = if brief { BRIEF } else { usize::MAX };
    let is_single_key = report.key_table.distinct_keys == 1 && report.sizes.is_some();
    let other_rankings =
        Ranking::ALL.into_iter().filter(|&ranking| ranking != report.sort && !(brief && is_single_key));
    let is_timed = |ranking: &Ranking| *ranking != Ranking::Time || report.totals.figures.latency_us.is_some();
    let mut sheets = vec![keys(
        report.keys.iter().take(if report.findings.is_empty() { most.max(BRIEF_KEYS) } else { most }),
        report.sort,
    )];
    sheets.extend(
        other_rankings.filter(is_timed).map(|ranking| keys(report.keys_by(ranking).into_iter().take(most), ranking)),
    );
    sheets.extend([
        patterns(report.patterns.iter().take(if is_single_key { 0 } else { most })),
        commands(report.commands.iter().take(most)),
        scripts(report, most),
        channels(report, most),
        clients(report.clients.iter().take(most)),
        servers(report.servers.iter().take(if brief && report.servers.len() < 2 { 0 } else { most.max(2 * BRIEF) })),
        report.cluster.as_ref().and_then(|view| cluster(view, brief)),
        report.cluster.as_ref().and_then(cross_slot),
        slots(report.slots.iter().take(if brief { 0 } else { most })),
        tags(report, most),
        errors(report, most),
        sizes(report),
        slowest(report, if brief { 3 } else { most }),
    ]);
    sheets.into_iter().flatten().collect()
}

pub fn keys<'a>(rows: impl IntoIterator<Item = &'a KeyRow>, ranking: Ranking) -> Option<Sheet> {
    let titled = |title| SheetOf::new(rows).name(title, |row| row.key.clone());
    let top_client = |row: &KeyRow| {
        row.clients
            .first()
            .map(|client| format!("{} {}", client.host, percent(units::share(client.count, row.figures.count))))
    };
    let uses = |row: &KeyRow| count(row.figures.count) + if row.is_bounded() { "+" } else { "" };
    match ranking {
        Ranking::Commands => titled("KEYS BY COMMANDS")
            .load()
            .mix()
            .percentile("p99", |it| it.p99)
            .number("slot", |row| row.slot.map(|slot| slot.to_string())),
        Ranking::Bytes => titled("KEYS BY BYTES")
            .number("share", |row| percent(row.figures.bytes_share))
            .number("count", uses)
            .traffic()
            .number("largest", |row| row.figures.largest_reply_bytes.map(bytes)),
        Ranking::Time => titled("KEYS BY TIME")
            .number("share", |row| row.figures.time_share.map(percent))
            .number("count", uses)
            .number("time", |row| row.figures.time_us.map(micros))
            .latency()
            .percentile("max", |latency| latency.max),
    }
    .word("top client", top_client)
    .done()
}

pub fn patterns<'a>(rows: impl IntoIterator<Item = &'a PatternRow>) -> Option<Sheet> {
    SheetOf::new(rows)
        .name("PATTERNS", |row| row.pattern.clone())
        .load()
        .number("keys", |row| {
            format!("{}{}", if row.distinct_keys_error > 0 { "~" } else { "" }, count(row.distinct_keys))
        })
        .number("top key", |row| row.top_key_share.map(percent))
        .number("bytes", |row| bytes(row.figures.weights[Ranking::Bytes as usize]))
        .percentile("p99", |latency| latency.p99)
        .mix()
        .done()
}

pub fn commands<'a>(rows: impl IntoIterator<Item = &'a CommandRow>) -> Option<Sheet> {
    let sheet = SheetOf::new(rows).name("COMMANDS", |row| row.name.clone()).load().traffic().latency();
    sheet.percentile("max", |latency| latency.max).errors().done()
}

fn scripts(report: &Report, most: usize) -> Option<Sheet> {
    let sheet = SheetOf::new(report.scripts.iter().take(most)).name("SCRIPTS AND FUNCTIONS", |row| row.script.clone());
    sheet.load().latency().percentile("max", |latency| latency.max).errors().done()
}

fn channels(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.channels.iter().take(most))
        .name("CHANNELS", |row| row.channel.clone())
        .number("publishes", |row| count(row.publishes))
        .number("bytes", |row| bytes(row.published_bytes))
        .number("subscribes", |row| count(row.subscribes))
        .done()
}

pub fn clients<'a>(rows: impl IntoIterator<Item = &'a ClientRow>) -> Option<Sheet> {
    let announced = |row: &ClientRow| {
        let library = [row.libraries.join(", "), row.library_versions.join(", ")].join(" ");
        Some([row.names.join(", "), library].join(" ").trim().to_owned()).filter(|text| !text.is_empty())
    };
    SheetOf::new(rows)
        .name("CLIENTS", |row| row.host.clone())
        .load()
        .number("bytes", |row| bytes(row.figures.weights[Ranking::Bytes as usize]))
        .percentile("p99", |latency| latency.p99)
        .errors()
        .number("connects", |row| count(row.new_connections))
        .name("name and library", announced)
        .done()
}

pub fn servers<'a>(rows: impl IntoIterator<Item = &'a ServerRow>) -> Option<Sheet> {
    let sheet = SheetOf::new(rows).name("SERVERS", |row| row.address.clone()).load().traffic().latency().errors();
    sheet.number("refused", |row| (row.refused_connections > 0).then(|| count(row.refused_connections))).done()
}

pub fn slots<'a>(rows: impl IntoIterator<Item = &'a SlotRow>) -> Option<Sheet> {
    SheetOf::new(rows)
        .word("SLOTS", |row| row.slot.to_string())
        .number("share", |row| percent(row.load.share))
        .number("count", |row| count(row.load.count))
        .number("rate", |row| row.load.rate.map(rate))
        .number("bytes", |row| bytes(row.load.bytes))
        .number("redirects", |row| (row.load.redirects > 0).then(|| count(row.load.redirects)))
        .name("server", |row| row.server.clone())
        .done()
}

pub fn cluster(view: &ClusterView, brief: bool) -> Option<Sheet> {
    let mut rows = Vec::new();
    for node in view.nodes.iter().take(if brief { 2 * BRIEF } else { usize::MAX }) {
        rows.push((node.node.clone(), node.share));
        // In brief, only what stands out.
        for part in node.slots.iter().filter(|part| !brief || part.share >= 0.05) {
            rows.push((format!("  slot {}", part.slot), Some(part.share)));
            rows.extend(part.tag.iter().map(|(tag, share)| (format!("    {{{tag}}}"), Some(*share))));
            let indent = if part.tag.is_some() { "      " } else { "    " };
            rows.extend(part.keys.iter().map(|(key, share)| (format!("{indent}{key}"), Some(*share))));
        }
    }
    SheetOf::new(&rows)
        .name(if view.is_preview { "CLUSTER PREVIEW" } else { "CLUSTER" }, |row| row.0.clone())
        .number("share", |row| row.1.map_or("not captured".into(), percent))
        .word("", |row| row.1.map(|share| super::charts::bar(share, 30)))
        .done()
}

fn cross_slot(view: &ClusterView) -> Option<Sheet> {
    let rows: Vec<_> = view.cross_slot_commands.iter().collect();
    SheetOf::new(&rows).name("WOULD FAIL ACROSS SLOTS", |row| row.0.clone()).number("count", |row| count(*row.1)).done()
}

fn tags(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.tags.iter().take(most))
        .name("HASH TAGS", |row| format!("{{{}}}", row.tag))
        .number("share", |row| percent(row.load.share))
        .number("count", |row| count(row.load.count) + if row.count_error > 0 { "+" } else { "" })
        .number("rate", |row| row.load.rate.map(rate))
        .number("bytes", |row| bytes(row.load.bytes))
        .number("slot", |row| row.slot.to_string())
        .done()
}

fn errors(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.errors.iter().take(most))
        .word("ERRORS", |row| row.code.clone())
        .number("count", |row| count(row.count))
        .name("commands", |row| {
            let mut commands: Vec<_> = row.commands.iter().collect();
            commands.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
            commands
                .iter()
                .take(4)
                .map(|(name, times)| format!("{name} {}", count(**times)))
                .collect::<Vec<_>>()
                .join(", ")
        })
        .done()
}

fn sizes(report: &Report) -> Option<Sheet> {
    let sizes = report.sizes.as_ref()?;
    let ttl = |millis: u64| micros(millis.saturating_mul(1000));
    let spreads = [
        ("request", &sizes.request_bytes, bytes as fn(u64) -> String),
        ("reply", &sizes.reply_bytes, bytes),
        ("elements in a reply", &sizes.elements, count),
        ("TTL set", &sizes.ttl_ms, ttl),
    ];
    let rows: Vec<_> =
        spreads.into_iter().filter_map(|(name, spread, unit)| Some((name, spread.as_ref()?, unit))).collect();
    SheetOf::new(&rows)
        .word("SIZES AND TTLS", |row| row.0.to_owned())
        .number("count", |row| count(row.1.count))
        .number("p50", |row| row.2(row.1.p50))
        .number("p99", |row| row.2(row.1.p99))
        .number("max", |row| row.2(row.1.max))
        .done()
}

fn slowest(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.slowest.iter().take(most))
        .name("SLOWEST", |row| match (&row.key, row.key_count) {
            (None, _) => row.command.clone(),
            (Some(key), ..=1) => format!("{} {key}", row.command),
            (Some(key), keys) => format!("{} {key} +{}", row.command, keys - 1),
        })
        .number("latency", |row| micros(row.latency_us))
        .number("out", |row| bytes(row.reply_bytes))
        .word("at", |row| units::clock(row.time.0))
        .word("client", |row| row.client.clone())
        .done()
}
