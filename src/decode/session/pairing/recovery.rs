//! Starts, feeds and ends the search for a lost pairing, and gives up the requests that it cannot place.

use super::queue::{Arrival, Pending};
use super::search::{self, Occasion, Search};
use super::state::{Pairing, QUIET};
use crate::decode::resp::Reply;
use crate::decode::session::event::{Grade, Output};
use crate::time::{Nanos, SECOND};

const LONGEST_RUN: usize = 8192;
/// How long a search may hold requests back from the report.
const PATIENCE: Nanos = SECOND;
/// The same, while no reply has come at all: the server may be stalled.
const LONG_PATIENCE: Nanos = 10 * SECOND;

impl Pairing {
    pub fn replies_lost(&mut self, out: &mut Output) {
        self.conclude(Occasion::Last, out);
        self.restart(false, out);
    }

    /// The replies of the current run were no replies after all.
    pub fn replies_misframed(&mut self, out: &mut Output) {
        self.restart(false, out);
    }

    /// Emits all that is pending as unpaired.
    pub fn give_up(&mut self, out: &mut Output) {
        self.restart(false, out);
        self.flush(self.pending.len(), out);
        self.pending.shrink_to(1);
    }

    /// `is_idle` says that both streams are between frames.
    pub fn tick(&mut self, now: Nanos, is_idle: bool, is_one_way: bool, out: &mut Output) {
        let Some(oldest) = self.pending.front().map(|front| front.request.time) else { return };
        let last_reply = self.search.as_ref().and_then(|search| Some(search.replies.last()?.arrival.stamp.time));
        let confirmed = self.pending.len() - self.provisional;
        if is_one_way {
            self.restart(false, out);
            self.flush(if now - oldest >= PATIENCE { self.pending.len() } else { confirmed }, out);
        } else if let Some(last_reply) = last_reply {
            let is_drained = is_idle && now - last_reply >= QUIET;
            // A request that waited long for its reply has used up none of the search's time.
            let age = now
                - self
                    .search
                    .as_ref()
                    .and_then(|search| search.replies.first())
                    .map_or(oldest, |first| first.arrival.stamp.time);
            let is_overdue = age >= PATIENCE;
            if (is_drained || is_overdue)
                && !self.conclude(if is_drained { Occasion::Drained } else { Occasion::Last }, out)
                && age >= 2 * PATIENCE
            {
                self.flush_older(now - PATIENCE, out);
            }
        } else if now - oldest >= QUIET && self.is_locked() {
            self.pass_silenced(None, out);
        } else if now - oldest >= LONG_PATIENCE && !self.is_locked() {
            self.flush_older(now - LONG_PATIENCE, out);
        }
    }

    pub(super) fn search_with(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if self.search.as_ref().is_some_and(|search| search.replies.is_empty()) {
            self.pass_silenced(Some((reply, arrival)), out);
            self.restart_empty();
        }
        let Some(search) = &mut self.search else { return };
        if let Err(before_gap) = search.add(&self.pending, self.open_gap, reply, arrival) {
            let is_framed = search.is_framed;
            if !self.conclude(Occasion::Last, out) {
                self.restart(is_framed, out);
                self.flush(before_gap, out);
            }
            return self.reply(reply, arrival, out);
        }
        if search.is_ripe(&self.history) && !self.conclude(Occasion::Routine, out) {
            let Some(search) = &self.search else { return };
            if search.replies.len() >= LONGEST_RUN || search.is_hopeless(&self.pending) {
                self.drop_run(out);
            }
        }
    }

    pub(super) fn restart_empty(&mut self) {
        if let Some(search) = &mut self.search {
            **search = Search::new(search.is_framed);
        }
    }

    /// Ends the search if the evidence allows, and pairs its replies.
    pub(super) fn conclude(&mut self, occasion: Occasion, out: &mut Output) -> bool {
        let decide = |search: &Search| search.decide(&self.pending, &self.history, occasion);
        let Some(alignment) = self.search.as_deref().and_then(decide) else { return false };
        let Some(search) = self.search.take() else { return false };
        let (unpaired, paired) = search.replies.split_at(alignment.first.min(search.replies.len()));
        out.quality.counters.unattributed_bytes += unpaired.iter().map(|seen| seen.reply.value.bytes).sum::<u64>();
        self.flush((alignment.offset + unpaired.len() as i64) as usize, out);
        self.lock(out);
        for seen in paired {
            self.reply(&seen.reply, seen.arrival, out);
        }
        true
    }

    pub(super) fn lock(&mut self, out: &mut Output) {
        self.search = None;
        self.cross_gap(out);
    }

    /// Forgets what the requests lost before the front of the queue may have changed.
    pub(super) fn cross_gap(&mut self, out: &mut Output) {
        if self.pending.front_mut().and_then(|front| front.gap_before.take()).is_some() {
            self.modes.end_transaction(false, out);
            self.modes.db = None;
            self.modes.replies_off = false;
        }
    }

    /// Starts a new run, and gives up the requests that are too old for it.
    pub(super) fn drop_run(&mut self, out: &mut Output) {
        let Some((reach, is_framed)) = self.search.as_ref().map(|search| (search.reach(), search.is_framed)) else {
            return;
        };
        self.restart(is_framed, out);
        self.flush((reach - search::DEPTH).max(0) as usize, out);
    }

    pub(super) fn restart(&mut self, is_framed: bool, out: &mut Output) {
        let run = self.search.replace(Box::new(Search::new(is_framed)));
        out.quality.counters.unattributed_bytes +=
            run.iter().flat_map(|run| &run.replies).map(|seen| seen.reply.value.bytes).sum::<u64>();
        out.quality.counters.unattributed_bytes += self.confirmations.take().map_or(0, |so_far| so_far.bytes);
        self.modes.grade = Grade::Inferred;
        self.modes.are_known = false;
        self.modes.end_transaction(false, out);
    }

    pub(super) fn flush(&mut self, count: usize, out: &mut Output) {
        for _ in 0..count {
            self.cross_gap(out);
            let Some(Pending { request, .. }) = self.pop() else { return };
            self.modes.unpaired(request, out);
        }
    }

    pub(super) fn flush_older(&mut self, time: Nanos, out: &mut Output) {
        // The newest request may still be waiting on purpose.
        let is_blocked = self.pending.back().is_some_and(|last| last.request.blocking);
        let count = self
            .pending
            .partition_point(|it| it.request.time <= time)
            .min(self.pending.len() - usize::from(is_blocked));
        self.restart(self.search.as_ref().is_some_and(|search| search.is_framed), out);
        self.flush(count, out);
    }
}
