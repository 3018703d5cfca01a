//! The decoding stages joined up: packets in, batches of events out.

use super::command::CommandTable;
use super::hops::Hops;
use super::session::{Event, Exchange, Redis};
use super::tcp::Connections;
use super::tls::Keyring;
use super::wire::Wire;
use crate::capture::{KeyLog, Packet, Ports, Quality, Receiver, Secret};
use crate::time::Nanos;
use std::sync::{Arc, Mutex};

/// Small enough to stay in the cache, large enough to make a hand-over between threads rare.
const BATCH: usize = 512;
/// Of names. A batch also ends when the connections have grown by this much, so that the tables make way in time.
const BATCH_BYTES: usize = 256 << 10;
const NO_SPAN: (Nanos, Nanos) = (Nanos::MAX, 0);

/// Events, and what else the decoder has learned since the batch before.
#[derive(Clone, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub quality: Quality,
    /// The earliest and latest time that the batch covers. It starts where the one before ended, except after a pause.
    pub span: Option<(Nanos, Nanos)>,
    /// The most memory that the source and the connections have held so far.
    pub footprint: usize,
    /// What the names of its events take beyond the events themselves.
    pub heap_bytes: usize,
    /// It is far larger than usual, so no other should wait beside it.
    pub is_oversized: bool,
    /// A consumer may leave here how much of their memory the connections should give up.
    pub bytes_wanted: usize,
}

impl Batch {
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.events.iter().filter_map(|event| if let Event::Exchange(exchange) = event { Some(exchange) } else { None })
    }
}

/// Takes a batch, and returns whether it wants more. It may leave an old batch, whose memory is used again.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Batch) -> bool;

#[derive(Clone)]
pub struct Settings {
    pub commands: CommandTable,
    pub ports: Ports,
    pub key_logs: Vec<Arc<Mutex<KeyLog>>>,
    /// Bytes for connections and their buffers.
    pub memory: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            commands: CommandTable::default(),
            ports: Ports::default(),
            key_logs: Vec::new(),
            memory: crate::memory::Budget::default().connections(),
        }
    }
}

pub struct Decoder<'a> {
    wire: Wire,
    reassembled: Vec<u8>,
    connections: Connections<Redis>,
    hops: Hops,
    batch: Batch,
    span: (Nanos, Nanos),
    source_footprint: usize,
    /// Of the connections.
    peak_footprint: usize,
    sink: Sink<'a>,
    wants_more: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(settings: Settings, sink: Sink<'a>) -> Self {
        let mut redis = Redis::new(settings.commands, settings.ports.clone());
        redis.keyring = Keyring::new(settings.key_logs, settings.memory / 4);
        Decoder {
            wire: Wire::default(),
            reassembled: Vec::new(),
            connections: Connections::new(redis, settings.ports, settings.memory),
            hops: Hops::default(),
            batch: Batch::default(),
            span: NO_SPAN,
            source_footprint: 0,
            peak_footprint: 0,
            sink,
            wants_more: true,
        }
    }

    /// Ends the connections that are still open.
    pub fn finish(mut self) {
        self.peak_footprint = self.peak_footprint.max(self.connections.streams.footprint());
        while self.connections.streams.close_last() {
            self.hand_over_if_full();
        }
        self.hand_over(true);
    }

    #[inline(always)]
    fn advance(&mut self, now: Nanos) {
        // A pcapng packet without a time stamp has time 0.
        if now > 0 {
            self.connections.streams.advance(now);
            // That clock ignores a packet that is a little out of order, so batches do not overlap.
            let now = self.connections.streams.now();
            self.span = (self.span.0.min(now), self.span.1.max(now));
        }
    }

    #[inline]
    fn hand_over_if_full(&mut self) {
        let streams = &self.connections.streams;
        let output = &streams.protocol.output;
        if output.events.len() >= BATCH
            || output.heap_bytes + streams.footprint().saturating_sub(self.peak_footprint) >= BATCH_BYTES
        {
            self.hand_over(false);
        }
    }

    #[inline(never)]
    fn hand_over(&mut self, is_last: bool) {
        let output = &mut self.connections.streams.protocol.output;
        std::mem::swap(&mut self.batch.events, &mut output.events);
        self.batch.heap_bytes = std::mem::take(&mut output.heap_bytes);
        self.batch.is_oversized = self.batch.heap_bytes > 2 * BATCH_BYTES || self.batch.events.len() > 8 * BATCH;
        self.batch.quality = std::mem::take(&mut output.quality);
        self.peak_footprint = self.peak_footprint.max(self.connections.streams.footprint());
        let for_keys = self.connections.streams.protocol.keyring.footprint();
        self.batch.footprint = self.source_footprint + self.peak_footprint + for_keys;
        let now = self.connections.streams.now();
        let servers = self.connections.streams.protocol.servers.count();
        let may_hold = !is_last && !self.batch.is_oversized;
        let until = self.hops.pass(&mut self.batch.events, servers, may_hold.then_some(now));
        let (start, end) = self.span;
        self.batch.span = (self.span != NO_SPAN).then(|| (start, end.min(until).max(start)));
        self.span = self.batch.span.map_or(NO_SPAN, |(_, end)| (end.min(now), now));
        self.wants_more &= (self.sink)(&mut self.batch);

        self.connections.streams.give_way(self.batch.bytes_wanted + for_keys);
        self.batch.events.clear();
        self.batch.events.shrink_to(2 * BATCH);
    }
}

impl Receiver for Decoder<'_> {
    #[inline(always)]
    fn packet(&mut self, packet: Packet) {
        self.advance(packet.time);
        let quality = &mut self.connections.streams.protocol.output.quality;
        if let Some(segment) = self.wire.segment(packet, &mut self.reassembled, quality) {
            self.connections.add(&segment);
        }
        self.hand_over_if_full();
    }

    fn idle(&mut self, now: Nanos) {
        self.advance(now);
        self.hand_over(false);
    }

    fn pause(&mut self) {
        self.hand_over(true);
        self.span = NO_SPAN;
    }

    fn watch(&mut self, ports: &Ports) {
        self.connections.watch(ports.clone());
        self.connections.streams.protocol.servers.watch(ports.clone());
    }

    fn secrets(&mut self, lines: &[u8]) {
        let keyring = &mut self.connections.streams.protocol.keyring;
        String::from_utf8_lossy(lines).lines().filter_map(Secret::parse).for_each(|secret| keyring.add(secret));
    }

    fn note_buffers(&mut self, bytes: usize) {
        self.source_footprint = self.source_footprint.max(bytes);
    }

    fn quality(&mut self) -> &mut Quality {
        &mut self.connections.streams.protocol.output.quality
    }

    #[inline]
    fn wants_more(&self) -> bool {
        self.wants_more
    }
}
