//! What has become of a finding that is resolved.

use super::cells::{self, Cell};
use super::rows::Row;
use crate::analysis::Analysis;
use crate::analysis::detect::{Finding, Gauge, Subject};

/// The whole tables of a diff.
pub(super) struct Tables<'a> {
    pub analyses: [&'a Analysis; 2],
    pub totals: &'a Row,
    pub keys: &'a [Row],
    pub patterns: &'a [Row],
    pub commands: &'a [Row],
    pub clients: &'a [Row],
    pub nodes: &'a [Row],
    pub slots: &'a [Row],
}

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
    let (row, figures): (_, &[(&str, Cell)]) = match finding.gauge {
        Gauge::Own(label, read) => {
            let [before, after] = tables.analyses.map(|side| read(&side.whole, &side.incidents, &finding.subject));
            return Some(format!("{label} {} → {}", before?, after?));
        }
        Gauge::Load if finding.rests_on_server_time => (own, &[("estimated server time", cells::BUSY)]),
        Gauge::Load => (own, &[("rate", cells::RATE)]),
        Gauge::Bytes => (own, &[("traffic", cells::BYTES)]),
        Gauge::Errors => (own, &[("errors", cells::ERRORS)]),
        Gauge::Misses => (own.filter(|row| row.before.miss_rate.is_some()), &[("misses", cells::MISSES)]),
        Gauge::Tail => (None, &[("p99.9", cells::P999), ("max", cells::MAX)]),
        Gauge::Calls => (None, &[("rate", cells::RATE), ("estimated server time", cells::BUSY)]),
    };
    let whose = if row.is_some() { "its" } else { "overall" };
    let row = row.unwrap_or(tables.totals);
    let change = |(label, read): &(&str, Cell)| Some(format!("{label} {} → {}", read(&row.before)?, read(&row.after)?));
    let changes: Vec<_> = figures.iter().filter_map(change).collect();
    (!changes.is_empty()).then(|| format!("{whose} {}", changes.join(", ")))
}
