//! All connections, with their timers and their share of memory.

use super::piece::{Opening, Piece, Side};
use super::protocol::Protocol;
use super::transport::{Deliver, Transport};
use crate::capture::Limit;
use crate::decode::endpoint::Endpoint;
use crate::time::{MILLISECOND, Nanos, SECOND};
use hashbrown::HashMap;
use std::collections::VecDeque;

pub type StreamId = u32;

const TICK: Nanos = 25 * MILLISECOND;
/// A closed connection is remembered this long, so that its stragglers do not open a new one.
const LINGER: Nanos = 2 * SECOND;
const IDLE: Nanos = 3600 * SECOND;
const MOST_HELD_BYTES: usize = 16 << 20;
/// A connection's keys in `ids`, with its slack.
const INDEX_BYTES: usize = 200;
/// An entry's footprint is measured again after this many bytes.
const REVIEW_BYTES: usize = 2048;

/// Empty after its connection was removed.
type EntryOrVacancy<T, Session> = Option<Box<Entry<T, Session>>>;

struct Entry<T, Session> {
    transport: T,
    /// None once closed.
    session: Option<Session>,
    last_seen: Nanos,
    footprint: usize,
    unreviewed: usize,
    has_timer: bool,
    has_carried_data: bool,
}

/// What is lost with a connection, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Closed,
    HalfOpen,
    Silent,
    InUse,
}

impl<T: Transport, Session> Entry<T, Session> {
    fn worth(&self) -> Worth {
        match self.session {
            None => Worth::Closed,
            _ if self.has_carried_data => Worth::InUse,
            _ if self.transport.is_half_open() => Worth::HalfOpen,
            _ => Worth::Silent,
        }
    }
}

pub struct Streams<T: Transport, P: Protocol> {
    pub protocol: P,
    /// Each key's connection, and the side that sends under it.
    ids: HashMap<T::Key, (StreamId, u8)>,
    entries: Vec<EntryOrVacancy<T, P::Session>>,
    vacant: Vec<StreamId>,
    /// Both queues are in order of time, because each has one fixed delay.
    timers: VecDeque<(Nanos, StreamId)>,
    lingering: VecDeque<(Nanos, StreamId)>,
    next_look: Nanos,
    next_idle_sweep: Nanos,
    now: Nanos,
    /// After the clock has stepped back, the timers rest for so many more of its moves.
    rest: Option<usize>,
    footprint: usize,
    budget: usize,
    full_budget: usize,
}

impl<T: Transport, P: Protocol> Streams<T, P> {
    const ENTRY_BYTES: usize = size_of::<Entry<T, P::Session>>() + INDEX_BYTES;

    pub fn new(protocol: P, budget: usize) -> Self {
        Streams {
            protocol,
            ids: HashMap::new(),
            entries: Vec::new(),
            vacant: Vec::new(),
            timers: VecDeque::new(),
            lingering: VecDeque::new(),
            next_look: 0,
            next_idle_sweep: 0,
            now: 0,
            rest: None,
            footprint: 0,
            budget,
            full_budget: budget,
        }
    }

    pub fn footprint(&self) -> usize {
        self.footprint
    }

    pub fn full_budget(&self) -> usize {
        self.full_budget
    }

    /// Leaves so much of the budget to others, up to three quarters.
    pub fn give_way(&mut self, bytes: usize) {
        self.budget = self.full_budget - bytes.min(self.full_budget / 4 * 3);
    }

    pub fn now(&self) -> Nanos {
        self.now
    }

