//! Which tables a report shows, and how much of each.

use super::key_groups::{KeyGroup, come_together};
use super::sheet::{Sheet, more};
use super::tables::{self, BRIEF};
use crate::analysis::summary::Ranking;
use crate::report::{Report, Spender};

/// Rows of the first table in a brief report without findings.
const BRIEF_KEYS: usize = 8;
/// Of server time.
const STANDS_OUT: f64 = 0.1;
/// A ranking by bytes says nothing if its first key has less of them.
const FLAT: f64 = 0.01;

pub fn all(report: &Report, brief: bool) -> Vec<Sheet> {
    let most = if brief { BRIEF } else { usize::MAX };
    let is_single_key = brief && report.key_table.distinct_keys == 1 && report.sizes.is_some();
    let cut = |table: &str, shown: usize, sheet: Option<Sheet>| {
        sheet.map(|sheet| Sheet { footer: footer(report, table, shown.min(most)), ..sheet })
    };
    // In brief, a pattern of one key would repeat that key's row.
    let patterns: Vec<_> = report.patterns.iter().filter(|row| !brief || row.distinct_keys > 1).collect();
    let single_keys = report.patterns.len() - patterns.len();
    let patterns = tables::patterns(patterns.iter().copied().take(most))
        .map(|sheet| Sheet { footer: footer(report, "patterns", sheet.rows() + single_keys), ..sheet });
    let has_channel_patterns = report.channel_patterns.iter().any(|row| row.channel.contains('*'));
    let servers = if brief && report.servers.len() < 2 { &[] } else { &report.servers[..] };
    let servers = tables::servers(servers.iter().take(most.max(2 * BRIEF)))
        .map(|sheet| Sheet { footer: footer(report, "servers", sheet.rows()), ..sheet });
    let of_each_host = if brief && !report.applications.is_empty() { 0 } else { most };
    let others = [
        tables::server_time(report, spenders(report, brief)).filter(|_| !is_single_key),
        patterns,
        cut("commands", report.commands.len(), tables::commands(report.commands.iter().take(most))),
        cut("scripts", report.scripts.len(), tables::scripts(report.scripts.iter().take(most), brief)),
        cut(
            "channel_patterns",
            report.channel_patterns.len(),
            tables::channels("CHANNEL PATTERNS", &report.channel_patterns, most),
        )
        .filter(|_| has_channel_patterns),
        cut("channels", report.channels.len(), tables::channels("CHANNELS", &report.channels, most))
            .filter(|_| !(brief && has_channel_patterns && is_even(report))),
        cut("applications", report.applications.len(), tables::applications(report.applications.iter().take(most))),
        cut("clients", report.clients.len(), tables::clients(report.clients.iter().take(most), of_each_host)),
        servers,
        report.cluster.as_ref().and_then(|view| tables::cluster(view, brief)),
        report.cluster.as_ref().and_then(tables::would_fail),
        cut("slots", report.slots.len(), tables::slots(&report.slots)).filter(|_| !brief),
        cut("tags", report.tags.len(), tables::tags(report, most)),
        cut("errors", report.errors.len(), tables::errors(report, most)),
        tables::sizes(report),
        tables::slowest(report, if brief { 3 } else { most }),
    ];
    keys(report, brief, is_single_key).into_iter().chain(others.into_iter().flatten()).collect()
}

/// No channel has a tenth of what is published.
fn is_even(report: &Report) -> bool {
    let all: u64 = report.channel_patterns.iter().map(|row| row.publishes).sum();
    report.channels.iter().all(|row| 10 * row.publishes <= all)
}

fn footer(report: &Report, table: &str, shown: usize) -> Option<String> {
    let (rows, has_more) = report.row_counts[table];
    more(rows.saturating_sub(shown), has_more)
}

/// The chosen ranking, and the others. In brief, one that would only repeat rows is left out.
fn keys(report: &Report, brief: bool, is_single_key: bool) -> Vec<Sheet> {
    let is_known = |&ranking: &Ranking| match ranking {
        _ if ranking == report.sort || is_single_key => false,
        // Waiting ranks the victims, so it gives way to server time.
        Ranking::Time => report.totals.figures.latency_us.is_some() && !(brief && report.server_time.is_some()),
        Ranking::Cost => report.server_time.is_some() && !brief,
        _ => true,
    };
    let mut listed = Vec::new();
    let mut sheets = Vec::new();
    for ranking in [report.sort].into_iter().chain(Ranking::ALL.into_iter().filter(is_known)) {
        let (groups, footer) = ranked_keys(report, ranking, brief);
        if !brief || ranking == report.sort || says_more(&groups, ranking, &listed) {
            sheets.extend(tables::keys(&groups, ranking, report).map(|sheet| Sheet { footer, ..sheet }));
            listed.extend(groups.iter().flat_map(|group| &group.0).map(|row| row.key.as_str()));
        }
    }
    sheets
}

/// The rows of one ranking, and its footer.
fn ranked_keys(report: &Report, ranking: Ranking, brief: bool) -> (Vec<KeyGroup<'_>>, Option<String>) {
    let is_outcome = Ranking::OF_OUTCOMES.contains(&ranking);
    let mut rows = report.keys_by(ranking);
    rows.retain(|row| !is_outcome || row.figures.counts.rank(ranking)[0] > 0);
    let may_have_more = rows.len() == report.keys.len();
    let mut groups = KeyGroup::all(rows, report, brief);
    KeyGroup::rank(&mut groups, ranking);
    let all = groups.len();
    if brief {
        groups.truncate(if ranking == report.sort && report.findings.is_empty() { BRIEF_KEYS } else { BRIEF });
    }
    let footer = match is_outcome {
        true => more(all - groups.len(), may_have_more),
        false => footer(report, "keys", groups.iter().map(|group| group.0.len()).sum()),
    };
    (groups, footer)
}

/// The first rows are the point of a ranking.
fn says_more(groups: &[KeyGroup], ranking: Ranking, listed: &[&str]) -> bool {
    let is_flat = ranking == Ranking::Bytes
        && groups.first().is_some_and(|group| group.share(|it| Some(it.bytes_share)) < Some(FLAT));
    !is_flat && groups.iter().take(3).any(|group| !listed.contains(&group.first().key.as_str()))
}

/// In brief, the first command and what else stands out and says something new.
fn spenders(report: &Report, brief: bool) -> Vec<&Spender> {
    let all = report.server_time.iter().flat_map(|view| &view.costliest);
    let key = |name: &str| report.keys.iter().chain(&report.more_keys).find(|row| row.key == name);
    let keys: Vec<_> = all.clone().filter(|row| row.kind == "key").filter_map(|row| key(&row.name)).collect();
    let is_new = |row: &Spender| match (row.kind, key(&row.name)) {
        ("pattern", Some(_)) => false,
        ("key", Some(key)) => !keys.iter().take_while(|it| it.key != key.key).any(|it| come_together(it, key, report)),
        ("client", _) => report.clients.len() > 1,
        _ => true,
    };
    let is_shown = |&(index, row): &(usize, &Spender)| {
        !brief || index == 0 || row.server_time.share >= Some(STANDS_OUT) && is_new(row)
    };
    all.enumerate().filter(is_shown).map(|(_, row)| row).collect()
}
