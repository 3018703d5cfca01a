//! What got better, what got worse, and whether that is a regression.

use super::rows::{Measure, Row, SideFigures};
use super::sections::{Diff, Side, Verdict};
use super::significance::{Limits, Trend};
use crate::analysis::detect::{Finding, leading};
use crate::units::{self, counted, micros, percent, rate, share};
use std::cmp::Ordering;

impl Verdict {
    /// Severities are comparable unless one side lacks server time.
    pub(super) fn new(diff: &Diff, limits: &Limits, misses: Option<Trend>, compares_severities: bool) -> Verdict {
        let totals = &diff.totals;
        let mut verdict = Verdict::default();
        let name = |finding: &Finding| format!("{} {}", finding.kind, finding.subject);
        for it in leading(&diff.findings.resolved) {
            let mut all = diff.findings.resolved.iter().zip(&diff.findings.resolved_figures);
            let figures = all.find(|(other, _)| name(other) == name(it)).and_then(|(_, figures)| figures.as_ref());
            verdict.better.push(format!(
                "{} is resolved{}",
                name(it),
                figures.map_or(String::new(), |it| format!(": {it}"))
            ));
        }
        for it in leading(&diff.findings.new) {
            let list = if it.severity >= limits.least_severity { &mut verdict.worse } else { &mut verdict.other };
            list.push(format!("{} is new ({})", name(it), it.severity));
        }
        for (it, like) in diff.findings.remaining.iter().zip(&diff.findings.earlier) {
            let earlier = like.severity;
            let is_same = like.involves(&it.subject) || it.involves(&like.subject);
            let name = |it| if is_same { name(it) } else { format!("{}, before {},", name(it), like.subject) };
            let list = match it.severity.cmp(&earlier) {
                Ordering::Greater if compares_severities && it.severity >= limits.least_severity => &mut verdict.worse,
                Ordering::Less if compares_severities => &mut verdict.better,
                _ => {
                    verdict.other.push(format!("{} is still there ({})", name(it), it.severity));
                    continue;
                }
            };
            list.push(format!("{} went from {earlier} to {}", name(it), it.severity));
        }
        verdict.other.extend(diff.moves.iter().map(|it| {
            format!(
                "the load of {} ({}) moved to {} ({} over {})",
                it.from,
                rate(it.rate_lost),
                it.to_pattern,
                rate(it.rate_gained),
                counted(it.keys, "key")
            )
        }));
        let mut changes = totals.changes.clone();
        changes.extend(misses.map(|trend| (Measure::MissRate, trend)));
        for (measure, trend) in changes {
            let is_harmful = match measure {
                Measure::ErrorRate | Measure::P50 | Measure::P99 => true,
                Measure::MissRate => misses.is_some(),
                Measure::Rate | Measure::ServerTime | Measure::Size => false,
            };
            let list = match trend {
                _ if !is_harmful => &mut verdict.other,
                Trend::Rose => &mut verdict.worse,
                Trend::Fell => &mut verdict.better,
            };
            list.extend(describe(measure, trend, totals));
        }
        verdict.is_regression = !verdict.worse.is_empty();
        let tables = [&diff.keys, &diff.patterns, &diff.commands, &diff.clients, &diff.nodes, &diff.slots];
        let has_changed = !totals.changes.is_empty()
            || !diff.findings.new.is_empty()
            || tables.iter().any(|rows| rows.first().is_some_and(|row| !row.changes.is_empty()));
        verdict.headline = match (verdict.better.is_empty(), verdict.worse.is_empty()) {
            (false, true) => "Better",
            (true, false) => "Worse",
            (false, false) => "Better in part, and worse in part",
            (true, true) if has_changed => "The load changed, and nothing got better or worse",
            (true, true) => "No change beyond noise",
        };
        verdict.cautions = cautions(&diff.before, &diff.after);
        verdict
    }
}

fn describe(measure: Measure, trend: Trend, totals: &Row) -> Option<String> {
    let read = |side: &SideFigures| {
        Some(match measure {
            Measure::ErrorRate => ("error rate", percent(side.error_rate?)),
            Measure::MissRate => ("miss rate", percent(side.miss_rate?)),
            Measure::P50 => ("p50", micros(side.latency_us.as_ref()?.p50)),
            Measure::P99 => ("p99", micros(side.latency_us.as_ref()?.p99)),
            Measure::Rate => ("rate", rate(side.rate?)),
            Measure::ServerTime => ("server time", format!("~{} of a server", percent(side.server_time_per_second?))),
            Measure::Size => ("bytes a command", units::bytes((side.bytes_per_second? / side.rate?) as u64)),
        })
    };
    let (label, old) = read(&totals.before)?;
    let old = old.trim_end_matches(" of a server");
    let (_, new) = read(&totals.after)?;
    Some(format!("{label} {} from {old} to {new}", if trend == Trend::Rose { "rose" } else { "fell" }))
}

fn cautions(before: &Side, after: &Side) -> Vec<String> {
    let measure = |of: fn(&Side) -> f64| (of(before), of(after));
    let paired = measure(|side| side.quality.paired_share.unwrap_or(0.0));
    let gaps = measure(|side| share(side.quality.counters.gaps, side.quality.counters.packets));
    let far = measure(|side| share(side.quality.counters.client_side_connections, side.quality.counters.connections));
    let cautions = [
        (
            (paired.0 - paired.1).abs() > 0.1,
            format!(
                "The captures differ in quality: {} of requests are paired before, and {} after.",
                percent(paired.0),
                percent(paired.1)
            ),
        ),
        (
            (gaps.0 - gaps.1).abs() > 0.02,
            format!(
                "One capture lost far more: {} of packets follow a gap before, and {} after. Its rates are too low.",
                percent(gaps.0),
                percent(gaps.1)
            ),
        ),
        (
            (far.0 - far.1).abs() > 0.5,
            "Only one capture was taken on the clients' side, where latency includes the network.".into(),
        ),
        (
            before.quality.estimate.is_some() || after.quality.estimate.is_some(),
            "A side watched only a sample of the connections, and its rates are that sample's.".into(),
        ),
        (
            before.capture.duration_s.min(after.capture.duration_s) < 1.0,
            "A side is shorter than a second, so its rates say little.".into(),
        ),
    ];
    cautions.into_iter().filter_map(|(applies, caution)| applies.then_some(caution)).collect()
}
