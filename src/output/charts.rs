//! Histograms and timelines in block characters.

use super::sheet::{Sheet, SheetOf};
use crate::analysis::summary::{Coarse, Merge};
use crate::report::{Report, Spread};
use crate::units::{self, count, micros, percent};

const MOST_BARS: usize = 10;
/// The label of a busy share, which is drawn against all of the time.
pub const BUSY: &str = "~busy";

/// A bar of up to `width` cells. Anything above zero shows.
pub fn bar(share: f64, width: usize) -> String {
    let eighths = (share.min(1.0) * 8.0 * width as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// A blank is an unknown or a zero.
pub fn sparkline(values: &[Option<f64>]) -> String {
    sparkline_up_to(values.iter().flatten().copied().fold(0.0, f64::max), values)
}

pub fn sparkline_up_to(highest: f64, values: &[Option<f64>]) -> String {
    let block =
        |value: f64| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((value / highest).min(1.0) * 8.0).ceil() as usize];
    values.iter().map(|value| value.filter(|&value| value > 0.0).map_or(' ', block)).collect()
}

/// The bins between two bounds, joined until they are few.
pub fn bars(latency: &Spread, (low, high): (u64, u64)) -> Vec<(String, u64)> {
    let bins: Vec<_> = latency.bins(low, high).collect();
    let joined = bins.chunks(bins.len().div_ceil(MOST_BARS));
    joined.map(|bins| (format!("< {}", micros(bins[bins.len() - 1].0)), bins.iter().map(|bin| bin.1).sum())).collect()
}

pub fn histogram(latency: &Spread, width: usize) -> Option<Sheet> {
    let bars = bars(latency, latency.range());
    let tallest = bars.iter().map(|bar| bar.1).max()?;
    SheetOf::new(&bars)
        .word("LATENCY", |row| row.0.clone())
        .number("share", |row| percent(units::share(row.1, latency.count)))
        .number("count", |row| count(row.1))
        .word("", |row| bar(units::share(row.1, tallest), width / 2))
        .done()
}

pub fn timeline(report: &Report, width: usize) -> Option<Sheet> {
    let points = &report.timeline.points;
    let joined = points.len().div_ceil(width.saturating_sub(28).max(10)).max(1);
    let step = report.timeline.step_s * joined as f64;
    let mut rates = Vec::new();
    let mut tails = Vec::new();
    let mut busy = Vec::new();
    for points in points.chunks(joined) {
        let watched = points.iter().map(|point| point.watched_s).sum::<f64>();
        let mut latency = Coarse::default();
        points.iter().for_each(|point| latency.absorb(&point.moment.latency));
        // The rate of a sliver at either end is noise.
        rates.push(
            (watched >= step / 2.0).then(|| points.iter().map(|point| point.commands).sum::<u64>() as f64 / watched),
        );
        tails.push(latency.quantiles([0.99]).map(|[p99]| p99 as f64));
        let shares: Vec<_> = points.iter().filter_map(|point| point.busy_share).collect();
        busy.push((!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64));
    }
    let highest = |values: &[Option<f64>]| values.iter().flatten().copied().reduce(f64::max);
    let rows = [
        ("rate", &rates, highest(&rates).map(units::rate)),
        ("p99", &tails, highest(&tails).map(|p99| micros(p99 as u64))),
        (BUSY, &busy, highest(&busy).map(percent)),
    ];
    let axis = format!("from {}, {} a column", units::clock(points.first()?.time.0), units::seconds(step));
    SheetOf::new(rows.iter().filter(|row| row.2.is_some() && points.len() > 2))
        .word("TIMELINE", |row| row.0.to_owned())
        .number("highest", |row| row.2.clone())
        .word(&axis, |row| if row.0 == BUSY { sparkline_up_to(1.0, row.1) } else { sparkline(row.1) })
        .done()
}

pub fn all(report: &Report, width: usize) -> impl Iterator<Item = Sheet> {
    let histogram = report.totals.figures.latency_us.as_ref().and_then(|latency| histogram(latency, width));
    histogram.into_iter().chain(timeline(report, width))
}
