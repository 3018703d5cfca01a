//! The report's tables as sheets, for text, Markdown and the live view.

use super::sheet::{Sheet, SheetOf};
use crate::analysis::summary::Ranking;
use crate::report::{
    ClientRow, ClusterView, CommandRow, Figures, KeyRow, PatternRow, Report, ServerRow, ServerTimeView, SlotRow,
    Spender, Spread,
};
use crate::units::{self, bytes, count, micros, percent, rate};

/// Rows of a brief table, and of the first one.
const BRIEF: usize = 5;
const BRIEF_KEYS: usize = 8;
/// Of server time.
const STANDS_OUT: f64 = 0.1;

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

    fn server_time(self) -> Self {
        self.number("~time", |row| row.figures().server_time.share.map(percent))
    }

    fn errors(self) -> Self {
        self.number("errors", |row| row.figures().errors.filter(|&errors| errors > 0).map(count))
    }
}

pub fn all(report: &Report, brief: bool) -> Vec<Sheet> {
    let most = if brief { BRIEF } else { usize::MAX };
    let is_single_key = report.key_table.distinct_keys == 1 && report.sizes.is_some();
    let is_shown = |&ranking: &Ranking| match ranking {
        _ if ranking == report.sort || brief && is_single_key => false,
        // Waiting ranks the victims, so it gives way to server time.
        Ranking::Time => report.totals.figures.latency_us.is_some() && !(brief && report.server_time.is_some()),
        Ranking::Cost => report.server_time.is_some() && !brief,
        _ => true,
    };
    let mut sheets = vec![keys(
        report.keys.iter().take(if report.findings.is_empty() { most.max(BRIEF_KEYS) } else { most }),
        report.sort,
    )];
    let other_rankings = Ranking::ALL.into_iter().filter(is_shown);
    sheets.extend(other_rankings.map(|ranking| keys(report.keys_by(ranking).into_iter().take(most), ranking)));
    sheets.push(
        report.server_time.as_ref().filter(|_| !(brief && is_single_key)).and_then(|view| server_time(view, brief)),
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
        Ranking::Commands | Ranking::Misses | Ranking::Errors => titled("KEYS BY COMMANDS")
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
        Ranking::Cost => titled("KEYS BY SERVER TIME")
            .number("~share", |row| row.figures.server_time.share.map(percent))
            .number("count", uses)
            .number("~total", |row| row.figures.server_time.total_us.map(micros))
            .number("~each", |row| row.figures.server_time.per_call_us.map(units::fine_micros))
            .percentile("p99", |latency| latency.p99),
    }
    .word("top client", top_client)
    .done()
}

fn server_time(view: &ServerTimeView, brief: bool) -> Option<Sheet> {
    let is_key = |name: &str| view.costliest.iter().any(|row| row.kind == "key" && row.name == name);
    let stands_out =
        |row: &Spender| row.server_time.share >= Some(STANDS_OUT) && !(row.kind == "pattern" && is_key(&row.name));
    // In brief, the first command and what else stands out.
    let rows = view.costliest.iter().enumerate().filter(|&(index, row)| !brief || index == 0 || stands_out(row));
    SheetOf::new(rows.map(|(_, row)| row))
        .name("SERVER TIME", |row| row.name.clone())
        .word("", |row| row.kind.to_owned())
        .number(&format!("share ±{:.0}", 100.0 * view.share_error), |row| row.server_time.share.map(percent))
        .number("count", |row| count(row.count))
        .number("~total", |row| row.server_time.total_us.map(micros))
        .number("~each", |row| row.server_time.per_call_us.map(units::fine_micros))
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
        .number("bytes", |row| bytes(row.figures.counts.bytes()))
        .percentile("p99", |latency| latency.p99)
        .mix()
        .server_time()
        .number("no TTL", |row| row.no_ttl_share.map(percent))
        .done()
}

pub fn commands<'a>(rows: impl IntoIterator<Item = &'a CommandRow>) -> Option<Sheet> {
    let sheet = SheetOf::new(rows).name("COMMANDS", |row| row.name.clone()).load().server_time().traffic().latency();
    sheet.percentile("max", |latency| latency.max).errors().done()
}

fn scripts(report: &Report, most: usize) -> Option<Sheet> {
    let sheet = SheetOf::new(report.scripts.iter().take(most)).name("SCRIPTS AND FUNCTIONS", |row| row.script.clone());
    sheet.load().server_time().latency().percentile("max", |latency| latency.max).errors().done()
}

fn channels(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.channels.iter().take(most))
        .name("CHANNELS", |row| row.channel.clone())
        .number("publishes", |row| count(row.publishes))
        .number("bytes", |row| bytes(row.published_bytes))
        .number("deliveries", |row| row.deliveries.map(count))
        .number("delivered", |row| row.delivered_bytes.map(bytes))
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
        .server_time()
        .number("bytes", |row| bytes(row.figures.counts.bytes()))
        .percentile("p99", |latency| latency.p99)
        .errors()
        .number("connects", |row| count(row.new_connections))
        .name("name and library", announced)
        .done()
}

pub fn servers<'a>(rows: impl IntoIterator<Item = &'a ServerRow>) -> Option<Sheet> {
    let sheet = SheetOf::new(rows).name("SERVERS", |row| row.address.clone()).load();
    let sheet = sheet.number("~busy", |row| row.busy.busy_share.map(percent)).traffic().latency().errors();
    sheet.number("refused", |row| (row.refused_connections > 0).then(|| count(row.refused_connections))).done()
}

pub fn slots<'a>(rows: impl IntoIterator<Item = &'a SlotRow>) -> Option<Sheet> {
    SheetOf::new(rows)
        .word("SLOTS", |row| row.slot.to_string())
        .number("share", |row| percent(row.load.share))
        .number("count", |row| count(row.load.count))
        .number("rate", |row| row.load.rate.map(rate))
        .number("~time", |row| row.load.server_time.share.map(percent))
        .number("bytes", |row| bytes(row.load.bytes))
        .number("redirects", |row| (row.load.redirects > 0).then(|| count(row.load.redirects)))
        .name("server", |row| row.server.clone())
        .done()
}

pub fn cluster(view: &ClusterView, brief: bool) -> Option<Sheet> {
    let mut rows = Vec::new();
    for node in view.nodes.iter().take(if brief { 2 * BRIEF } else { usize::MAX }) {
        rows.push((node.node.clone(), node.share, node.server_time_share));
        // In brief, only what stands out.
        for part in node.slots.iter().filter(|part| !brief || part.server_time_share.unwrap_or(part.share) >= 0.05) {
            rows.push((format!("  slot {}", part.slot), Some(part.share), part.server_time_share));
            rows.extend(part.tag.iter().map(|(tag, share)| (format!("    {{{tag}}}"), Some(*share), None)));
            let indent = if part.tag.is_some() { "      " } else { "    " };
            rows.extend(part.keys.iter().map(|(key, share)| (format!("{indent}{key}"), Some(*share), None)));
        }
    }
    SheetOf::new(&rows)
        .name(if view.is_preview { "CLUSTER PREVIEW" } else { "CLUSTER" }, |row| row.0.clone())
        .number("share", |row| row.1.map_or("not captured".into(), percent))
        .number("~time", |row| row.2.map(percent))
        .word("", |row| if view.weighs_server_time { row.2 } else { row.1 }.map(|share| super::charts::bar(share, 30)))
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
