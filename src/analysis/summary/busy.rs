//! When a server was working, and why that may be unknown.

use super::merge::Merge;
use super::seconds::Seconds;
use super::series::Series;
use super::spans::Spans;
use super::usage::Counts;
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use crate::units::share;
use std::collections::BTreeMap;

/// Twice the points of a report's timeline, so that its steps are seldom finer than these.
const STEPS: i64 = 400;
const PEAK_SECONDS: usize = 32;
/// The server time of so many of its commands must be known.
pub const METERED_SHARE: f64 = 0.9;
/// The most that a busy share was off in the measurements of `docs/server-time.md`.
pub const METHOD_ERROR: f64 = 0.07;
/// About the most that a TLS handshake takes, with an RSA key. No packet shows that work.
const HANDSHAKE_NS: u64 = 3_000_000;

#[derive(Clone, Debug, Default)]
pub struct Busy {
    /// Nanoseconds of work over time, and in the busiest seconds.
    pub course: Series<u64>,
    pub seconds: Seconds<PEAK_SECONDS>,
    /// The time that may belong to another command than the one that it went to.
    pub unsure_ns: u64,
    /// The TLS connections that were opened.
    pub handshakes: u64,
    /// The commands whose server time is unknown, by the reason's word.
    pub doubts: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct BusyShare {
    pub mean: f64,
    /// Unknown unless a whole second was watched.
    pub peak: Option<f64>,
    pub error: f64,
}

impl Busy {
    /// The reason for a summary that holds none.
    pub const OLDER: &str = "older-summary";
    pub const HANDSHAKES: &str = "tls-handshakes";

    pub fn new() -> Self {
        Busy { course: Series::new(MILLISECOND, STEPS), ..Busy::default() }
    }

    /// Adds a time of unbroken work.
    pub fn add(&mut self, span: Span) {
        // Both ends first, so that the steps are as wide as they will be.
        self.course.at(span.start);
        self.course.at(span.end - 1);
        parts(span, self.course.width()).for_each(|(time, part)| *self.course.at(time) += part);
        parts(span, SECOND).take(2 * PEAK_SECONDS).for_each(|(time, part)| self.seconds.add(time, part));
    }

    pub(super) fn share(&self, counts: &Counts, watched: &Spans) -> Result<BusyShare, &str> {
        let metered = share(counts.metered, counts.count);
        if metered < METERED_SHARE || watched.length() == 0 {
            let unexplained = counts.count.saturating_sub(counts.metered + self.doubts.values().sum::<u64>());
            let reasons = self.doubts.iter().map(|(reason, &count)| (count, reason.as_str()));
            let (count, reason) = reasons.chain([(unexplained, Busy::OLDER)]).max().unwrap_or_default();
            return Err(if count == 0 { crate::decode::session::Doubt::Unpaired.name() } else { reason });
        }
        let handshakes = share(self.handshakes.saturating_mul(HANDSHAKE_NS), watched.length() as u64);
        if handshakes > 2.0 * METHOD_ERROR {
            return Err(Busy::HANDSHAKES);
        }
        let mean = share(counts.server_ns, watched.length() as u64).min(1.0);
        let peak = share(self.seconds.peak().unwrap_or(0), SECOND as u64).clamp(mean, 1.0);
        let error = METHOD_ERROR + handshakes + mean * (1.0 / metered - 1.0).max(0.0);
        Ok(BusyShare { mean, peak: watched.has_whole_second().then_some(peak), error })
    }

    /// The nanoseconds of work in a span.
    pub fn within(&self, span: Span) -> f64 {
        let width = self.course.width();
        let steps = self.course.buckets();
        let rest = &steps[steps.partition_point(|(start, _)| start + width <= span.start)..];
        let part = |&(start, nanos): &(Nanos, u64)| {
            nanos as f64 * ((start + width).min(span.end) - start.max(span.start)) as f64 / width as f64
        };
        // An empty `sum` would be minus zero.
        rest.iter().take_while(|(start, _)| *start < span.end).map(part).fold(0.0, |sum, part| sum + part)
    }
}

/// Each step that a span reaches into, with how much of it the span takes.
fn parts(span: Span, width: Nanos) -> impl Iterator<Item = (Nanos, u64)> {
    let starts = (span.start - span.start.rem_euclid(width)..span.end).step_by(width as usize);
    starts.map(move |start| (start, ((start + width).min(span.end) - start.max(span.start)) as u64))
}

impl Merge for Busy {
    fn absorb(&mut self, other: &Busy) {
        self.course.absorb(&other.course);
        self.seconds.absorb(&other.seconds);
        self.unsure_ns += other.unsure_ns;
        self.handshakes += other.handshakes;
        self.doubts.absorb(&other.doubts);
    }
}
