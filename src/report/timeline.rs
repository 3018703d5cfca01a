//! Rate and latency over time.

use super::figures::Spread;
use crate::analysis::summary::{Moment, Summary};
use crate::time::{Instant, SECOND, Span, seconds};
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
            let watched = summary.spans.within(Span { start: time, end: time + step });
            let moment = series.at(time).clone();
            let Moment { commands, bytes, errors, ref latency } = moment;
            Point {
                time: Instant(time),
                watched_s: watched.seconds(),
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
    let has_whole_second = summary.spans.iter().any(|span| span.end / SECOND > (span.start + SECOND - 1) / SECOND);
    let busiest = summary.seconds.peak().filter(|_| has_whole_second)?;
    Some((summary.totals().counts.count as f64 / summary.duration()).max(busiest as f64))
}
