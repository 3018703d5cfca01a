//! The report's tables as sheets, for text, Markdown and the live view.

use super::key_groups::KeyGroup;
use super::sheet::{Sheet, SheetOf};
use crate::analysis::summary::Ranking;
use crate::decode::session::is_script_hash;
use crate::report::{
    ApplicationRow, ChannelRow, ClientRow, ClusterView, CommandRow, Figures, FleetRow, PatternRow, Report, ScriptRow,
    ServerRow, SlotRow, Spender, Spread,
};
use crate::units::{self, bytes, count, micros, percent, rate};

/// Rows of a brief table.
pub const BRIEF: usize = 5;
/// Of a script's hash, which `--script` takes too.
const SHORT_HASH: usize = 10;
const NAMELESS: &str = "(no name seen)";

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
has_figures!(ScriptRow: |row: &ScriptRow| row.count_error > 0, PatternRow, CommandRow, ServerRow);

impl HasFigures for KeyGroup<'_> {
    fn figures(&self) -> &Figures {
        &self.first().figures
    }

    fn is_bounded(&self) -> bool {
        self.first().error_bound.is_some()
    }
}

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
        self.number("writes", |row| writes(row.figures())).misses().errors()
    }

    fn misses(self) -> Self {
        self.number("misses", |row| row.figures().miss_rate().map(percent))
    }

    fn server_time(self) -> Self {
        self.number("~time", |row| row.figures().server_time.share.map(percent))
    }

    fn errors(self) -> Self {
        self.number("errors", |row| row.figures().errors.filter(|&errors| errors > 0).map(count))
    }
}

/// A group's counts are those of each of its keys. Its bytes and times are those of all.
pub fn keys(groups: &[KeyGroup], ranking: Ranking, report: &Report) -> Option<Sheet> {
    let titled = |title| {
        let sheet = SheetOf::new(groups).name(title, KeyGroup::name);
        let has_groups = groups.iter().any(|it| it.0.len() > 1);
        sheet.number("keys", |it| has_groups.then(|| count(it.0.len() as u64)))
    };
    let top_client = |group: &KeyGroup| {
        let client = group.first().clients.first()?;
        let share = percent(units::share(client.count, group.figures().count));
        (report.clients.len() > 1).then(|| format!("{} {share}", client.host))
    };
    let uses = |it: &KeyGroup| count(it.figures().count) + if it.is_bounded() { "+" } else { "" };
    match ranking {
        Ranking::Commands => titled("KEYS BY COMMANDS")
            .load()
            .mix()
            .number("bytes", |it| it.sum(|it| Some(it.counts.bytes())).map(bytes))
            .percentile("p99", |it| it.p99),
        Ranking::Bytes => titled("KEYS BY BYTES")
            .number("share", |it| it.share(|it| Some(it.bytes_share)).map(percent))
            .number("count", uses)
            .number("in", |it| it.sum(|it| Some(it.request_bytes)).map(bytes))
            .number("out", |it| it.sum(|it| it.reply_bytes).map(bytes))
            .number("largest", |it| it.0.iter().map(|row| row.figures.largest_reply_bytes).max().flatten().map(bytes)),
        Ranking::Time => titled("KEYS BY TIME")
            .number("share", |it| it.share(|it| it.time_share).map(percent))
            .number("count", uses)
            .number("time", |it| it.sum(|it| it.time_us).map(micros))
            .latency()
            .percentile("max", |latency| latency.max),
        Ranking::Cost => titled("KEYS BY SERVER TIME")
            .number("~share", |it| it.share(|it| it.server_time.share).map(percent))
            .number("count", uses)
            .number("~total", |it| it.sum(|it| it.server_time.total_us).map(micros))
            .number("~each", |it| it.share(|it| it.server_time.per_call_us).map(units::fine_micros))
            .percentile("p99", |latency| latency.p99),
        Ranking::Misses => titled("KEYS BY MISSES").number("missed", |it| it.figures().misses.map(count)).load().mix(),
        Ranking::Errors => titled("KEYS BY ERRORS").errors().load().percentile("p99", |latency| latency.p99),
    }
    .word("top client", top_client)
    .number("slot", |it| {
        let slot = it.first().slot.filter(|_| report.cluster.is_some())?;
        it.0.iter().all(|row| row.slot == Some(slot)).then(|| slot.to_string())
    })
    .done()
}

