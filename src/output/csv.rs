//! The report as one table for a spreadsheet, with a `section` column.

use crate::analysis::detect::Severity;
use crate::analysis::summary::KeyRole;
use crate::decode::key::Slot;
use crate::report::{Figures, Report};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Default, Serialize)]
struct Record {
    section: &'static str,
    name: String,
    count: Option<u64>,
    count_error: Option<u64>,
    share: Option<f64>,
    rate: Option<f64>,
    reads: Option<u64>,
    writes: Option<u64>,
    hits: Option<u64>,
    misses: Option<u64>,
    errors: Option<u64>,
    unpaired: Option<u64>,
    bytes: Option<u64>,
    request_bytes: Option<u64>,
    reply_bytes: Option<u64>,
    largest_reply_bytes: Option<u64>,
    time_us: Option<u64>,
    p50_us: Option<u64>,
    p99_us: Option<u64>,
    max_us: Option<u64>,
    slot: Option<u16>,
    distinct_keys: Option<u64>,
    kind: Option<&'static str>,
    severity: Option<Severity>,
    server_time_us: Option<u64>,
    server_time_share: Option<f64>,
    busy_share: Option<f64>,
    deliveries: Option<u64>,
    role: Option<KeyRole>,
    no_ttl_share: Option<f64>,
}

impl Record {
    fn plain(section: &'static str, name: &str, count: u64) -> Record {
        Record { section, name: inert(name), count: Some(count), ..Record::default() }
    }

    fn new(section: &'static str, name: &str, figures: &Figures) -> Record {
        let latency = figures.latency_us.as_ref();
        Record {
            share: Some(figures.share),
            rate: figures.rate,
            reads: Some(figures.reads),
            writes: Some(figures.writes),
            hits: figures.hits,
            misses: figures.misses,
            errors: figures.errors,
            unpaired: Some(figures.unpaired),
            bytes: figures.reply_bytes.map(|bytes| bytes + figures.request_bytes),
            request_bytes: Some(figures.request_bytes),
            reply_bytes: figures.reply_bytes,
            largest_reply_bytes: figures.largest_reply_bytes,
            time_us: figures.time_us,
            p50_us: latency.map(|latency| latency.p50),
            p99_us: latency.map(|latency| latency.p99),
            max_us: latency.map(|latency| latency.max),
            server_time_us: figures.server_time.total_us,
            server_time_share: figures.server_time.share,
            ..Record::plain(section, name, figures.count)
        }
    }

    fn load(section: &'static str, name: &str, slot: Slot, load: &crate::report::LoadFigures) -> Record {
        let row = Record::plain(section, name, load.count);
        Record {
            share: Some(load.share),
            rate: load.rate,
            bytes: Some(load.bytes),
            time_us: Some(load.time_us),
            slot: slot.number(),
            server_time_us: load.server_time.total_us,
            server_time_share: load.server_time.share,
            ..row
        }
    }
}

/// Puts an apostrophe before whatever a spreadsheet would run, also where it splits cells at semicolons.
fn inert(name: &str) -> String {
    let guard = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\'']) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    name.split(';').map(guard).collect::<Vec<_>>().join(";")
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = vec![Record {
        distinct_keys: Some(report.key_table.distinct_keys),
        ..Record::new("totals", "", &report.totals.figures)
    }];
    rows.extend(report.findings.iter().map(|it| Record {
        section: "finding",
        name: inert(&it.subject.to_string()),
        kind: Some(it.kind),
        severity: Some(it.severity),
        ..Record::default()
    }));
    rows.extend(report.keys.iter().chain(&report.more_keys).map(|it| Record {
        slot: it.slot,
        role: it.role,
        count_error: it.error_bound.as_ref().map(|bound| bound.count),
        ..Record::new("key", &it.key, &it.figures)
    }));
    rows.extend(report.patterns.iter().map(|it| Record {
        distinct_keys: Some(it.distinct_keys),
        no_ttl_share: it.no_ttl_share,
        ..Record::new("pattern", &it.pattern, &it.figures)
    }));
    rows.extend(report.commands.iter().map(|it| Record::new("command", &it.name, &it.figures)));
    let bounded = |row, error| Record { count_error: Some(error).filter(|&error| error > 0), ..row };
    rows.extend(
        report.scripts.iter().map(|it| bounded(Record::new("script", &it.script, &it.figures), it.count_error)),
    );
    rows.extend(report.channels.iter().map(|it| {
        bounded(
            Record {
                bytes: Some(it.published_bytes),
                deliveries: it.deliveries,
                reply_bytes: it.delivered_bytes,
                ..Record::plain("channel", &it.channel, it.publishes + it.subscribes)
            },
            it.count_error,
        )
    }));
    rows.extend(report.clients.iter().map(|it| bounded(Record::new("client", &it.host, &it.figures), it.count_error)));
    rows.extend(
        report
            .servers
            .iter()
            .map(|it| Record { busy_share: it.busy.busy_share, ..Record::new("server", &it.address, &it.figures) }),
    );
    rows.extend(report.slots.iter().map(|it| Record::load("slot", &it.slot.to_string(), it.slot, &it.load)));
    rows.extend(report.tags.iter().map(|it| bounded(Record::load("tag", &it.tag, it.slot, &it.load), it.count_error)));
    rows.extend(report.errors.iter().map(|it| bounded(Record::plain("error", &it.code, it.count), it.count_error)));
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.serialize(row))?;
    out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_is_a_formula() {
        let names = ["=SUM(1)", " +1", "-2", "@x", "a;=1", "user:1"];
        assert_eq!(names.map(super::inert), ["'=SUM(1)", "' +1", "'-2", "'@x", "a;'=1", "user:1"]);
    }
}
