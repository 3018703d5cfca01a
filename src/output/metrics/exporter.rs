//! Keeps the metrics up to date. Counters only ever add slices up, and every label has a bounded number of values.

use super::families::{Families, Labels};
use crate::analysis::Analysis;
use crate::analysis::detect::{Finding, Severity, kinds, leading};
use crate::analysis::pattern::{Divided, OTHER, is_public_code};
use crate::analysis::summary::{Counted, Summary};
use crate::units::share;
use prometheus_client::encoding::prometheus_text;
use std::collections::{BTreeMap, BTreeSet};

const MOST_ERROR_CODES: usize = 64;
const MOST_SERVERS: usize = 256;
/// A label is kept for good, so a stray key should not take one.
const LEAST_USES_OF_A_LABEL: u64 = 10;

pub struct Metrics {
    families: Families,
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

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.into())]
}

impl Metrics {
    pub fn new(most_patterns: usize, top_keys: usize) -> Self {
        let [patterns, codes, servers] =
            [most_patterns, MOST_ERROR_CODES, MOST_SERVERS].map(|most| Admitted { values: BTreeSet::new(), most });
        let mut metrics = Metrics { families: Families::default(), patterns, codes, servers, top_keys };
        metrics.families.errors.get_or_create(&label("code", "ERR")).inc_by(0);
        metrics.count(&Summary::default(), &Summary::default());
        metrics.observe(&Analysis::default(), &[]);
        metrics
    }

    /// Adds a slice. `minute`, with its patterns folded, tells which of them deserve a label.
    pub fn count(&mut self, slice: &Summary, minute: &Summary) {
        self.count_traffic(slice, minute);
        let families = &self.families;
        let counters = &slice.quality.counters;
        families.packets.inc_by(counters.packets);
        families.dropped_packets.inc_by(slice.quality.dropped_packets.unwrap_or(0));
        families.gaps.inc_by(counters.gaps);
        families.missing_bytes.inc_by(counters.missing_bytes);
        families.unpaired_commands.inc_by(slice.grades.unpaired);
        families.clock_steps.inc_by(counters.clock_steps);
        families.sample_ratio.set(minute.quality.sample.map_or(1.0, |sample| sample.share));
    }

    /// The same without the counters of the capture itself.
    pub fn count_traffic(&mut self, slice: &Summary, minute: &Summary) {
        self.count_commands(slice, minute);
        self.count_patterns(slice, minute);
    }

    fn count_commands(&mut self, slice: &Summary, minute: &Summary) {
        let families = &self.families;
        for (name, server) in &slice.servers {
            let labels = label("server", self.servers.label(name, true));
            for (command, &count) in &server.commands {
                let labels = [labels.clone(), label("command", command_label(command))].concat();
                families.commands.get_or_create(&labels).inc_by(count);
            }
            families.request_bytes.get_or_create(&labels).inc_by(server.usage.counts.request_bytes);
            families.reply_bytes.get_or_create(&labels).inc_by(server.usage.counts.reply_bytes);
            families.latency_seconds.get_or_create(&labels).add(&server.usage.latency);
            if minute.busy_share(name).is_ok() {
                families.server_time_seconds.get_or_create(&labels).inc_by(server.usage.counts.server_ns as f64 / 1e9);
            }
        }
        let knows_server_time = minute.knows_server_time();
        for (name, usage) in &slice.commands {
            let labels = label("command", command_label(name));
            families.command_latency_seconds.get_or_create(&labels).add(&usage.latency);
            if knows_server_time && usage.counts.metered > 0 {
                families.command_server_time_seconds.get_or_create(&labels).inc_by(usage.counts.server_ns as f64 / 1e9);
            }
        }
        for (code, errors, _) in slice.errors.ranked() {
            let code = self.codes.label(code, is_public_code(code));
            families.errors.get_or_create(&label("code", code)).inc_by(errors.count());
        }
    }

    fn count_patterns(&mut self, slice: &Summary, minute: &Summary) {
        let families = &self.families;
        let mut recent_uses = BTreeMap::<String, u64>::new();
        for (name, pattern) in &minute.patterns {
            *recent_uses.entry(minute.rules.outline(name)).or_default() += pattern.usage.counts.count;
        }
        let outline = |name: &str| minute.rules.outline(&minute.rules.refold(name));
        let mut patterns: Vec<_> =
            slice.patterns.iter().map(|(name, pattern)| (outline(name), &pattern.usage)).collect();
        patterns.sort_by_key(|(name, _)| std::cmp::Reverse(recent_uses.get(name)));
        let knows_server_time = minute.knows_server_time();
        for (name, usage) in &patterns {
            let is_worthy = recent_uses.get(name) >= Some(&LEAST_USES_OF_A_LABEL) || minute.rules.is_fixed(name);
            let labels = label("pattern", self.patterns.label(name, is_worthy && name != OTHER));
            families.pattern_uses.get_or_create(&labels).inc_by(usage.counts.count);
            families.pattern_bytes.get_or_create(&labels).inc_by(usage.counts.bytes());
            families.pattern_hits.get_or_create(&labels).inc_by(usage.counts.hits);
            families.pattern_misses.get_or_create(&labels).inc_by(usage.counts.misses);
            families.pattern_latency_seconds.get_or_create(&labels).add(&usage.latency);
            if knows_server_time && usage.counts.metered > 0 {
                families.pattern_server_time_seconds.get_or_create(&labels).inc_by(usage.counts.server_ns as f64 / 1e9);
            }
        }
    }

    /// Sets the gauges, from the last seconds and the active findings.
    pub fn observe(&mut self, analysis: &Analysis, findings: &[Finding]) {
        let families = &self.families;
        families.busy_share.clear();
        for (name, share) in analysis.whole.busy_shares().filter(|(name, _)| self.servers.values.contains(*name)) {
            if let Ok(share) = share {
                families.busy_share.get_or_create(&label("server", name)).set(share.mean);
            }
        }
        let seconds = analysis.shown();
        let whole = seconds.totals().counts.count;
        let mut keys: Vec<_> = seconds.keys.rows.iter().map(|(name, key)| (name, key.usage.counts.count)).collect();
        keys.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        families.top_key_share.set(share(keys.first().map_or(0, |key| key.1), whole).min(1.0));
        let busiest_slot = seconds.slot_totals().values().map(|(load, _)| load.commands()).max();
        families.top_slot_share.set(share(busiest_slot.unwrap_or(0), whole));
        families.top_key_rate.clear();
        for (name, count) in keys.into_iter().take(self.top_keys) {
            families.top_key_rate.get_or_create(&label("key", name)).set(count as f64 / seconds.duration().max(1.0));
        }
        for (kind, severity) in kinds().into_iter().flat_map(|kind| Severity::ALL.map(|severity| (kind, severity))) {
            let active = leading(findings).filter(|finding| finding.kind == kind && finding.severity == severity);
            let labels = vec![("kind", kind.into()), ("severity", severity.to_string())];
            families.findings_active.get_or_create(&labels).set(active.count() as f64);
        }
        if let Some(memory) = memory_stats::memory_stats() {
            families.resident_memory_bytes.set(memory.physical_mem as f64);
        }
    }

    /// Prometheus's text format.
    pub fn page(&self) -> String {
        let mut page = String::new();
        prometheus_text::encode(&mut page, &self.families.registry()).expect("a string takes any text");
        page
    }
}