/// A host, with its application if it has just one.
fn client_name(host: &str, report: &Report) -> String {
    let client = report.clients.iter().find(|row| row.host == host);
    match client.and_then(|row| row.applications.as_deref()) {
        Some([ApplicationRow { name: Some(name), .. }]) => format!("{host} ({name})"),
        _ => host.into(),
    }
}

pub fn short_hash(script: &str) -> &str {
    if is_script_hash(script.as_bytes()) { &script[..SHORT_HASH] } else { script }
}

pub fn server_time(report: &Report, rows: Vec<&Spender>) -> Option<Sheet> {
    let pattern = |name: &str| report.scripts.iter().find(|row| row.script == name)?.pattern.as_ref();
    let name = |row: &Spender| match row.kind {
        "script" => {
            short_hash(&row.name).to_owned() + &pattern(&row.name).map_or(String::new(), |it| format!(" on {it}"))
        }
        "client" => client_name(&row.name, report),
        _ => row.name.clone(),
    };
    SheetOf::new(rows)
        .name("SERVER TIME", name)
        .word("", |row| row.kind.to_owned())
        .number(&format!("share ±{:.0}", 100.0 * report.server_time.as_ref()?.share_error), |row| {
            row.server_time.share.map(percent)
        })
        .number("count", |row| count(row.count))
        .number("~total", |row| row.server_time.total_us.map(micros))
        .number("~each", |row| row.server_time.per_call_us.map(units::fine_micros))
        .done()
}

pub fn patterns<'a>(rows: impl IntoIterator<Item = &'a PatternRow>) -> Option<Sheet> {
    SheetOf::new(rows)
        .name("PATTERNS", |row| row.pattern.clone())
        .number("keys", |row| {
            format!("{}{}", if row.distinct_keys_error > 0 { "~" } else { "" }, count(row.distinct_keys))
        })
        .load()
        .mix()
        .server_time()
        .number("bytes", |row| bytes(row.figures.counts.bytes()))
        .percentile("p99", |latency| latency.p99)
        .number("no TTL", |row| row.no_ttl_share.map(percent))
        .number("top key", |row| row.top_key_share.map(percent))
        .done()
}

pub fn commands<'a>(rows: impl IntoIterator<Item = &'a CommandRow>) -> Option<Sheet> {
    let sheet = SheetOf::new(rows).name("COMMANDS", |row| row.name.clone()).load().misses().errors().server_time();
    sheet.latency().percentile("max", |latency| latency.max).traffic().done()
}

pub fn scripts<'a>(rows: impl IntoIterator<Item = &'a ScriptRow>, brief: bool) -> Option<Sheet> {
    let name = |row: &ScriptRow| if brief { short_hash(&row.script).to_owned() } else { row.script.clone() };
    let sheet = SheetOf::new(rows).name("SCRIPTS", name).name("on", |row| row.pattern.clone());
    sheet.load().errors().server_time().latency().percentile("max", |latency| latency.max).done()
}

pub fn channels(title: &str, rows: &[ChannelRow], most: usize) -> Option<Sheet> {
    SheetOf::new(rows.iter().take(most))
        .name(title, |row| row.channel.clone())
        .number("publishes", |row| count(row.publishes))
        .number("bytes", |row| bytes(row.published_bytes))
        .number("deliveries", |row| row.deliveries.map(count))
        .number("delivered", |row| row.delivered_bytes.map(bytes))
        .number("subscribes", |row| count(row.subscribes))
        .done()
}

/// What a host has announced, in a few words.
pub fn announced(row: &ClientRow) -> Option<String> {
    let names = row.applications.iter().flatten().filter_map(|it| it.name.clone());
    let names = Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty());
    let names = names.unwrap_or_else(|| [&row.names[..], &row.libraries].concat());
    (!names.is_empty()).then(|| units::some_of(names, 2))
}

pub fn applications<'a>(rows: impl IntoIterator<Item = &'a FleetRow>) -> Option<Sheet> {
    SheetOf::new(rows)
        .name("APPLICATIONS", |row| row.application.name.clone().unwrap_or(NAMELESS.into()))
        .number("hosts", |row| row.hosts.map_or("many".into(), |hosts| count(hosts as u64)))
        .number("share", |row| percent(row.application.share))
        .number("count", |row| count(row.application.count))
        .number("rate", |row| row.application.rate.map(rate))
        .number("~time", |row| row.application.server_time.share.map(percent))
        .number("bytes", |row| bytes(row.application.bytes))
        .done()
}

