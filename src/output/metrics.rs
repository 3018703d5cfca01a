//! Prometheus metrics. Counters only ever add slices up, and every label has a bounded number of values.

use crate::analysis::Analysis;
use crate::analysis::detect::{Finding, Kind, Severity};
use crate::analysis::pattern::{Divided, OTHER};
use crate::analysis::summary::{Counted, Distribution, Summary};
use crate::decode::resp::ErrorCode;
use crate::units::share;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

const BOUNDS_US: [u64; 14] =
    [50, 100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 10_000_000];
const MOST_ERROR_CODES: usize = 64;
const MOST_SERVERS: usize = 256;
/// A label is kept for good, so a stray key should not take one.
const LEAST_USES_OF_A_LABEL: u64 = 10;

/// Each metric's name after `resptap_`, its type, and its help.
const FAMILIES: [(&str, &str, &str); 23] = [
    ("commands_total", "counter", "Requests seen."),
    ("request_bytes_total", "counter", "RESP bytes of requests."),
    ("reply_bytes_total", "counter", "RESP bytes of paired replies."),
    ("errors_total", "counter", "Error replies by code."),
    ("latency_seconds", "histogram", "From a request's last byte to its reply's first, without commands that block."),
    ("command_latency_seconds", "histogram", "The same by command, with those that block."),
    ("pattern_uses_total", "counter", "Uses of the keys of a pattern."),
    ("pattern_bytes_total", "counter", "Request and reply bytes of a pattern."),
    ("pattern_hits_total", "counter", "Reads of a pattern that found a value."),
    ("pattern_misses_total", "counter", "Reads of a pattern that found none."),
    ("pattern_latency_seconds", "histogram", "Latency of the uses of a pattern."),
    ("top_key_share", "gauge", "The busiest key's share of the last five seconds."),
    ("top_slot_share", "gauge", "The busiest slot's share of the last five seconds."),
    ("top_key_rate", "gauge", "Uses a second of the busiest keys, with --export-top-keys."),
    ("findings_active", "gauge", "Findings that are going on."),
    ("packets_total", "counter", "Packets captured."),
    ("dropped_packets_total", "counter", "Packets that the kernel dropped because resptap fell behind."),
    ("gaps_total", "counter", "Holes in the captured streams."),
    ("missing_bytes_total", "counter", "Bytes in those holes."),
    ("unpaired_commands_total", "counter", "Requests whose reply is unknown."),
    ("clock_steps_total", "counter", "Times that the system's clock was set."),
    ("sample_ratio", "gauge", "The share of connections watched. Below 1, divide counters by it for an estimate."),
    ("resident_memory_bytes", "gauge", "Resident memory of resptap."),
];

#[derive(Clone, Copy, Default)]
struct Series {
    value: f64,
    /// For a histogram, whose `value` is its sum. The last is beyond all bounds.
    buckets: [u64; BOUNDS_US.len() + 1],
}

pub struct Metrics {
    /// By family, then by labels as they are written.
    families: BTreeMap<&'static str, BTreeMap<String, Series>>,
    patterns: Admitted,
    codes: Admitted,
    servers: Admitted,
    top_keys: usize,
}

/// Label values are admitted until there are enough, and stay, so that no counter starts again.
struct Admitted {
    values: BTreeSet<String>,
    most: usize,
}

impl Admitted {
    fn label<'a>(&mut self, value: &'a str, is_worthy: bool) -> &'a str {
        if is_worthy && self.values.len() < self.most {
            self.values.insert(value.to_owned());
        }
        if self.values.contains(value) { value } else { OTHER }
    }
}

fn command_label(name: &str) -> &str {
    if crate::decode::command::is_public(name) || Divided::by_vocabulary(name).is_all_structure() {
        name
    } else {
        OTHER
    }
}

impl Metrics {
    pub fn new(most_patterns: usize, top_keys: usize) -> Self {
        let [patterns, codes, servers] =
            [most_patterns, MOST_ERROR_CODES, MOST_SERVERS].map(|most| Admitted { values: BTreeSet::new(), most });
        let mut metrics = Metrics { families: BTreeMap::new(), patterns, codes, servers, top_keys };
        metrics.series("errors_total", &[("code", "ERR")]);
        metrics.count(&Summary::default(), &Summary::default());
        metrics.observe(&Analysis::default(), &[]);
        metrics
    }

