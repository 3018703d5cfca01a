//! The rows of a diff.

use super::significance::{self, LatencyChange, Limits, Rate, Trend, VERDICT_SIGMAS};
use crate::analysis::Analysis;
use crate::analysis::summary::{Coarse, Counted, Counts, Distribution, Load, Pattern, Ranking, Summary, Top, Usage};
use crate::report::figures::Spread;
use crate::report::ranking::Options;
use crate::units::share;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Miss rates must differ by two points, and mean sizes by half, to be worth a look.
const LEAST_MISS_CHANGE: f64 = 0.02;
const LEAST_SIZE_FACTOR: f64 = 1.5;
/// Server time must differ by five points of one server, and by a quarter.
const LEAST_BUSY_CHANGE: f64 = 0.05;
const LEAST_BUSY_FACTOR: f64 = 1.25;

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    pub before: SideFigures,
    pub after: SideFigures,
    /// The measures that changed by more than noise.
    pub changes: BTreeMap<Measure, Trend>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    ErrorRate,
    MissRate,
    P50,
    P99,
    Rate,
    ServerTime,
    /// Bytes for each command.
    Size,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SideFigures {
    /// None if the row fell out of a bounded table. Its rate is then at most `rate_below`.
    pub rate: Option<f64>,
    pub rate_below: Option<f64>,
    pub share: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub miss_rate: Option<f64>,
    pub error_rate: Option<f64>,
    pub latency_us: Option<Spread>,
    /// Seconds of it in a second, so 1 is all of one server.
    pub server_time_per_second: Option<f64>,
    pub server_time_per_call_us: Option<f64>,
    #[serde(skip)]
    time_per_second: f64,
    /// Misses and errors in a second.
    #[serde(skip)]
    failing: [f64; 2],
}

/// A row on one side, if it has one, and the most that its count can be short.
type Found<'a, const DIGITS: u8> = (Option<&'a Usage<Distribution<DIGITS>>>, u64);

pub(super) struct Sides<'a> {
    summaries: [&'a Summary; 2],
    commands: [u64; 2],
    limits: &'a Limits,
    /// Whether a side's higher p99 is only one hiccup, which would show in every row.
    has_hiccup: [bool; 2],
    knows_server_time: [bool; 2],
}

impl<'a> Sides<'a> {
    pub fn new(analyses: [&'a Analysis; 2], limits: &'a Limits) -> Self {
        let [before, after] = analyses.map(Analysis::shown);
        let knows_server_time = analyses.map(|analysis| analysis.whole.knows_server_time());
        let summaries = [before, after];
        let totals = [before.totals(), after.totals()];
        let p99 = [0, 1].map(|side| totals[side].latency.quantiles([0.99]).map_or(0, |[p99]| p99));
        let has_hiccup =
            [0, 1].map(|side| p99[side] > p99[1 - side] && limits.latency.has_hiccup(summaries[side], p99[1 - side]));
        Sides { summaries, commands: totals.map(|totals| totals.counts.count), limits, has_hiccup, knows_server_time }
    }

    pub fn totals(&self) -> Row {
        let [before, after] = self.summaries.map(Summary::totals);
        let mut row = self.row("total", [(Some(&before), 0), (Some(&after), 0)], Some(VERDICT_SIGMAS));
        let answered = [&before, &after].map(|it| it.counts.count - it.counts.unpaired);
        let failures = self.harm(self.summaries.map(Summary::failures), answered, self.limits.error_rise);
        row.changes.remove(&Measure::ErrorRate);
        row.changes.extend(failures.map(|trend| (Measure::ErrorRate, trend)));
        row
    }

    /// Whether misses have become more, or fewer. A cache in the client takes hits away, and adds no miss.
    pub fn miss_trend(&self) -> Option<Trend> {
        let counts = self.summaries.map(|summary| summary.totals().counts);
        self.harm(counts.map(|it| it.misses), counts.map(|it| it.hits + it.misses), self.limits.miss_rise)
    }

    /// The trend of a part of a whole, if its number in a second goes the same way.
    fn harm(&self, parts: [u64; 2], wholes: [u64; 2], least: f64) -> Option<Trend> {
        let [old, new] = [0, 1].map(|side| parts[side] as f64 / self.summaries[side].duration());
        let trend = significance::of_shares((parts[0], wholes[0]), (parts[1], wholes[1]), least, Some(VERDICT_SIGMAS))?;
        let [low, high] = if trend == Trend::Rose { [old, new] } else { [new, old] };
        (high >= significance::LEAST_RATE_FACTOR * low).then_some(trend)
    }

    pub fn keys(&self) -> Vec<Row> {
        let find = |summary: &'a Summary, name: &String| {
            summary
                .keys
                .rows
                .get(name)
                .map_or((None, summary.keys.unlisted[0]), |key| (Some(&key.usage), key.missed[0]))
        };
        self.table(|summary| summary.keys.rows.keys().collect(), find)
    }

