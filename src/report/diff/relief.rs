//! What has become of a finding that is resolved.

use super::rows::{Row, SideFigures};
use crate::analysis::detect::{Finding, Subject};
use crate::analysis::summary::{Counted, Summary};
use crate::report::timeline::peak_rate;
use crate::units::{bandwidth, micros, percent, rate};

/// The whole tables of a diff.
pub(super) struct Tables<'a> {
    pub summaries: [&'a Summary; 2],
    pub totals: &'a Row,
    pub keys: &'a [Row],
    pub patterns: &'a [Row],
    pub commands: &'a [Row],
    pub clients: &'a [Row],
    pub nodes: &'a [Row],
    pub slots: &'a [Row],
}

type Figure = (&'static str, fn(&SideFigures) -> Option<String>);

const RATE: Figure = ("rate", |it| it.rate.map(rate).or_else(|| Some(format!("below {}", rate(it.rate_below?)))));
const BYTES: Figure = ("traffic", |it| it.bytes_per_second.map(bandwidth));
const BUSY: Figure = ("server time", |it| it.server_time_per_second.map(|share| format!("~{}", percent(share))));
const P999: Figure = ("p99.9", |it| it.latency_us.as_ref().map(|latency| micros(latency.p999)));
const MAX: Figure = ("max", |it| it.latency_us.as_ref().map(|latency| micros(latency.max)));
const ERRORS: Figure = ("errors", |it| it.error_rate.map(percent));
const MISSES: Figure = ("misses", |it| it.miss_rate.map(percent));

/// `its rate 800/s → 2.67/s`, over the whole of each side. None if nothing that is kept measures its trouble.
pub(super) fn figures(finding: &Finding, tables: &Tables) -> Option<String> {
    let name = finding.subject.to_string();
    let own = match finding.subject {
        Subject::Key(_) => tables.keys,
        Subject::Pattern(_) => tables.patterns,
        Subject::Command(_) => tables.commands,
        Subject::Host(_) => tables.clients,
        Subject::Server(_) => tables.nodes,
        Subject::Slot(_) | Subject::SlotOn(..) => tables.slots,
        Subject::Tag(_) | Subject::Script(_) | Subject::Channel(_) | Subject::ErrorCode(_) => &[],
    };
    let own = own.iter().find(|row| row.name == name);
    let overall = |label: &str, unit: fn(f64) -> String, figure: &dyn Fn(&Summary) -> Option<f64>| {
        let [before, after] = tables.summaries.map(figure);
        Some(format!("{label} {} → {}", unit(before?), unit(after?)))
    };
    let per_second = |count: u64, summary: &Summary| Some(count as f64 / summary.duration());
    let (row, figures): (_, &[Figure]) = match finding.kind {
        "connection-churn" => {
            return overall("new connections", rate, &|it| {
                per_second(it.servers.values().map(|it| it.connections).sum(), it)
            });
        }
        "read-burst" | "write-burst" => return overall("the busiest second", rate, &peak_rate),
        "fan-out" => return overall("deliveries", bandwidth, &|it| per_second(it.quality.counters.push_bytes, it)),
        "hot-hash-tag" => {
            return overall("its uses", rate, &|it| {
                per_second(it.tags.get(&name).map_or(it.tags.floor(), Counted::count), it)
            });
        }
        "slow-reader" | "synchronized-expiry" => return None,
        "stall" | "server-down" => (None, &[P999, MAX]),
        "errors" | "redirects" | "retry-storm" => (own, &[ERRORS]),
        "miss-rise" | "stampede" | "flush" => (own.filter(|row| row.before.miss_rate.is_some()), &[MISSES]),
        "big-value" => (own, &[BYTES]),
        // Batching leaves a pattern's uses as they were, and pipelining the commands too.
        "round-trips" => (None, &[RATE, BUSY]),
        _ if finding.rests_on_server_time => (own, &[BUSY]),
        _ => (own, &[RATE]),
    };
    let whose = if row.is_some() { "its" } else { "overall" };
    let row = row.unwrap_or(tables.totals);
    let change = |(label, read): &Figure| Some(format!("{label} {} → {}", read(&row.before)?, read(&row.after)?));
    let changes: Vec<_> = figures.iter().filter_map(change).collect();
    (!changes.is_empty()).then(|| format!("{whose} {}", changes.join(", ")))
}