    /// Adds a slice. `minute`, with its patterns folded, tells which of them deserve a label.
    pub fn count(&mut self, slice: &Summary, minute: &Summary) {
        for (name, server) in &slice.servers {
            let labels = [("server", self.servers.label(name, true))];
            for (command, &count) in &server.commands {
                self.add("commands_total", &[labels[0], ("command", command_label(command))], count);
            }
            self.add("request_bytes_total", &labels, server.usage.counts.request_bytes);
            self.add("reply_bytes_total", &labels, server.usage.counts.reply_bytes);
            self.add_latency("latency_seconds", &labels, &server.usage.latency);
        }
        slice.commands.iter().for_each(|(name, usage)| {
            self.add_latency("command_latency_seconds", &[("command", command_label(name))], &usage.latency)
        });
        for (code, errors, _) in slice.errors.ranked() {
            let code = self.codes.label(code, ErrorCode::is_public(code));
            self.add("errors_total", &[("code", code)], errors.count());
        }
        let mut recent_uses = BTreeMap::<String, u64>::new();
        for (name, pattern) in &minute.patterns {
            *recent_uses.entry(minute.rules.outline(name)).or_default() += pattern.usage.counts.count;
        }
        let outline = |name: &str| minute.rules.outline(&minute.rules.refold(name));
        let mut patterns: Vec<_> =
            slice.patterns.iter().map(|(name, pattern)| (outline(name), &pattern.usage)).collect();
        patterns.sort_by_key(|(name, _)| std::cmp::Reverse(recent_uses.get(name)));
        for (name, usage) in &patterns {
            let is_worthy = recent_uses.get(name) >= Some(&LEAST_USES_OF_A_LABEL) || minute.rules.is_fixed(name);
            let labels = [("pattern", self.patterns.label(name, is_worthy && name != OTHER))];
            let counts = &usage.counts;
            for (family, amount) in [
                ("pattern_uses_total", counts.count),
                ("pattern_bytes_total", counts.bytes()),
                ("pattern_hits_total", counts.hits),
                ("pattern_misses_total", counts.misses),
            ] {
                self.add(family, &labels, amount);
            }
            self.add_latency("pattern_latency_seconds", &labels, &usage.latency);
        }
        let quality = &slice.quality;
        let counters = &slice.quality.counters;
        self.add("packets_total", &[], counters.packets);
        self.add("dropped_packets_total", &[], quality.dropped_packets.unwrap_or(0));
        self.add("gaps_total", &[], counters.gaps);
        self.add("missing_bytes_total", &[], counters.missing_bytes);
        self.add("unpaired_commands_total", &[], slice.grades.unpaired);
        self.add("clock_steps_total", &[], counters.clock_steps);
        self.series("sample_ratio", &[]).value = minute.quality.sample.map_or(1.0, |sample| sample.share);
    }

    /// Sets the gauges, from the last seconds and the active findings.
    pub fn observe(&mut self, seconds: &Analysis, findings: &[Finding]) {
        let summary = &seconds.whole;
        let whole = summary.key_uses().max(summary.totals().counts.count);
        let mut keys: Vec<_> = summary.keys.rows.iter().map(|(name, key)| (name, key.usage.counts.count)).collect();
        keys.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        self.series("top_key_share", &[]).value = share(keys.first().map_or(0, |key| key.1), whole);
        self.series("top_slot_share", &[]).value =
            share(summary.slot_totals().values().map(|(load, _)| load.count).max().unwrap_or(0), whole);
        self.families.remove("top_key_rate");
        for (name, count) in keys.into_iter().take(self.top_keys) {
            self.series("top_key_rate", &[("key", name)]).value = count as f64 / summary.duration().max(1.0);
        }
        for (kind, severity) in Kind::ALL
            .into_iter()
            .flat_map(|kind| [Severity::Notice, Severity::Warning, Severity::Critical].map(|severity| (kind, severity)))
        {
            let active = findings.iter().filter(|finding| (finding.kind, finding.severity) == (kind, severity)).count();
            self.series("findings_active", &[("kind", &kind.to_string()), ("severity", &severity.to_string())]).value =
                active as f64;
        }
        if let Some(memory) = memory_stats::memory_stats() {
            self.series("resident_memory_bytes", &[]).value = memory.physical_mem as f64;
        }
    }

    /// Prometheus's text format.
    pub fn page(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        for (family, kind, help) in FAMILIES {
            let Some(all) = self.families.get(family) else { continue };
            writeln!(page, "# HELP resptap_{family} {help}\n# TYPE resptap_{family} {kind}")?;
            for (labels, series) in all {
                let braced = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
                if kind != "histogram" {
                    writeln!(page, "resptap_{family}{braced} {}", series.value)?;
                    continue;
                }
                let mut count = 0;
                for (bound, times) in BOUNDS_US
                    .iter()
                    .map(|&bound| (bound as f64 / 1e6).to_string())
                    .chain(["+Inf".into()])
                    .zip(series.buckets)
                {
                    count += times;
                    writeln!(page, "resptap_{family}_bucket{{{labels},le=\"{bound}\"}} {count}")?;
                }
                writeln!(
                    page,
                    "resptap_{family}_sum{braced} {}\nresptap_{family}_count{braced} {count}",
                    series.value
                )?;
            }
        }
        Ok(page)
    }

    fn series(&mut self, family: &'static str, labels: &[(&str, &str)]) -> &mut Series {
        // Text from the wire holds no line feed any more, so these two are all that needs escaping.
        let label =
            |(name, value): &(&str, &str)| format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""));
        self.families
            .entry(family)
            .or_default()
            .entry(labels.iter().map(label).collect::<Vec<_>>().join(","))
            .or_default()
    }

    fn add(&mut self, family: &'static str, labels: &[(&str, &str)], amount: u64) {
        self.series(family, labels).value += amount as f64;
    }

    fn add_latency<const DIGITS: u8>(
        &mut self,
        family: &'static str,
        labels: &[(&str, &str)],
        latency: &Distribution<DIGITS>,
    ) {
        let series = self.series(family, labels);
        for (micros, times) in latency.values() {
            series.buckets[BOUNDS_US.partition_point(|&bound| bound < micros)] += times;
            series.value += micros as f64 * times as f64 / 1e6;
        }
    }
}
