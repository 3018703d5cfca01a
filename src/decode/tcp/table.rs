//! All connections, with their timers and their share of memory.

use super::connection::{Arrival, Connection};
use super::twins::Twins;
use crate::capture::{Limit, Ports};
use crate::decode::endpoint::Host;
use crate::decode::stream::{Opening, Protocol, Side};
use crate::decode::wire::Segment;
use crate::time::{MILLISECOND, Nanos, SECOND};
use hashbrown::HashMap;
use std::collections::VecDeque;

const TICK: Nanos = 25 * MILLISECOND;
/// A closed connection is remembered this long, so that its stragglers do not open a new one.
const LINGER: Nanos = 2 * SECOND;
const IDLE: Nanos = 3600 * SECOND;
const MOST_HELD_BYTES: usize = 16 << 20;
/// A connection's first packets are shown to [`Twins`].
const YOUNG: u8 = 3;
/// The two entries in the flow index, with its slack.
const INDEX_BYTES: usize = 200;

/// An entry's footprint is measured again after this many bytes.
const REVIEW_BYTES: usize = 2048;

/// One direction of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Flow {
    source: Host,
    destination: Host,
    ports: u32,
}

impl std::hash::Hash for Flow {
    /// One multiplication. The ports are mixed into a part of the addresses that seldom differs.
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u128(self.source.bits() ^ self.destination.bits().rotate_left(64) ^ u128::from(self.ports) << 32);
    }
}

impl Flow {
    #[inline(always)]
    fn of(segment: &Segment) -> Flow {
        let Segment { source, destination, .. } = segment;
        Flow {
            source: source.host,
            destination: destination.host,
            ports: u32::from(source.port) << 16 | u32::from(destination.port),
        }
    }

    fn reversed(self) -> Flow {
        Flow { source: self.destination, destination: self.source, ports: self.ports.rotate_left(16) }
    }
}

struct Entry<Session> {
    connection: Connection,
    /// None once closed.
    session: Option<Session>,
    flow: Flow,
    /// The same connection's addresses after translation.
    aliases: Vec<Flow>,
    last_seen: Nanos,
    footprint: usize,
    unreviewed: usize,
    packets: u8,
    has_timer: bool,
}

pub struct Connections<P: Protocol> {
    pub protocol: P,
    ports: Ports,
    flows: HashMap<Flow, (u32, u8)>,
    entries: Vec<Option<Box<Entry<P::Session>>>>,
    vacant: Vec<u32>,
    twins: Twins,
    /// Both queues are in order of time, because each has one fixed delay.
    timers: VecDeque<(Nanos, u32)>,
    lingering: VecDeque<(Nanos, u32)>,
    next_look: Nanos,
    next_idle_sweep: Nanos,
    now: Nanos,
    footprint: usize,
    budget: usize,
}

impl<P: Protocol> Connections<P> {
    const ENTRY_BYTES: usize = size_of::<Entry<P::Session>>() + INDEX_BYTES;

    pub fn new(protocol: P, ports: Ports, budget: usize) -> Self {
        Connections {
            protocol,
            ports,
            flows: HashMap::new(),
            entries: Vec::new(),
            vacant: Vec::new(),
            twins: Twins::default(),
            timers: VecDeque::new(),
            lingering: VecDeque::new(),
            next_look: 0,
            next_idle_sweep: 0,
            now: 0,
            footprint: 0,
            budget,
        }
    }

    pub fn footprint(&self) -> usize {
        self.footprint
    }

    #[inline(always)]
    pub fn add(&mut self, segment: &Segment) {
        if let Some(&(index, side)) = self.flows.get(&Flow::of(segment))
            && let Some(entry) = self.entries[index as usize].as_deref_mut()
            && let (Some(session), YOUNG) = (&mut entry.session, entry.packets)
            && let Some(piece) = entry.connection.add_in_order(side.into(), segment)
        {
            entry.last_seen = self.now;
            if !segment.payload.is_empty() {
                self.protocol.piece(session, side.into(), piece);
                entry.unreviewed += segment.payload.len();
                if entry.unreviewed >= REVIEW_BYTES || !entry.has_timer && P::is_waiting(session) {
                    self.review(index);
                    self.keep_within_budget();
                }
            }
        } else {
            self.add_any(*segment);
        }
    }

