//! Commands, bytes and latency over time.

use super::tally::{Buckets, Mark};
use crate::analysis::summary::{Merge, Moment, Seconds, Series, Summary};
use crate::time::{MILLISECOND, Nanos, SECOND};

const BUCKETS: i64 = 1000;

pub struct Timeline {
    moments: Series<OpenMoment>,
    seconds: Seconds,
    /// The start of the latest second, and its commands that are not in `seconds` yet.
    second: (Nanos, u64),
}

#[derive(Default)]
struct OpenMoment {
    commands: u64,
    bytes: u64,
    errors: u64,
    latency: Buckets<1>,
}

impl Merge for OpenMoment {
    fn absorb(&mut self, other: &OpenMoment) {
        self.commands += other.commands;
        self.bytes += other.bytes;
        self.errors += other.errors;
        self.latency.absorb(&other.latency);
    }
}

impl Default for Timeline {
    fn default() -> Self {
        Timeline { moments: Series::new(MILLISECOND, BUCKETS), seconds: Seconds::default(), second: (0, 0) }
    }
}

impl Timeline {
    #[inline(always)]
    pub fn add(&mut self, time: Nanos, mark: &Mark) {
        if !(self.second.0..self.second.0 + SECOND).contains(&time) {
            self.begin_second(time);
        }
        self.second.1 += 1;
        let moment = self.moments.at(time);
        moment.commands += 1;
        moment.bytes += mark.bytes();
        moment.errors += u64::from(mark.class.is_error());
        moment.latency.add(mark.latency);
    }

    pub fn add_bytes(&mut self, time: Nanos, bytes: u64) {
        self.moments.at(time).bytes += bytes;
    }

    #[cold]
    fn begin_second(&mut self, time: Nanos) {
        if let (start, commands @ 1..) = std::mem::replace(&mut self.second, (time - time.rem_euclid(SECOND), 0)) {
            self.seconds.add(start, commands);
        }
    }

    pub fn fill_in(&self, summary: &mut Summary) {
        summary.timeline = self.moments.map(|it| Moment {
            commands: it.commands,
            bytes: it.bytes,
            errors: it.errors,
            latency: it.latency.distribution(),
        });
        summary.seconds = self.seconds.clone();
        if let (start, commands @ 1..) = self.second {
            summary.seconds.add(start, commands);
        }
    }
}
