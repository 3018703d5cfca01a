//! Tells of a request that goes on waiting, because a server that never answers again ends no exchange.

use super::state::Pairing;
use crate::decode::session::event::{Event, Output};
use crate::time::{MILLISECOND, Nanos, SECOND};

const PERIOD: Nanos = SECOND / 2;
const MOST_SENDS: usize = 64;

impl Pairing {
    /// Whether the oldest request must get a reply soon, and has had no part of one.
    #[inline]
    pub(super) fn is_owed_a_reply(&self) -> bool {
        self.pending.front().is_some_and(|front| !front.request.blocking)
            && !self.modes.may_be_silent
            && self.phase.search().is_none_or(|search| search.replies.is_empty())
    }

    pub fn note_overdue(&mut self, now: Nanos, out: &mut Output) {
        let Some(oldest) = self.pending.front().filter(|_| self.is_owed_a_reply() && self.pending.confirmed() > 0)
        else {
            return;
        };
        if now - oldest.request.time.max(self.told_overdue) < PERIOD {
            return;
        }
        self.told_overdue = now;
        let times: Vec<_> = self.pending.iter().take(MOST_SENDS).map(|it| it.request.time).collect();
        let sends = times.chunk_by(|a, b| b - a < MILLISECOND).count() as u32;
        out.heap_bytes += size_of::<Event>() + oldest.request.names.heap_bytes();
        let oldest = Box::new(self.modes.exchange(oldest.request.clone(), None));
        out.events.push(Event::Overdue { oldest, sends, time: now });
    }
}
