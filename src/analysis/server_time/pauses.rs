//! The times that a server's host stood still.

use crate::time::{Nanos, SECOND};

/// It is held up all the time if so many pauses take this share of a second.
const MANY: u32 = 8;
const MUCH: f64 = 0.15;

/// Of the latest second that had any.
#[derive(Default)]
pub struct Pauses {
    start: Nanos,
    count: u32,
    nanos: f64,
    /// The latest that no command can have caused: its end and its length.
    sure: (Nanos, f64),
    interrupted_until: Nanos,
}

impl Pauses {
    #[cold]
    pub fn add(&mut self, end: Nanos, nanos: f64, is_sure: bool) {
        if end - self.start > SECOND {
            *self = Pauses { start: end, count: 0, nanos: 0.0, ..*self };
        }
        self.count += 1;
        // One long pause is a stall, and says nothing of the time around it.
        self.nanos += nanos.min(MUCH * SECOND as f64 / 4.0);
        if is_sure {
            self.sure = (end, nanos.max(self.lately(end) * 0.9));
        }
        if self.count >= MANY && self.nanos >= MUCH * SECOND as f64 {
            self.interrupted_until = end + SECOND;
        }
    }

    /// Takes one back, because a command that became known late was its cause.
    pub fn explain(&mut self, nanos: f64) {
        self.count = self.count.saturating_sub(1);
        self.nanos = (self.nanos - nanos).max(0.0);
        self.sure = (0, 0.0);
    }

    /// About the longest sure pause of the last second.
    #[inline]
    pub fn lately(&self, now: Nanos) -> f64 {
        if now - self.sure.0 < SECOND { self.sure.1 } else { 0.0 }
    }

    /// Then a busy share would promise room that is not there.
    #[inline]
    pub fn keep_coming(&self, now: Nanos) -> bool {
        now < self.interrupted_until
    }
}