/// A host with several applications has a line for each of the first `most`, unless that is none.
pub fn clients<'a>(hosts: impl IntoIterator<Item = &'a ClientRow>, most: usize) -> Option<Sheet> {
    enum Line<'a> {
        Host(&'a ClientRow),
        Application(&'a ApplicationRow),
        More(usize),
    }
    let mut lines = Vec::new();
    for host in hosts {
        let several = host.applications.as_deref().filter(|all| all.len() > 1 && most > 0).unwrap_or_default();
        lines.push(Line::Host(host));
        lines.extend(several.iter().take(most).map(Line::Application));
        lines.extend((several.len() > most).then(|| Line::More(several.len() - most)));
    }
    let column = |of_host: fn(&ClientRow) -> Option<String>, of_application: fn(&ApplicationRow) -> Option<String>| {
        move |line: &Line| match line {
            Line::Host(row) => of_host(row),
            Line::Application(row) => of_application(row),
            Line::More(_) => None,
        }
    };
    let host = |line: &Line| if let Line::Host(row) = line { Some(row.host.clone()) } else { None };
    let name = |line: &Line| match line {
        Line::Host(row) if most > 0 && row.applications.as_ref().is_some_and(|all| all.len() > 1) => None,
        Line::Host(row) => announced(row),
        Line::Application(row) => Some(row.name.clone().unwrap_or(NAMELESS.into())),
        Line::More(more) => Some(format!("… and {more} more")),
    };
    let library = |row: &ClientRow| {
        let library = [row.libraries.join(", "), row.library_versions.join(", ")].join(" ");
        Some(library.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let blank = |_: &ApplicationRow| Some(String::new());
    let uses = |row: &ClientRow| Some(count(row.figures.count) + if row.count_error > 0 { "+" } else { "" });
    SheetOf::new(&lines)
        .word("CLIENTS", host)
        .name("name", name)
        .number("share", column(|it| Some(percent(it.figures.share)), |it| Some(percent(it.share))))
        .number("count", column(uses, |it| Some(count(it.count))))
        .number("rate", column(|it| it.figures.rate.map(rate), |it| it.rate.map(rate)))
        .number("~time", column(|it| it.figures.server_time.share.map(percent), |it| it.server_time.share.map(percent)))
        .number("bytes", column(|it| Some(bytes(it.figures.counts.bytes())), |it| Some(bytes(it.bytes))))
        .number("misses", column(|it| it.figures.miss_rate().map(percent), blank))
        .number("errors", column(|it| it.figures.errors.filter(|&errors| errors > 0).map(count), blank))
        .number("p99", column(|it| it.figures.latency_us.as_ref().map(|it| micros(it.p99)), blank))
        .number("connects", column(|it| Some(count(it.new_connections)), blank))
        .name("library", column(library, |_| None))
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
    let most = if brief { 2 * BRIEF } else { usize::MAX };
    let footer = (view.nodes.len() > most).then(|| format!("… and {} more", count((view.nodes.len() - most) as u64)));
    let mut rows = Vec::new();
    for node in view.nodes.iter().take(most) {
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
        .map(|sheet| Sheet { footer, ..sheet })
}

pub fn would_fail(view: &ClusterView) -> Option<Sheet> {
    SheetOf::new(&view.would_fail)
        .name("WOULD FAIL IN A CLUSTER", |row| row.command.clone())
        .number("count", |row| count(row.count))
        .number("across slots", |row| count(row.cross_slot))
        .word("clients", |row| crate::units::some_of(&row.clients, 3))
        .done()
}

pub fn tags(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.tags.iter().take(most))
        .name("HASH TAGS", |row| format!("{{{}}}", row.tag))
        .number("share", |row| percent(row.load.share))
        .number("count", |row| count(row.load.count) + if row.count_error > 0 { "+" } else { "" })
        .number("rate", |row| row.load.rate.map(rate))
        .number("bytes", |row| bytes(row.load.bytes))
        .number("slot", |row| row.slot.to_string())
        .done()
}

pub fn errors(report: &Report, most: usize) -> Option<Sheet> {
    SheetOf::new(report.errors.iter().take(most))
        .word("ERRORS", |row| row.code.clone())
        .number("count", |row| count(row.count))
        .name("commands", |row| {
            let mut commands: Vec<_> = row.commands.iter().collect();
            commands.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
            units::some_of(commands.iter().map(|(name, times)| format!("{name} {}", count(**times))), 4)
        })
        .done()
}

pub fn sizes(report: &Report) -> Option<Sheet> {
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

pub fn slowest(report: &Report, most: usize) -> Option<Sheet> {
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
