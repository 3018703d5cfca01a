//! Rate and latency over time.

use super::figures::Spread;
use crate::analysis::summary::{Moment, Summary};
use crate::time::{Instant, seconds};
use serde::Serialize;

const MOST_POINTS: i64 = 200;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub step_s: f64,
    /// Every step from the start to the end, with or without commands.
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub time: Instant,
    /// How much of the step was captured.
    pub watched_s: f64,
    pub commands: u64,
    pub bytes: u64,
    pub errors: u64,
    pub latency_us: Option<Spread>,
    #[serde(skip)]
    pub moment: Moment,
}

impl Timeline {
    pub(super) fn new(summary: &Summary) -> Self {
        let Some((start, end)) = summary.span().filter(|_| !summary.timeline.buckets().is_empty()) else {
            return Timeline { step_s: 0.0, points: Vec::new() };
        };
        let mut series = summary.timeline.clone();
        for time in [start, end] {
            series.at(time);
        }
        series.cover(end, MOST_POINTS);
        let step = series.width();
        let first = series.buckets()[0].0;
        let point = |time| {
            let watched =
                summary.spans.iter().map(|&(start, end)| (end.min(time + step) - start.max(time)).max(0)).sum();
            let moment = series.at(time).clone();
            let Moment { commands, bytes, errors, ref latency } = moment;
            Point {
                time: Instant(time),
                watched_s: seconds(watched),
                commands,
                bytes,
                errors,
                latency_us: Spread::of(latency),
                moment,
            }
        };
        Timeline { step_s: seconds(step), points: (first..=end).step_by(step as usize).map(point).collect() }
    }
}

pub(super) fn peak_rate(summary: &Summary) -> Option<f64> {
    let width = summary.seconds.width();
    let buckets = summary.seconds.buckets();
    let has_whole_bucket =
        summary.spans.iter().any(|(start, end)| width > 0 && end / width > (start + width - 1) / width);
    let busiest = buckets.iter().map(|bucket| bucket.1).max().filter(|_| has_whole_bucket)?;
    let mean = buckets.iter().map(|bucket| bucket.1).sum::<u64>() as f64 / summary.duration();
    Some(mean.max(busiest as f64 / seconds(width)))
}