    #[inline(never)]
    fn add_any(&mut self, segment: Segment) {
        let segment = &segment;
        let Some((index, side)) = self.find(segment).or_else(|| self.open(segment)) else { return };
        let entry = self.entries[index as usize].as_mut().expect("flows point at entries");
        let Some(session) = &mut entry.session else { return };
        entry.last_seen = self.now;
        if entry.packets < YOUNG {
            entry.packets += 1;
            self.twins.remember(index, side, segment);
        }
        match entry.connection.add(side, segment, &mut |side, piece| self.protocol.piece(session, side, piece)) {
            Arrival::Ordinary => {}
            Arrival::Copy => self.protocol.quality().counters.duplicate_packets += 1,
            Arrival::Retransmission => self.protocol.quality().counters.retransmissions += 1,
        }
        let is_hoarding = entry.connection.held_bytes() > MOST_HELD_BYTES;
        self.review(index);
        if is_hoarding {
            self.shed(index);
        }
        self.keep_within_budget();
    }

    #[inline]
    fn keep_within_budget(&mut self) {
        if self.footprint > self.budget {
            self.make_room();
        }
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

    /// At the end of the capture, closes one connection and says whether there was one.
    pub fn close_last(&mut self) -> bool {
        let Some(last) = self.entries.len().checked_sub(1) else { return false };
        self.remove(last as u32);
        self.entries.pop();
        true
    }

    fn find(&mut self, segment: &Segment) -> Option<(u32, Side)> {
        let &(index, side) = self.flows.get(&Flow::of(segment))?;
        let entry = self.entries[index as usize].as_mut()?;
        if entry.connection.is_superseded_by(side.into(), segment, entry.session.is_none()) {
            self.remove(index);
            return None;
        }
        Some((index, side.into()))
    }

    #[cold]
    fn open(&mut self, segment: &Segment) -> Option<(u32, Side)> {
        let flow = Flow::of(segment);
        let mut ends = [segment.source, segment.destination];
        let is_wanted = self.ports.is_any() || ends.iter().any(|end| self.ports.names(end.port));
        if segment.rst || ends[0] == ends[1] || !is_wanted {
            return None;
        }
        if let Some((index, side)) = self.twins.find(segment)
            && let Some(entry) = self.entries[index as usize].as_mut().filter(|entry| entry.aliases.len() < 4)
        {
            entry.aliases.push(flow);
            self.index(flow, index, side);
            return Some((index, side));
        }
        let side = Side::from(segment.syn && segment.ack.is_some());
        ends.swap(0, side);
        let session = self.protocol.open(Opening { ends, time: segment.time, saw_handshake: segment.syn });
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.entries[index as usize] = Some(Box::new(Entry {
            connection: Connection::default(),
            session: Some(session),
            flow,
            aliases: Vec::new(),
            unreviewed: 0,
            last_seen: self.now,
            footprint: 0,
            packets: 0,
            has_timer: false,
        }));
        self.index(flow, index, side);
        Some((index, side))
    }

    fn index(&mut self, flow: Flow, index: u32, side: Side) {
        self.flows.insert(flow, (index, side as u8));
        self.flows.insert(flow.reversed(), (index, 1 - side as u8));
    }

    /// Brings an entry's footprint and timer up to date.
    fn review(&mut self, index: u32) {
        let Some(entry) = &mut self.entries[index as usize] else { return };
        entry.unreviewed = 0;
        let held = entry.connection.held_bytes();
        let footprint = Self::ENTRY_BYTES + held + entry.session.as_ref().map_or(0, P::footprint);
        self.footprint = self.footprint + footprint - std::mem::replace(&mut entry.footprint, footprint);
        let is_waiting = |session| held > 0 || entry.connection.path.ended || P::is_waiting(session);
        if !entry.has_timer && entry.session.as_ref().is_some_and(is_waiting) {
            entry.has_timer = true;
            self.timers.push_back((self.now + TICK, index));
        }
    }

    #[cold]
    fn step_back(&mut self, now: Nanos) {
        self.protocol.quality().counters.clock_steps += 1;
        self.timers.iter_mut().chain(&mut self.lingering).for_each(|(due, _)| *due = now);
        self.now = now;
        self.next_look = now;
        self.next_idle_sweep = now + IDLE / 4;
    }

    #[inline(never)]
    fn run_timers(&mut self) {
        let now = self.now;
        self.next_look = now + MILLISECOND;
        while let Some(&(_, index)) = self.timers.front().filter(|(due, _)| *due <= now) {
            self.timers.pop_front();
            self.tick(index);
        }
        while let Some(&(_, index)) = self.lingering.front().filter(|(due, _)| *due <= now) {
            self.lingering.pop_front();
            if self.entries[index as usize].as_ref().is_some_and(|entry| entry.session.is_none()) {
                self.remove(index);
            }
        }
        if now >= self.next_idle_sweep {
            self.next_idle_sweep = now + IDLE / 4;
            let idle = self.ranked(|entry| entry.last_seen).into_iter().take_while(|&(seen, _)| seen < now - IDLE);
            idle.for_each(|(_, index)| self.remove(index));
        }
    }

    fn tick(&mut self, index: u32) {
        let Some(entry) = self.entries[index as usize].as_mut().filter(|entry| entry.has_timer) else { return };
        entry.has_timer = false;
        let Some(session) = &mut entry.session else { return };
        entry.connection.resolve(self.now, false, &mut |side, piece| self.protocol.piece(session, side, piece));
        if entry.connection.path.ended && self.now - entry.last_seen >= TICK {
            self.close(index);
            self.lingering.push_back((self.now + LINGER, index));
        } else if entry.connection.held_bytes() == 0 {
            self.protocol.tick(session, self.now, entry.connection.path);
        }
        self.review(index);
    }

    fn close(&mut self, index: u32) {
        let Some(entry) = &mut self.entries[index as usize] else { return };
        let Some(mut session) = entry.session.take() else { return };
        entry.connection.flush(&mut |side, piece| self.protocol.piece(&mut session, side, piece));
        self.protocol.close(session, entry.last_seen, entry.connection.path);
    }

    fn remove(&mut self, index: u32) {
        self.close(index);
        let Some(entry) = self.entries[index as usize].take() else { return };
        for flow in entry.aliases.iter().chain([&entry.flow]) {
            self.flows.remove(flow);
            self.flows.remove(&flow.reversed());
        }
        self.footprint -= entry.footprint;
        self.vacant.push(index);
    }

    fn shed(&mut self, index: u32) {
        let Some(Entry { connection, session: Some(session), .. }) = self.entries[index as usize].as_deref_mut() else {
            return;
        };
        if connection.held_bytes() > 0 {
            self.protocol.quality().pass(Limit::ReorderBuffer);
            connection.resolve(self.now, true, &mut |side, piece| self.protocol.piece(session, side, piece));
        } else {
            self.protocol.shed(session);
        }
        self.review(index);
    }

    /// Frees an eighth of the budget: first what the largest entries hold, then closed and idle connections.
    #[cold]
    fn make_room(&mut self) {
        let target = self.budget - self.budget / 8;
        for (footprint, index) in self.ranked(|entry| entry.footprint).into_iter().rev() {
            if self.footprint > target && footprint > 4 * Self::ENTRY_BYTES {
                self.shed(index);
            }
        }
        for ((is_open, _), index) in self.ranked(|entry| (entry.session.is_some(), entry.last_seen)) {
            if self.footprint > target {
                if is_open {
                    self.protocol.quality().pass(Limit::Connections);
                }
                self.remove(index);
            }
        }
    }

    fn ranked<Rank: Ord>(&self, rank: impl Fn(&Entry<P::Session>) -> Rank) -> Vec<(Rank, u32)> {
        let entries = self.entries.iter().zip(0..);
        let mut ranked: Vec<_> = entries.filter_map(|(entry, index)| Some((rank(entry.as_ref()?), index))).collect();
        ranked.sort_unstable();
        ranked
    }
}