    pub fn patterns(&self) -> Vec<Row> {
        let rows = self.table(
            |summary| summary.patterns.keys().collect(),
            |summary, name| (summary.patterns.get(name).map(|it| &it.usage), 0),
        );
        let commands = |name: &String| self.summaries.map(|it| it.patterns.get(name).map_or(0, Pattern::commands));
        rows.into_iter().map(|row| self.with_shares(commands(&row.name), row)).collect()
    }

    pub fn commands(&self) -> Vec<Row> {
        self.table(|summary| summary.commands.keys().collect(), |summary, name| (summary.commands.get(name), 0))
    }

    pub fn clients(&self) -> Vec<Row> {
        let find = |summary: &'a Summary, name: &String| {
            (summary.clients.get(name).map(|it| &it.usage), summary.clients.missed(name))
        };
        self.table(|summary| names(&summary.clients), find)
    }

    pub fn nodes(&self) -> Vec<Row> {
        self.table(
            |summary| summary.servers.keys().collect(),
            |summary, name| (summary.servers.get(name).map(|it| &it.usage), 0),
        )
    }

    pub fn slots(&self) -> Vec<Row> {
        let [before, after] = self.summaries.map(Summary::slot_totals);
        let usage = |&(Load { count, bytes, time_us, server_ns, .. }, _): &(Load, _)| {
            let metered = if server_ns > 0 { count } else { 0 };
            // A slot has no outcomes of its own.
            let counts = Counts { count, unpaired: count, request_bytes: bytes, time_us, ..Counts::default() };
            Usage::<Coarse> { counts: Counts { metered, server_ns, ..counts }, ..Usage::default() }
        };
        let row = |slot: &u16| {
            let row = self.row(
                &self.summaries[0].slot(*slot).to_string(),
                [(before.get(slot).map(usage).as_ref(), 0), (after.get(slot).map(usage).as_ref(), 0)],
                None,
            );
            self.with_shares([&before, &after].map(|slots| slots.get(slot).map_or(0, |(load, _)| load.commands())), row)
        };
        before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().map(row).collect()
    }

    /// For a row that counts a command once for each of its keys.
    fn with_shares(&self, commands: [u64; 2], mut row: Row) -> Row {
        for (side, figures) in [&mut row.before, &mut row.after].into_iter().enumerate() {
            figures.share = figures.share.map(|_| share(commands[side], self.commands[side]).min(1.0));
        }
        row
    }

    fn table<const DIGITS: u8>(
        &self,
        names: fn(&'a Summary) -> Vec<&'a String>,
        find: impl Fn(&'a Summary, &String) -> Found<'a, DIGITS>,
    ) -> Vec<Row> {
        let names: BTreeSet<_> = self.summaries.into_iter().flat_map(names).collect();
        names.into_iter().map(|name| self.row(name, self.summaries.map(|summary| find(summary, name)), None)).collect()
    }

    fn row<const DIGITS: u8>(&self, name: &str, found: [Found<DIGITS>; 2], sigmas: Option<f64>) -> Row {
        let seconds = self.summaries.map(Summary::duration);
        let [old, new] = found.map(|(usage, _)| usage.map_or_else(Counts::default, |usage| usage.counts));
        let rate = |side: usize, count: u64| Rate { least: count, most: count + found[side].1, seconds: seconds[side] };
        let lookups = |it: Counts| it.hits + it.misses;
        let answered = |it: Counts| it.count - it.unpaired;
        let latency = |quantile| {
            LatencyChange::of(self.limits.latency, quantile, &found[0].0?.latency, &found[1].0?.latency, sigmas)
        };
        // Sizes vary far more than counts do, so it takes many uses and a large step.
        let size = |it: Counts| share(it.bytes(), it.count);
        let is_sized = [old, new].iter().all(|&it| answered(it) >= 100 && 10 * it.unpaired <= it.count);
        let size_trend = [(size(new), size(old), Trend::Rose), (size(old), size(new), Trend::Fell)]
            .into_iter()
            .find(|&(high, low, _)| is_sized && high >= LEAST_SIZE_FACTOR * low);
        let [before, after] = [0, 1].map(|side| {
            SideFigures::new(found[side], self.commands[side], seconds[side], self.knows_server_time[side])
        });
        let changes = [
            (Measure::ServerTime, busy_trend(before.server_time_per_second, after.server_time_per_second)),
            (Measure::Rate, significance::of_rates(rate(0, old.count), rate(1, new.count))),
            (Measure::Size, size_trend.map(|(.., trend)| trend)),
            (
                Measure::MissRate,
                significance::of_shares(
                    (old.misses, lookups(old)),
                    (new.misses, lookups(new)),
                    LEAST_MISS_CHANGE,
                    sigmas,
                ),
            ),
            (
                Measure::ErrorRate,
                significance::of_shares(
                    (old.errors, answered(old)),
                    (new.errors, answered(new)),
                    self.limits.error_rise,
                    sigmas,
                ),
            ),
            (Measure::P50, latency(0.5)),
            (Measure::P99, latency(0.99).filter(|&trend| !self.has_hiccup[usize::from(trend == Trend::Rose)])),
        ];
        Row {
            name: name.to_owned(),
            before,
            after,
            changes: changes.into_iter().filter_map(|(what, trend)| Some((what, trend?))).collect(),
        }
    }
}

fn busy_trend(before: Option<f64>, after: Option<f64>) -> Option<Trend> {
    let [low, high] = [before?.min(after?), before?.max(after?)];
    (high - low >= LEAST_BUSY_CHANGE && high >= LEAST_BUSY_FACTOR * low).then_some(if after > before {
        Trend::Rose
    } else {
        Trend::Fell
    })
}

fn names<Row: Counted + Default>(table: &Top<String, Row>) -> Vec<&String> {
    table.ranked().into_iter().map(|(name, ..)| name).collect()
}

impl SideFigures {
    fn new<const DIGITS: u8>(
        (usage, missed): Found<DIGITS>,
        whole: u64,
        seconds: f64,
        knows_server_time: bool,
    ) -> SideFigures {
        let per_second = |count: u64| (seconds > 0.0).then(|| count as f64 / seconds);
        let counts = match usage {
            None if missed > 0 => return SideFigures { rate_below: per_second(missed), ..SideFigures::default() },
            _ => usage.map_or_else(Counts::default, |usage| usage.counts),
        };
        let part = |part, whole| (whole > 0).then(|| share(part, whole));
        // What was not used took no time.
        let server_ns = counts.known_server_ns().or((counts.count == 0).then_some(0)).filter(|_| knows_server_time);
        SideFigures {
            server_time_per_second: server_ns.and_then(per_second).map(|nanos| nanos / 1e9),
            server_time_per_call_us: server_ns.and_then(|nanos| part(nanos, counts.metered)).map(|it| it.round() / 1e3),
            rate: per_second(counts.count),
            rate_below: per_second(counts.count + missed).filter(|_| missed > 0),
            share: part(counts.count.min(whole), whole),
            bytes_per_second: per_second(counts.bytes()),
            miss_rate: part(counts.misses, counts.hits + counts.misses),
            error_rate: part(counts.errors, counts.count - counts.unpaired),
            latency_us: usage.and_then(|usage| Spread::of(&usage.latency)),
            failing: [counts.misses, counts.errors].map(|count| per_second(count).unwrap_or(0.0)),
            time_per_second: per_second(counts.time_us).unwrap_or(0.0),
        }
    }
}

impl Row {
    /// After less before, in commands a second, taking an unknown rate at its bound.
    pub fn rate_change(&self) -> f64 {
        let rate = |side: &SideFigures| side.rate.or(side.rate_below).unwrap_or(0.0);
        rate(&self.after) - rate(&self.before)
    }
}

/// Rows that really changed come first, and among them the largest change.
pub(super) fn largest_changes(mut rows: Vec<Row>, options: Options) -> Vec<Row> {
    let change = |row: &Row, index: usize| (row.after.failing[index] - row.before.failing[index]).abs();
    let size = |row: &Row| match options.sort {
        Ranking::Misses => change(row, 0),
        Ranking::Errors => change(row, 1),
        Ranking::Commands => row.rate_change().abs(),
        Ranking::Bytes => {
            (row.after.bytes_per_second.unwrap_or(0.0) - row.before.bytes_per_second.unwrap_or(0.0)).abs()
        }
        Ranking::Time => (row.after.time_per_second - row.before.time_per_second).abs(),
        Ranking::Cost => {
            (row.after.server_time_per_second.unwrap_or(0.0) - row.before.server_time_per_second.unwrap_or(0.0)).abs()
        }
    };
    rows.sort_by(|a, b| a.changes.is_empty().cmp(&b.changes.is_empty()).then(size(b).total_cmp(&size(a))));
    rows.truncate(options.top);
    rows
}