    pub fn open(&mut self, opening: Opening, transport: T) -> StreamId {
        let session = Some(self.protocol.open(opening));
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as StreamId - 1
        });
        let entry = Entry {
            transport,
            session,
            last_seen: self.now,
            footprint: 0,
            unreviewed: 0,
            has_timer: false,
            has_carried_data: false,
        };
        self.entries[id as usize] = Some(Box::new(entry));
        id
    }

    pub fn name(&mut self, key: T::Key, id: StreamId, side: Side) {
        self.ids.insert(key, (id, side as u8));
    }

    pub fn find(&self, key: &T::Key) -> Option<(StreamId, Side)> {
        self.ids.get(key).map(|&(id, side)| (id, side.into()))
    }

    pub fn transport(&mut self, id: StreamId) -> Option<&mut T> {
        Some(&mut self.entries[id as usize].as_mut()?.transport)
    }

    #[cfg(feature = "live")]
    pub fn ids_where(&self, holds: impl Fn(&T) -> bool) -> Vec<StreamId> {
        self.ranked(|entry| holds(&entry.transport)).into_iter().filter_map(|(holds, id)| holds.then_some(id)).collect()
    }

    pub fn note_redirect(&mut self, id: StreamId, side: Side, meant: Endpoint) {
        let session = self.entries[id as usize].as_mut().and_then(|entry| entry.session.as_mut());
        session.into_iter().for_each(|session| self.protocol.redirected(session, side, meant));
    }

    pub fn is_closed(&self, id: StreamId) -> bool {
        self.entries[id as usize].as_ref().is_none_or(|entry| entry.session.is_none())
    }

    /// Lets the transport of an open connection deliver any pieces.
    pub fn deliver<R>(&mut self, id: StreamId, take: impl FnOnce(&mut T, &mut dyn Deliver) -> R) -> Option<R> {
        let entry = self.entries[id as usize].as_mut()?;
        let session = entry.session.as_mut()?;
        entry.last_seen = self.now;
        let result = take(&mut entry.transport, &mut |side, piece: Piece<&[u8]>| {
            entry.has_carried_data |= piece.length() > 0;
            self.protocol.piece(session, side, piece)
        });
        let is_hoarding = entry.transport.held_bytes() > MOST_HELD_BYTES;
        self.review(id);
        if is_hoarding {
            self.shed(id);
        }
        self.keep_within_budget();
        Some(result)
    }

    /// The same for one piece of data that leaves nothing held. Says whether the transport had one.
    #[inline(always)]
    pub fn deliver_next<'a>(
        &mut self,
        id: StreamId,
        take: impl FnOnce(&mut T) -> Option<(Side, Piece<&'a [u8]>)>,
    ) -> bool {
        let Some(Some(entry)) = self.entries.get_mut(id as usize) else { return false };
        let Some(session) = &mut entry.session else { return false };
        let Some((side, piece)) = take(&mut entry.transport) else { return false };
        entry.last_seen = self.now;
        if piece.length() > 0 {
            entry.unreviewed += piece.length() as usize;
            entry.has_carried_data = true;
            self.protocol.piece(session, side, piece);
            if entry.unreviewed >= REVIEW_BYTES || !entry.has_timer && P::is_waiting(session) {
                self.review(id);
                self.keep_within_budget();
            }
        }
        true
    }

    /// Moves the clock, and runs the timers that are due.
    #[inline(always)]
    pub fn advance(&mut self, now: Nanos) {
        if now < self.now - SECOND {
            self.step_back(now);
        }
        self.now = self.now.max(now);
        if now >= self.next_look {
            self.run_timers();
        }
    }

    /// Closes one connection and says whether there was one. Nothing else may be done until there is none.
    pub fn close_last(&mut self) -> bool {
        let Some(last) = self.entries.len().checked_sub(1) else {
            self.vacant.clear();
            self.timers.clear();
            self.lingering.clear();
            return false;
        };
        self.remove(last as StreamId);
        self.entries.pop();
        true
    }

    #[inline]
    fn keep_within_budget(&mut self) {
        if self.footprint > self.budget {
            self.make_room();
        }
    }

    /// Brings an entry's footprint and timer up to date.
    fn review(&mut self, id: StreamId) {
        let Some(entry) = &mut self.entries[id as usize] else { return };
        entry.unreviewed = 0;
        let held = entry.transport.held_bytes();
        let footprint = Self::ENTRY_BYTES + held + entry.session.as_ref().map_or(0, P::footprint);
        self.footprint = self.footprint + footprint - std::mem::replace(&mut entry.footprint, footprint);
        let is_waiting = |session| held > 0 || entry.transport.path().ended || P::is_waiting(session);
        if !entry.has_timer && entry.session.as_ref().is_some_and(is_waiting) {
            entry.has_timer = true;
            self.timers.push_back((self.now + TICK, id));
        }
    }

    #[cold]
    fn step_back(&mut self, now: Nanos) {
        self.protocol.quality().counters.clock_steps += 1;
        // By the later of two clocks, all connections of the earlier one look idle.
        self.next_idle_sweep = self.next_idle_sweep.max(self.now + IDLE / 4);
        self.now = now;
        self.next_look = now;
        // Setting the timers anew is work for each connection, and packets may alternate between two clocks.
        self.rest.get_or_insert(self.entries.len());
    }

    #[cold]
    fn restart_timers(&mut self) {
        self.rest = None;
        self.timers.iter_mut().chain(&mut self.lingering).for_each(|(due, _)| *due = self.now);
        self.entries.iter_mut().flatten().for_each(|entry| entry.last_seen = self.now);
    }

    #[inline(never)]
    fn run_timers(&mut self) {
        match &mut self.rest {
            None => {}
            Some(0) => self.restart_timers(),
            Some(moves) => return *moves -= 1,
        }
        let now = self.now;
        self.next_look = now + MILLISECOND;
        while let Some(&(_, id)) = self.timers.front().filter(|(due, _)| *due <= now) {
            self.timers.pop_front();
            self.tick(id);
        }
        while let Some(&(_, id)) = self.lingering.front().filter(|(due, _)| *due <= now) {
            self.lingering.pop_front();
            if self.entries[id as usize].as_ref().is_some_and(|entry| entry.session.is_none()) {
                self.remove(id);
            }
        }
        if now >= self.next_idle_sweep {
            self.next_idle_sweep = now + IDLE / 4;
            let idle = self.ranked(|entry| entry.last_seen).into_iter().take_while(|&(seen, _)| seen < now - IDLE);
            idle.for_each(|(_, id)| self.remove(id));
        }
    }

    fn tick(&mut self, id: StreamId) {
        let Some(entry) = self.entries[id as usize].as_mut().filter(|entry| entry.has_timer) else { return };
        entry.has_timer = false;
        let Some(session) = &mut entry.session else { return };
        entry
            .transport
            .release(self.now, false, &mut |side, piece: Piece<&[u8]>| self.protocol.piece(session, side, piece));
        if entry.transport.path().ended && self.now - entry.last_seen >= TICK {
            self.close(id);
            self.lingering.push_back((self.now + LINGER, id));
        } else if entry.transport.held_bytes() == 0 {
            self.protocol.tick(session, self.now, entry.transport.path());
        }
        self.review(id);
    }

    fn close(&mut self, id: StreamId) {
        let Some(entry) = &mut self.entries[id as usize] else { return };
        let Some(mut session) = entry.session.take() else { return };
        entry.transport.flush(&mut |side, piece: Piece<&[u8]>| self.protocol.piece(&mut session, side, piece));
        self.protocol.close(session, entry.last_seen, entry.transport.path());
    }

    pub fn remove(&mut self, id: StreamId) {
        self.close(id);
        let Some(entry) = self.entries[id as usize].take() else { return };
        for key in entry.transport.keys() {
            self.ids.remove(&key);
        }
        self.footprint -= entry.footprint;
        self.vacant.push(id);
    }

    fn shed(&mut self, id: StreamId) {
        let Some(Entry { transport, session: Some(session), .. }) = self.entries[id as usize].as_deref_mut() else {
            return;
        };
        if transport.held_bytes() > 0 {
            self.protocol.quality().pass(Limit::ReorderBuffer);
            transport
                .release(self.now, true, &mut |side, piece: Piece<&[u8]>| self.protocol.piece(session, side, piece));
        } else {
            self.protocol.shed(session);
        }
        self.review(id);
    }

    /// Frees an eighth of the budget, where that loses least.
    #[cold]
    fn make_room(&mut self) {
        let target = self.budget - self.budget / 8;
        self.trim_all();
        if self.footprint <= target {
            return;
        }
        let by_worth = self.ranked(|entry| (entry.worth(), entry.last_seen));
        let (cheap, dear) = by_worth.split_at(by_worth.partition_point(|((worth, _), _)| *worth < Worth::Silent));
        for &(_, id) in cheap {
            if self.footprint > target {
                self.remove(id);
            }
        }
        for (footprint, id) in self.ranked(|entry| entry.footprint).into_iter().rev() {
            if self.footprint > target && footprint > 4 * Self::ENTRY_BYTES {
                self.shed(id);
            }
        }
        for &(_, id) in dear {
            if self.footprint > target {
                self.protocol.quality().pass(Limit::Connections);
                self.remove(id);
            }
        }
    }

    fn trim_all(&mut self) {
        for id in 0..self.entries.len() {
            if let Some(session) = self.entries[id].as_mut().and_then(|entry| entry.session.as_mut()) {
                P::trim(session);
                self.review(id as StreamId);
            }
        }
    }

    fn ranked<Rank: Ord>(&self, rank: impl Fn(&Entry<T, P::Session>) -> Rank) -> Vec<(Rank, StreamId)> {
        let entries = self.entries.iter().zip(0..);
        let mut ranked: Vec<_> = entries.filter_map(|(entry, id)| Some((rank(entry.as_ref()?), id))).collect();
        ranked.sort_unstable();
        ranked
    }
}
