//! Gathers the events of any source's connections into batches.

use super::hops::Hops;
use super::session::{Event, Exchange, Redis};
use super::stream::{Streams, Transport};
use crate::capture::Quality;
use crate::time::Nanos;

/// Small enough to stay in the cache, large enough to make a hand-over between threads rare.
pub(super) const BATCH: usize = 512;
/// Of names. A batch also ends when the connections have grown by this much, so that the tables make way in time.
const BATCH_BYTES: usize = 256 << 10;
/// The analysis keeps tens of kilobytes for each server. For so many, the connections leave it half of their memory.
const MANY_SERVERS: usize = 1024;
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
    /// Not by its capacity, which depends on the timing of threads.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Batch>() + self.events.len() * size_of::<Event>() + self.heap_bytes
    }

    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.events.iter().filter_map(|event| if let Event::Exchange(exchange) = event { Some(exchange) } else { None })
    }
}

/// Takes a batch, and returns whether it wants more. It may leave an old batch, whose memory is used again.
pub type Sink<'a> = &'a mut dyn FnMut(&mut Batch) -> bool;

pub struct Batcher<'a> {
    hops: Hops,
    batch: Batch,
    span: (Nanos, Nanos),
    pub source_footprint: usize,
    /// Of the connections.
    peak_footprint: usize,
    sink: Sink<'a>,
    pub wants_more: bool,
}

impl<'a> Batcher<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Batcher {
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
    pub fn close_all(&mut self, streams: &mut Streams<impl Transport, Redis>) {
        self.peak_footprint = self.peak_footprint.max(streams.footprint());
        while streams.close_last() {
            self.hand_over_if_full(streams);
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, streams: &mut Streams<impl Transport, Redis>, now: Nanos) {
        // A pcapng packet without a time stamp has time 0.
        if now > 0 {
            streams.advance(now);
            // That clock ignores a packet that is a little out of order, so batches do not overlap.
            let now = streams.now();
            self.span = (self.span.0.min(now), self.span.1.max(now));
        }
    }

    pub fn idle(&mut self, streams: &mut Streams<impl Transport, Redis>, now: Nanos) {
        self.advance(streams, now);
        self.hand_over(streams, false);
    }

    /// Holds nothing back, and leaves the time up to the next event unwatched.
    pub fn pause(&mut self, streams: &mut Streams<impl Transport, Redis>) {
        self.hand_over(streams, true);
        self.span = NO_SPAN;
    }

    #[inline]
    pub fn hand_over_if_full(&mut self, streams: &mut Streams<impl Transport, Redis>) {
        let output = &streams.protocol.output;
        if output.events.len() >= BATCH
            || output.heap_bytes + streams.footprint().saturating_sub(self.peak_footprint) >= BATCH_BYTES
        {
            self.hand_over(streams, false);
        }
    }

    #[inline(never)]
    fn hand_over(&mut self, streams: &mut Streams<impl Transport, Redis>, is_last: bool) {
        let output = &mut streams.protocol.output;
        std::mem::swap(&mut self.batch.events, &mut output.events);
        self.batch.heap_bytes = std::mem::take(&mut output.heap_bytes);
        self.batch.is_oversized = self.batch.heap_bytes > 2 * BATCH_BYTES || self.batch.events.len() > 8 * BATCH;
        self.batch.quality = std::mem::take(&mut output.quality);
        self.peak_footprint = self.peak_footprint.max(streams.footprint());
        let for_keys = streams.protocol.keyring.footprint();
        self.batch.footprint = self.source_footprint + self.peak_footprint + for_keys;
        let now = streams.now();
        let servers = streams.protocol.servers.count();
        let may_hold = !is_last && !self.batch.is_oversized;
        let until = self.hops.pass(&mut self.batch.events, servers, may_hold.then_some(now));
        let (start, end) = self.span;
        self.batch.span = (self.span != NO_SPAN).then(|| (start, end.min(until).max(start)));
        self.span = self.batch.span.map_or(NO_SPAN, |(_, end)| (end.min(now), now));
        self.wants_more &= (self.sink)(&mut self.batch);

        let for_servers = streams.full_budget() / 2 * servers.min(MANY_SERVERS) / MANY_SERVERS;
        streams.give_way(self.batch.bytes_wanted.max(for_servers) + for_keys);
        self.batch.events.clear();
        self.batch.events.shrink_to(2 * BATCH);
    }
}
