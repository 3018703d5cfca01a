//! Keys and patterns.

use super::figures::{Figures, Scale};
use super::ranking::{Options, ranked};
use crate::analysis::summary::{Counts, Distinct, KeyRole, Pattern, Ranking, Summary, Weights};
use crate::units::share;
use serde::Serialize;
use std::collections::BTreeSet;

const CLIENTS_OF_A_KEY: usize = 5;

#[derive(Debug, Serialize)]
pub struct KeyTable {
    pub distinct_keys: u64,
    pub distinct_keys_error: u64,
    /// Otherwise keys were evicted or left out of a saved summary, and rows carry an `error_bound`.
    pub exact: bool,
}

#[derive(Debug, Serialize)]
pub struct KeyRow {
    pub key: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub error_bound: Option<ErrorBound>,
    pub pattern: String,
    /// None after redaction.
    pub slot: Option<u16>,
    pub databases: Vec<u32>,
    pub servers: Vec<String>,
    pub clients: Vec<Sender>,
    /// Both are none in older summaries. The most used command comes first.
    pub role: Option<KeyRole>,
    pub commands: Option<Vec<KeyCommand>>,
}

#[derive(Debug, Serialize)]
pub struct KeyCommand {
    pub name: String,
    pub count: u64,
    /// Those that were refused, found it empty, left it unchanged or were aborted.
    pub in_vain: u64,
}

/// The most by which the truth can exceed a row's figures.
#[derive(Debug, Serialize)]
pub struct ErrorBound {
    pub count: u64,
    pub bytes: u64,
    pub time_us: u64,
    pub server_time_us: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sender {
    pub host: String,
    pub count: u64,
    /// What it can lack beyond the key's own bound, because summaries keep only the busiest hosts of a key.
    pub count_error: u64,
}

#[derive(Debug, Serialize)]
pub struct PatternRow {
    pub pattern: String,
    #[serde(flatten)]
    pub figures: Figures,
    pub distinct_keys: u64,
    pub distinct_keys_error: u64,
    pub top_key: Option<String>,
    pub top_key_share: Option<f64>,
    /// Of the strings that were written whole; none if there were none.
    pub no_ttl_share: Option<f64>,
}

impl KeyTable {
    pub(super) fn new(summary: &Summary) -> Self {
        let mut all = Distinct::default();
        summary.patterns.values().for_each(|pattern| all.add_all(&pattern.keys));
        KeyTable { distinct_keys: all.count(), distinct_keys_error: error(&all), exact: !summary.keys.are_bounded }
    }
}

fn error(distinct: &Distinct) -> u64 {
    if distinct.is_estimate { (distinct.count() as f64 * Distinct::ERROR).ceil() as u64 } else { 0 }
}

/// The top keys of the chosen ranking, and the other rankings' top keys that are not among them.
pub(super) fn keys(summary: &Summary, scale: Scale, options: Options) -> (Vec<KeyRow>, Vec<KeyRow>) {
    let top = |sort| {
        let rows = summary.keys.rows.iter().map(|(name, key)| (name, key.usage.counts, name));
        ranked(rows, Options { sort, ..options })
    };
    let first: Vec<_> = top(options.sort).collect();
    let has_more = |&ranking: &Ranking| {
        first.len() < summary.keys.rows.len() && (ranking != Ranking::Cost || scale.whole[ranking as usize] > 0)
    };
    let mut others: BTreeSet<_> = Ranking::ALL.into_iter().filter(has_more).flat_map(top).collect();
    for ranking in Ranking::OF_OUTCOMES.into_iter().filter(has_more) {
        others.extend(top(ranking).take_while(|name| summary.keys.rows[*name].usage.counts.rank(ranking)[0] > 0));
    }
    others.retain({
        let first: BTreeSet<_> = first.iter().collect();
        move |name| !first.contains(name)
    });
    let row = |name: &String| key_row(name, summary, scale);
    (first.into_iter().map(row).collect(), others.into_iter().map(row).collect())
}

fn key_row(name: &str, summary: &Summary, scale: Scale) -> KeyRow {
    let key = &summary.keys.rows[name];
    let [count, bytes, time_us, server_ns]: Weights = key.missed;
    let figures = scale.figures(&key.usage);
    let server_time_us = figures.server_time.total_us.map(|_| server_ns.div_ceil(1000));
    let senders = key.clients.iter().map(|(host, count)| {
        (
            host,
            Counts { count, ..Counts::default() },
            Sender { host: host.into(), count, count_error: key.clients.missed },
        )
    });
    let commands = key.commands.iter().map(|(name, count)| {
        let in_vain = key.in_vain.iter().find(|row| row.0 == name).map_or(0, |(_, count)| count);
        (name, Counts { count, ..Counts::default() }, KeyCommand { name: name.into(), count, in_vain })
    });
    let all = Options { top: usize::MAX, sort: Ranking::Commands };
    KeyRow {
        role: key.knows_commands().then(|| KeyRole::of(key.commands.iter(), key.usage.counts.writes)),
        commands: key.knows_commands().then(|| ranked(commands, all).collect()),
        key: name.to_owned(),
        figures,
        error_bound: (count > 0).then_some(ErrorBound { count, bytes, time_us, server_time_us }),
        pattern: key.pattern.clone(),
        slot: summary.slot(key.slot).number(),
        databases: key.databases.iter().copied().collect(),
        servers: key.servers.iter().map(|(server, _)| server.into()).collect(),
        clients: ranked(senders, Options { top: CLIENTS_OF_A_KEY, sort: Ranking::Commands }).collect(),
    }
}

pub(super) fn patterns(summary: &Summary, scale: Scale, options: Options) -> Vec<PatternRow> {
    // By commands, they are in the order of their shares.
    let counts = |pattern: &Pattern| Counts { count: pattern.commands(), ..pattern.usage.counts };
    let rows = summary.patterns.iter().map(|(name, pattern)| (name, counts(pattern), (name, pattern)));
    let rows = ranked(rows, options).map(|(name, pattern)| PatternRow {
        pattern: name.clone(),
        figures: Figures { share: scale.share(pattern.commands()), ..scale.figures(&pattern.usage) },
        distinct_keys: pattern.keys.count(),
        distinct_keys_error: error(&pattern.keys),
        top_key: pattern.top.as_ref().map(|(_, key)| key.clone()),
        no_ttl_share: (pattern.stored > 0).then(|| 1.0 - share(pattern.stored_with_ttl, pattern.stored).min(1.0)),
        top_key_share: pattern.top.as_ref().map(|&(count, _)| share(count, pattern.usage.counts.count)),
    });
    rows.collect()
}
