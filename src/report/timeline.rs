//! Rate and latency over time.

use super::figures::Spread;
use crate::analysis::summary::{Moment, Summary};
use crate::time::{Instant, Nanos, Span, seconds};
use serde::Serialize;

const MOST_POINTS: i64 = 200;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub step_s: f64,
    /// Every step from the start to the end, with or without commands.
    pub points: Vec<Point>,
    #[serde(skip)]
    step: Nanos,
}

#[derive(Debug, Serialize)]
pub struct Point {
    pub time: Instant,
    /// How much of the step was captured.
    pub watched_s: f64,
    pub commands: u64,
    pub bytes: u64,
    pub errors: u64,
    /// Of the server that was busiest then.
    pub busy_share: Option<f64>,
    pub latency_us: Option<Spread>,
    #[serde(skip)]
    pub moment: Moment,
}

impl Timeline {
    pub(super) fn new(summary: &Summary) -> Self {
        let Some((start, end)) = summary.span().filter(|_| !summary.timeline.buckets().is_empty()) else {
            return Timeline { step_s: 0.0, points: Vec::new(), step: 0 };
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
                busy_share: None,
                latency_us: Spread::of(latency),
                moment,
            }
        };
        Timeline { step_s: seconds(step), points: (first..=end).step_by(step as usize).map(point).collect(), step }
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = Span> {
        self.points.iter().map(|point| Span { start: point.time.0, end: point.time.0 + self.step })
    }

    /// Takes in one server's share for each point.
    pub(super) fn add_busy_shares(&mut self, shares: &[Option<f64>]) {
        for (point, &share) in self.points.iter_mut().zip(shares) {
            point.busy_share = if share > point.busy_share { share } else { point.busy_share };
        }
    }
}
