//! Commands, bytes and latency over time.

use super::tally::{Buckets, Mark};
use crate::analysis::summary::{Merge, Moment, Series, Summary};
use crate::time::{MILLISECOND, Nanos, SECOND};

const BUCKETS: i64 = 1000;
/// A day of single seconds.
const SECONDS: i64 = 86_400;

pub struct Timeline {
    moments: Series<OpenMoment>,
    seconds: Series<u64>,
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
        Timeline { moments: Series::new(MILLISECOND, BUCKETS), seconds: Series::new(SECOND, SECONDS) }
    }
}

impl Timeline {
    #[inline(always)]
    pub fn add(&mut self, time: Nanos, mark: &Mark) {
        *self.seconds.at(time) += 1;
        let moment = self.moments.at(time);
        moment.commands += 1;
        moment.bytes += mark.bytes();
        moment.errors += u64::from(mark.class.is_error());
        moment.latency.add(mark.latency);
    }

    pub fn fill_in(&self, summary: &mut Summary) {
        summary.timeline = self.moments.map(|it| Moment {
            commands: it.commands,
            bytes: it.bytes,
            errors: it.errors,
            latency: it.latency.distribution(),
        });
        summary.seconds = self.seconds.clone();
    }
}
