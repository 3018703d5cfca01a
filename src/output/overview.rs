//! The lines that a report opens with.

use crate::analysis::detect::Finding;
use crate::report::{BusyFigures, ErrorRow, Report};
use crate::time::{Instant, rfc3339};
use crate::units::{self, bytes, count, counted, micros, percent, rate};

/// The error codes that are named.
const CODES: usize = 3;

/// Each line's label and text.
pub fn lines(report: &Report) -> Vec<(&'static str, String)> {
    let lines = [
        ("Filter", report.capture.selection.clone()),
        ("Busy", busy(report)),
        ("Latency", latency(report)),
        ("Errors", Some(list([errors(report), refusals(report)])).filter(|text| !text.is_empty())),
        ("Misses", misses(report)),
        ("Commands", commands(report)),
        ("Bytes", traffic(report)),
        ("Proxy", proxy(report)),
        ("Cluster", cluster(report)),
        ("Time", time(report)),
        ("Capture", Some(trust(report))),
    ];
    let notes = report.quality.notes.iter().map(|note| ("Note", note.clone()));
    lines.into_iter().filter_map(|(label, text)| Some((label, text?))).chain(notes).collect()
}

fn list(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn time(report: &Report) -> Option<String> {
    let (start, end) =
        (rfc3339(report.capture.start?.0).replace('T', " "), rfc3339(report.capture.end?.0).replace('T', " "));
    let end = if start[..10] == end[..10] { &end[11..19] } else { &end[..19] };
    let server = report.only_server().map(|only| format!("server {}", only.address));
    Some(list([Some(format!("{} to {end} UTC ({})", &start[..19], units::seconds(report.capture.duration_s))), server]))
}

fn commands(report: &Report) -> Option<String> {
    let totals = &report.totals.figures;
    let keys = &report.key_table;
    let mean = totals.rate.map_or(String::new(), |mean| format!(" at {}", rate(mean)));
    let peak = report.totals.peak_rate.filter(|&peak| totals.rate.map(rate) != Some(rate(peak)));
    let peak = peak.map_or(String::new(), |peak| format!(" ({} in the busiest second)", rate(peak)));
    let keys = match keys.distinct_keys_error {
        0 => counted(keys.distinct_keys, "key"),
        _ => format!("{} keys (±10%)", units::compact(keys.distinct_keys as f64)),
    };
    (totals.count > 0).then(|| format!("{}{mean}{peak}, {keys}", count(totals.count)))
}

fn errors(report: &Report) -> Option<String> {
    let totals = &report.totals.figures;
    let errors = match totals.errors.filter(|_| totals.count > 0) {
        None => return (totals.count > 0).then(|| "unknown".into()),
        Some(0) => return Some(if refusals(report).is_some() { "no reply failed" } else { "none" }.into()),
        Some(errors) => errors,
    };
    let code = |row: &ErrorRow| {
        let (command, _) = row.commands.iter().max_by_key(|(_, count)| **count)?;
        let others = if row.commands.len() > 1 { " and others" } else { "" };
        Some(format!("{} {} ({command}{others})", row.code, count(row.count)))
    };
    let do_harm = mostly_failing(report).is_some() || report.findings.iter().any(|finding| finding.kind == "redirects");
    let routine = if report.totals.failures == 0 && !do_harm { ", all routine" } else { "" };
    let share = percent(units::share(errors, totals.count - totals.unpaired));
    let more = report.row_counts["errors"].0.saturating_sub(report.errors.len().min(CODES));
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    Some(format!("{} ({share}){routine}: {}{more}", count(errors), list(report.errors.iter().take(CODES).map(code))))
}

fn refusals(report: &Report) -> Option<String> {
    let refused: u64 = report.servers.iter().map(|row| row.refused_connections).sum();
    (refused > 0).then(|| format!("{} refused", counted(refused, "connection")))
}

fn misses(report: &Report) -> Option<String> {
    let totals = &report.totals.figures;
    let all = format!("{} ({} of look-ups)", count(totals.misses?), percent(totals.miss_rate()?));
    let most = report.patterns.iter().max_by_key(|row| row.figures.misses).filter(|row| row.figures.misses > Some(0));
    let most = most.map(|row| match row.figures.misses {
        all if all == totals.misses => format!("all on {}", row.pattern),
        part => format!("{} of them on {}", count(part.unwrap_or(0)), row.pattern),
    });
    Some(list([Some(all), most]))
}

fn traffic(report: &Report) -> Option<String> {
    let totals = &report.totals.figures;
    let counters = &report.quality.counters;
    let seconds = report.capture.duration_s;
    let flow = |total: u64, what: &str| match seconds > 0.0 {
        true => format!("{} {what} ({})", bytes(total), units::bandwidth(total as f64 / seconds)),
        false => format!("{} {what}", bytes(total)),
    };
    let apart = |total: u64, what| (total > 0).then(|| flow(total, what));
    let replies = totals.reply_bytes.map_or(Some("replies unknown".into()), |total| apart(total, "out"));
    let parts = [
        apart(totals.request_bytes, "in"),
        replies,
        apart(counters.push_bytes, "pushed"),
        apart(counters.replication_bytes, "replication"),
    ];
    Some(list(parts)).filter(|text| !text.is_empty())
}

fn latency(report: &Report) -> Option<String> {
    let it = report.totals.figures.latency_us.as_ref()?;
    let percentiles = [("p50", it.p50), ("p90", it.p90), ("p99", it.p99), ("p99.9", it.p999), ("max", it.max)];
    Some(list(percentiles.map(|(name, value)| Some(format!("{name} {}", micros(value))))))
}

fn proxy(report: &Report) -> Option<String> {
    let proxy = report.proxies.first()?;
    let added = proxy.added_us.as_ref().map_or(String::new(), |it| {
        format!(", and added p50 {}, p99 {}, max {}", micros(it.p50), micros(it.p99), micros(it.max))
    });
    let more =
        if report.proxies.len() > 1 { format!(" So did {} more.", report.proxies.len() - 1) } else { String::new() };
    Some(format!(
        "{} passed on {}{added}.{more} Each counts once, with its server's latency.",
        proxy.address,
        counted(proxy.commands, "command")
    ))
}

fn busy(report: &Report) -> Option<String> {
    let view = report.server_time.as_ref()?;
    let BusyFigures { busy_share, busy_share_error, busy_peak_share, headroom, .. } = view.busiest;
    let is_alone = report.only_server().is_some();
    let server = if is_alone { String::new() } else { format!("{} is busiest: ", view.busiest_server) };
    let mean = format!("{server}about {} (±{:.0} points)", percent(busy_share?), 100.0 * busy_share_error?);
    let peak = busy_peak_share.map(|peak| format!("{} in its busiest second", percent(peak)));
    let room = match headroom? {
        ..1.1 => if peak.is_some() { "no room left then" } else { "no room left" }.into(),
        factor => format!("room for {:.1} times that load or more", (10.0 * factor).floor() / 10.0),
    };
    let filtered = report.totals.figures.server_time.total_us.filter(|_| is_alone && report.is_narrowed);
    let part = filtered.map(|micros| {
        format!("the filtered commands take {}", percent(micros as f64 / 1e6 / report.capture.duration_s))
    });
    Some(list([Some(mean), peak, Some(room), part]))
}

fn cluster(report: &Report) -> Option<String> {
    let view = report.cluster.as_ref()?;
    let nodes = counted(view.nodes.len() as u64, "node") + if view.is_preview { " (a preview)" } else { "" };
    Some(match view.ceiling_nodes {
        Some(ceiling) => format!(
            "{nodes}; with this skew{} it tops out at {ceiling:.2} nodes' worth",
            if view.weighs_server_time { " in server time" } else { "" }
        ),
        None => format!("{nodes} known, {} captured", view.nodes.iter().filter(|node| node.count.is_some()).count()),
    })
}

/// The line that stands in place of findings, if any does.
pub fn all_clear(report: &Report) -> Option<String> {
    if !report.findings.is_empty() || report.totals.commands == 0 {
        return None;
    }
    mostly_failing(report).or_else(|| match &report.quality.blind_spots[..] {
        [] => Some("No findings: no harmful error, stall, hot key or other known cause in this capture.".into()),
        spots => Some(format!("No findings in what could be seen. {}", spots.join(" "))),
    })
}

/// For errors that are too few or too ordinary for a finding, and still most of what was answered.
pub fn mostly_failing(report: &Report) -> Option<String> {
    let totals = &report.totals.figures;
    let answered = totals.count - totals.unpaired;
    let errors = totals.errors.filter(|&errors| 2 * errors > answered)?;
    let codes = units::some_of(report.errors.iter().map(|row| &row.code), CODES);
    Some(format!("Most commands got an error: {} of {}, with {codes}.", count(errors), count(answered)))
}

/// A line for each effect.
pub fn effects(finding: &Finding) -> impl Iterator<Item = String> {
    finding.effects.iter().map(|it| format!("{} {}: {}", it.kind, it.subject, it.evidence))
}

/// When a finding happened, and who and what else was involved.
pub fn circumstances(finding: &Finding) -> String {
    let client = |(index, host): (usize, &String)| match finding.applications.get(index) {
        Some(Some(name)) => Some(format!("{host} ({name})")),
        _ => Some(host.clone()),
    };
    let others =
        if finding.more_clients > 0 { format!(" and at least {} more", finding.more_clients) } else { String::new() };
    let clients = (!finding.clients.is_empty())
        .then(|| format!("from {}{others}", list(finding.clients.iter().enumerate().map(client))));
    let more =
        if finding.related.len() > 3 { format!(" and {} more", finding.related.len() - 3) } else { String::new() };
    let related = finding.related.iter().take(3).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let related = if related.is_empty() { String::new() } else { format!(" The same holds for {related}{more}.") };
    list([Some(when(finding)), clients]) + "." + &related
}

fn when(finding: &Finding) -> String {
    let stretch = |start: Instant, end: Instant| format!("{} to {}", units::clock(start.0), units::clock(end.0));
    if finding.episodes.len() < 2 {
        return stretch(finding.start, finding.end);
    }
    let episodes = finding.episodes.iter().map(|episode| stretch(episode.start, episode.end));
    format!("{} times: {}", finding.episodes.len(), units::some_of(episodes, 3))
}

pub fn trust(report: &Report) -> String {
    let quality = &report.quality;
    let commands = report.totals.commands;
    let part = |part| percent(units::share(part, commands));
    let pairing = match (quality.exchanges.exact, quality.exchanges.inferred, quality.exchanges.unpaired) {
        (0, 0, 0) => None,
        (_, 0, 0) => Some("100% paired, all exact".into()),
        (exact, inferred, unpaired) => Some(format!(
            "{} paired ({} exact, {} inferred, {} unpaired)",
            part(exact + inferred),
            part(exact),
            part(inferred),
            part(unpaired)
        )),
    };
    let missing = match quality.counters.missing_bytes {
        0 => "no bytes missing".into(),
        missing => format!("{} missing", bytes(missing)),
    };
    let dropped =
        quality.dropped_packets.map_or("drops unknown".into(), |dropped| format!("{} dropped", count(dropped)));
    let unit = if quality.is_probed { "probe record" } else { "packet" };
    list([Some(counted(quality.counters.packets, unit)), Some(dropped), Some(missing), pairing])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::detect::testing::analysis_of;
    use crate::decode::testing::{Conn, Scene};

    fn report_of(scene: Scene) -> Report {
        Report::new(&mut analysis_of(scene), &Default::default(), Default::default())
    }

    /// A command fails at each of these seconds.
    fn failing_at(seconds: impl Iterator<Item = i64>) -> Report {
        let mut scene = Scene::default();
        seconds.for_each(|second| scene.call(1000 * second, Conn::from(2), "SET k v", "-OOM text\r\n"));
        report_of(scene)
    }

    #[test]
    fn a_finding_that_came_twice_gives_both_times() {
        for length in [4, 3000] {
            let twice = failing_at((0..length).chain(14_400..14_400 + length).step_by(3));
            let finding = &twice.findings[0];
            assert!(circumstances(finding).starts_with("2 times: "), "{}", circumstances(finding));
            assert_eq!([finding.episodes[0].start.0, finding.episodes[1].end.0], [finding.start.0, finding.end.0]);
        }
        assert_eq!(failing_at((0..14_400).step_by(3)).findings[0].episodes.len(), 1);
    }

    #[test]
    fn there_is_no_all_clear_while_most_commands_fail() {
        let mut scene = Scene::default();
        (0..3).for_each(|time| scene.call(time, Conn::from(2), "GET k", "-MOVED 1 10.0.0.1:7002\r\n"));
        let report = report_of(scene);
        assert_eq!(all_clear(&report).unwrap(), "Most commands got an error: 3 of 3, with MOVED.");
        assert_eq!(errors(&report).unwrap(), "3 (100%): MOVED 3 (GET)");
    }
}
