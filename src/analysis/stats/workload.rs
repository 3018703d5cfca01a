//! One server's work over time.

use crate::analysis::summary::Busy;
use crate::decode::session::{Doubt, Work};
use crate::time::{MILLISECOND, Nanos, Span};

pub struct Workload {
    busy: Busy,
    /// The start of the latest millisecond, and its work that is not in `busy` yet.
    latest: (Nanos, u64),
    /// By [`Doubt`].
    doubts: [u64; Doubt::ALL.len()],
}

impl Default for Workload {
    fn default() -> Self {
        Workload { busy: Busy::new(), latest: (0, 0), doubts: Default::default() }
    }
}

impl Workload {
    #[inline(always)]
    pub fn add(&mut self, work: Result<Work, Doubt>) {
        self.busy.unsure_ns += work.map_or(0, Work::unsure_nanos);
        match work.map(Work::span) {
            Ok(span) if span.start >= self.latest.0 && span.end <= self.latest.0 + MILLISECOND => {
                self.latest.1 += (span.end - span.start) as u64;
            }
            Ok(span) => self.move_on(span),
            Err(doubt) => self.doubts[doubt as usize] += 1,
        }
    }

    pub fn add_handshakes(&mut self, count: u64) {
        self.busy.handshakes += count;
    }

    #[inline(never)]
    fn move_on(&mut self, span: Span) {
        let start = (span.end - 1) - (span.end - 1).rem_euclid(MILLISECOND);
        let rest = span.end - span.start.max(start);
        add_millisecond(&mut self.busy, std::mem::replace(&mut self.latest, (start, rest as u64)));
        if span.start < start {
            self.busy.add(Span { start: span.start, end: start });
        }
    }

    pub fn busy(&self) -> Busy {
        let doubts = Doubt::ALL.into_iter().zip(self.doubts).filter(|&(_, count)| count > 0);
        let doubts = doubts.map(|(doubt, count)| (doubt.name().into(), count)).collect();
        let mut busy = Busy { doubts, ..self.busy.clone() };
        add_millisecond(&mut busy, self.latest);
        busy
    }
}

fn add_millisecond(busy: &mut Busy, (start, nanos): (Nanos, u64)) {
    if nanos > 0 {
        *busy.course.at(start) += nanos;
        busy.seconds.add(start, nanos);
    }
}
