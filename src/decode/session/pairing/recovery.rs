//! Starts, feeds and ends the search for a lost pairing, and gives up the requests that it cannot place.

use super::phase::Phase;
use super::queue::Arrival;
use super::search::{self, Occasion, Search};
use super::state::{Listening, Pairing, QUIET};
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
        self.trim();
    }

    /// Gives back the memory that holds nothing.
    pub fn trim(&mut self) {
        self.pending.give_back_room();
    }

    /// `is_idle` says that both streams are between frames.
    pub fn tick(&mut self, now: Nanos, is_idle: bool, is_one_way: bool, out: &mut Output) {
        self.assert_invariants();
        let Some(waited) = self.pending.front().map(|oldest| now - oldest.request.time) else { return };
        match self.phase.search().map(Search::reply_times) {
            _ if is_one_way => {
                self.restart(false, out);
                self.flush(if waited >= PATIENCE { self.pending.len() } else { self.pending.confirmed() }, out);
            }
            // A request that waited long for its reply has used up none of the search's time.
            Some(Some((first, last))) => self.hurry_search(now, now - first, is_idle && now - last >= QUIET, out),
            Some(None) if waited >= LONG_PATIENCE => self.flush_older(now - LONG_PATIENCE, out),
            None if waited >= QUIET => {
                if is_idle {
                    self.end_confirmations(out);
                }
                self.pass_silenced(None, out);
            }
            _ => {}
        }
    }

    fn hurry_search(&mut self, now: Nanos, age: Nanos, is_drained: bool, out: &mut Output) {
        let occasion = if is_drained { Occasion::Drained } else { Occasion::Last };
        if (is_drained || age >= PATIENCE) && !self.conclude(occasion, out) && age >= 2 * PATIENCE {
            self.flush_older(now - PATIENCE, out);
        }
    }

    pub(super) fn search_with(&mut self, reply: &Reply, arrival: Arrival, out: &mut Output) {
        if self.phase.search().is_some_and(|search| search.replies.is_empty()) {
            self.pass_silenced(Some((reply, arrival)), out);
            // What it has learned of the queue is out of date.
            self.restart_run(out);
        }
        let Some(search) = self.phase.search_mut() else { return };
        if let Err(before_gap) = search.add(&self.pending, reply, arrival) {
            if !self.conclude(Occasion::Last, out) {
                self.restart_run(out);
                self.flush(before_gap, out);
            }
            return self.reply(reply, arrival, out);
        }
        if !search.is_ripe(&self.history) || self.conclude(Occasion::Routine, out) {
            return;
        }
        let is_stuck = |search: &&Search| search.replies.len() >= LONGEST_RUN || search.is_hopeless(&self.pending);
        if let Some(reach) = self.phase.search().filter(is_stuck).map(Search::reach) {
            self.restart_run(out);
            self.flush((reach - search::DEPTH).max(0) as usize, out);
        }
    }

    /// Ends the search if the evidence allows, and pairs its replies.
    pub(super) fn conclude(&mut self, occasion: Occasion, out: &mut Output) -> bool {
        let Some(search) = self.phase.search_mut() else { return false };
        let Some(alignment) = search.decide(&self.pending, &self.history, occasion) else { return false };
        let replies = std::mem::take(&mut search.replies);
        let (unpaired, paired) = replies.split_at(alignment.first.min(replies.len()));
        for seen in unpaired {
            self.add_unpaired(seen.reply.value.bytes, seen.arrival.stamp.time, out);
        }
        self.lock_after((alignment.offset + unpaired.len() as i64) as usize, out);
        for seen in paired {
            self.reply(&seen.reply, seen.arrival, out);
        }
        true
    }

    /// Gives up so many requests, and takes the next reply for the answer to the one after them.
    pub(super) fn lock_after(&mut self, unpaired: usize, out: &mut Output) {
        self.flush(unpaired, out);
        self.phase = Phase::Paired;
        self.cross_gap(out);
    }

    /// Starts a search, and drops the replies that were held. `is_framed` says that the next one starts at a frame.
    pub(super) fn restart(&mut self, is_framed: bool, out: &mut Output) {
        let mut search = Box::new(Search::new(is_framed));
        search.unpaired = self.phase.search_mut().and_then(|search| search.unpaired.take());
        let before = std::mem::replace(&mut self.phase, Phase::Searching(search));
        match &before {
            Phase::Paired => {}
            Phase::Confirming(so_far) => self.add_unpaired(so_far.bytes, so_far.arrival.stamp.time, out),
            Phase::Searching(search) => {
                for seen in &search.replies {
                    self.add_unpaired(seen.reply.value.bytes, seen.arrival.stamp.time, out);
                }
            }
        }
        self.modes.grade = Grade::Inferred;
        self.modes.are_known = false;
        self.listening = Listening::Unknown;
        self.modes.end_transaction(false, out);
    }

    fn restart_run(&mut self, out: &mut Output) {
        self.restart(self.phase.search().is_some_and(|search| search.is_framed), out);
    }

    /// Forgets what the requests lost before the front of the queue may have changed.
    fn cross_gap(&mut self, out: &mut Output) {
        if self.pending.cross_gap() {
            self.modes.end_transaction(false, out);
            self.modes.db = None;
            self.modes.replies_off = false;
        }
    }

    fn flush(&mut self, count: usize, out: &mut Output) {
        debug_assert!(!self.is_locked(), "only a search gives requests up");
        self.emit_unpaired(out);
        for _ in 0..count {
            self.cross_gap(out);
            let Some(request) = self.pending.pop() else { return };
            self.modes.unpaired(request, out);
        }
    }

    fn flush_older(&mut self, time: Nanos, out: &mut Output) {
        // The newest request may still be waiting on purpose.
        let is_blocked = self.pending.back().is_some_and(|last| last.request.blocking);
        let older = self.pending.partition_point(|it| it.request.time <= time);
        self.restart_run(out);
        self.flush(older.min(self.pending.len() - usize::from(is_blocked)), out);
    }
}
