//! Both directions of a connection, delivered so that no byte comes before the bytes it acknowledges.

use super::direction::{Direction, Span};
use crate::decode::stream::{Path, Piece, Side, Stamp};
use crate::decode::wire::Segment;
use crate::time::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// How long a capture may reorder packets. An acknowledged hole that is older was lost by the capture.
const REORDER_GRACE: Nanos = 20 * MILLISECOND;
/// The same, in bytes, so that a lossy capture of a fast link does not pile up.
const REORDER_BYTES: usize = 1 << 20;
/// How long the sender gets to retransmit a hole that nobody has acknowledged.
const RETRANSMIT_GRACE: Nanos = 3 * SECOND;
/// A packet seen on a second interface follows the first within this time.
const COPY_DELAY: Nanos = 2 * MILLISECOND;
/// No window is this large, so a segment further from the stream belongs to another connection.
const WINDOW: u64 = 1 << 30;

/// What a segment brought.
#[derive(PartialEq)]
pub enum Arrival {
    Ordinary,
    Copy,
    Retransmission,
}

#[derive(Default)]
pub struct Connection {
    streams: [Direction; 2],
    /// The sequence number of each side's SYN.
    syn: [Option<u32>; 2],
    /// The times of the SYN and its answer, until the handshake is complete.
    handshake: [Nanos; 2],
    /// The time and IP identifier of each side's newest data.
    newest: [(Nanos, u16); 2],
    first_hop_limit: u8,
    /// Open both ways, with nothing held.
    is_untroubled: bool,
    reset: Option<(Side, Nanos)>,
    pub path: Path,
}

impl Connection {
    /// Whether the segment belongs to a later connection between the same ports.
    #[inline]
    pub fn is_superseded_by(&mut self, side: Side, segment: &Segment, closed: bool) -> bool {
        let stream = &mut self.streams[side];
        if segment.syn {
            return self.syn[side].map_or(stream.started, |syn| syn != segment.sequence);
        }
        if segment.payload.len() <= 1 {
            return false;
        }
        let offset = stream.unwrap(segment.sequence);
        stream.started && (offset.abs_diff(stream.next) > WINDOW || closed && offset > stream.next + (1 << 16))
    }

    /// Takes a segment that simply continues an untroubled connection, as nearly all do, and returns its data.
    #[inline(always)]
    pub fn add_in_order<'a>(&mut self, side: Side, segment: &Segment<'a>) -> Option<Piece<&'a [u8]>> {
        let side = side & 1;
        let offset = self.streams[side].next;
        let peer_next = self.streams[1 - side].next;
        let unacknowledged = (peer_next as u32).wrapping_sub(segment.ack?);
        let is_plain = !(segment.syn | segment.fin | segment.rst) && segment.cut == 0;
        if !(self.is_untroubled && is_plain && segment.sequence == offset as u32 && u64::from(unacknowledged) < WINDOW)
        {
            return None;
        }
        self.streams[side].next += segment.payload.len() as u64;
        self.newest[side] = (segment.time, segment.ip_id);
        Some(Piece::Data {
            offset,
            bytes: segment.payload,
            stamp: stamp(segment, peer_next - u64::from(unacknowledged)),
        })
    }

    pub fn add(&mut self, side: Side, segment: &Segment, out: &mut impl FnMut(Side, Piece<&[u8]>)) -> Arrival {
        if !self.path.heard[side] || segment.syn || self.handshake[0] != 0 {
            self.meet(side, segment);
        }
        let ack = segment.ack.map_or(0, |ack| self.streams[1 - side].unwrap(ack));
        self.streams[1 - side].acked = self.streams[1 - side].acked.max(ack);
        let offset = self.streams[side].unwrap(segment.sequence) + u64::from(segment.syn);
        let end = offset + (segment.payload.len() + segment.cut) as u64;
        let mut arrival = Arrival::Ordinary;
        if segment.rst {
            self.reset.get_or_insert((side, segment.time));
            self.path.ended = true;
        } else if end > offset {
            let span = Span { offset, bytes: segment.payload, end, stamp: stamp(segment, ack) };
            arrival = self.add_data(side, span, segment.ip_id, out);
        }
        if segment.fin {
            let stream = &mut self.streams[side];
            stream.fin.get_or_insert((end, segment.time));
            if !stream.started {
                stream.start(end);
            }
        }
        if segment.fin || self.held_bytes() > 0 {
            self.resolve(segment.time, false, out);
        }
        let is_open = |stream: &Direction| stream.started && stream.fin.is_none();
        self.is_untroubled = self.streams.iter().all(is_open)
            && self.path.heard == [true; 2]
            && !self.path.ended
            && self.handshake[0] == 0
            && self.held_bytes() == 0;
        arrival
    }

    /// Learns from the first packets where the streams start and where the capture was taken.
    #[cold]
    fn meet(&mut self, side: Side, segment: &Segment) {
        if self.path.heard == [false; 2] {
            self.first_hop_limit = segment.hop_limit;
            self.path.near = segment.outgoing.then_some(side);
        } else if !self.path.heard[side] && self.path.near.is_none() {
            // A packet that has crossed no router still has the hop limit that Linux and macOS start with.
            self.path.near = match (self.first_hop_limit, segment.hop_limit) {
                _ if segment.outgoing => Some(side),
                (64, ..64) => Some(1 - side),
                (..64, 64) => Some(side),
                _ => None,
            };
        }
        self.path.heard[side] = true;
        if segment.syn && self.syn[side].is_none() {
            self.syn[side] = Some(segment.sequence);
            self.handshake[side] = segment.time;
            let offset = self.streams[side].unwrap(segment.sequence) + 1;
            self.streams[side].start(offset);
        }
        // Half a handshake tells where both streams start.
        let opens = segment.syn || self.syn[side].is_some_and(|syn| syn.wrapping_add(1) == segment.sequence);
        if let (true, Some(ack), false) = (opens, segment.ack, self.streams[1 - side].started) {
            self.syn[1 - side] = Some(ack.wrapping_sub(1));
            let offset = self.streams[1 - side].unwrap(ack);
            self.streams[1 - side].start(offset);
        }
        if !segment.syn && side == 0 {
            let [syn, answer] = std::mem::take(&mut self.handshake);
            let (to_server, to_client) = (answer - syn, segment.time - answer);
            if syn != 0 && answer != 0 && to_server > 100 * MICROSECOND && to_server / 4 > to_client {
                self.path.near.get_or_insert(0);
            }
        }
    }

    #[inline]
    fn add_data(
        &mut self,
        side: Side,
        span: Span<&[u8]>,
        ip_id: u16,
        out: &mut impl FnMut(Side, Piece<&[u8]>),
    ) -> Arrival {
        let may_be_keep_alive = span.end - span.offset == 1;
        if !self.streams[side].started {
            if may_be_keep_alive {
                return Arrival::Ordinary;
            }
            self.streams[side].start(span.offset);
        }
        let is_due = self.held_bytes() == 0 && self.is_due(side, span.offset, span.stamp.ack);
        let stream = &mut self.streams[side];
        if span.end <= stream.next || !is_due && !stream.hold(span) {
            let (time, id) = self.newest[side];
            return match span.stamp.time - time <= COPY_DELAY && ip_id.wrapping_sub(id) as i16 <= 0 {
                _ if may_be_keep_alive => Arrival::Ordinary,
                true => Arrival::Copy,
                false => Arrival::Retransmission,
            };
        }
        self.newest[side] = (span.stamp.time, ip_id);
        if is_due {
            stream.deliver(span, &mut |piece| out(side, piece));
            self.finish_if_due(side, out);
        }
        Arrival::Ordinary
    }

    #[inline]
    fn is_due(&self, side: Side, offset: u64, ack: u64) -> bool {
        let peer = &self.streams[1 - side];
        offset <= self.streams[side].next && (peer.has_reached(ack) || !peer.started || !self.path.heard[1 - side])
    }

    #[inline]
    fn finish_if_due(&mut self, side: Side, out: &mut impl FnMut(Side, Piece<&[u8]>)) {
        let stream = &mut self.streams[side];
        if let Some((_, time)) = stream.fin.filter(|&(offset, _)| !stream.finished && offset <= stream.next) {
            stream.finished = true;
            out(side, Piece::End { time });
        }
    }

    /// Delivers the held segments that are due, and declares the holes lost that will not fill (all, with `force`).
    pub fn resolve(&mut self, now: Nanos, force: bool, out: &mut impl FnMut(Side, Piece<&[u8]>)) {
        loop {
            self.finish_if_due(0, out);
            self.finish_if_due(1, out);
            let mut firsts =
                [0, 1].map(|side| self.streams[side].first_held().map(|span| (span.stamp, side, span.offset)));
            firsts.sort_by_key(|first| first.map(|(stamp, ..)| stamp.time));
            let mut waiting = firsts.into_iter().flatten();
            if let Some((_, side, _)) =
                waiting.clone().find(|&(stamp, side, offset)| self.is_due(side, offset, stamp.ack))
            {
                self.streams[side].release_first(&mut |piece| out(side, piece));
                continue;
            }
            let Some((stamp, side, offset)) = waiting.next() else { break };
            // What the oldest segment acknowledges came first, then any hole before it.
            let peer = &self.streams[1 - side];
            let peer_hole_end = peer.first_held().map_or(stamp.ack, |span| span.offset.min(stamp.ack));
            let (holed, end) = match !self.is_due(side, 0, stamp.ack) && peer_hole_end > peer.next {
                true => (1 - side, peer.fin.map_or(peer_hole_end, |(fin, _)| peer_hole_end.min(fin))),
                false => (side, offset),
            };
            let stream = &mut self.streams[holed];
            let certain = stream.acked > stream.next;
            let overdue = now - stamp.time >= if certain { REORDER_GRACE } else { RETRANSMIT_GRACE };
            if !(force || overdue || certain && self.held_bytes() > REORDER_BYTES) {
                break;
            }
            let stream = &mut self.streams[holed];
            if end > stream.next {
                stream.skip_to(end, None, &mut |piece| out(holed, piece));
            } else {
                // Each waits for the other, which only wrong acknowledgements can cause.
                self.streams[side].release_first(&mut |piece| out(side, piece));
            }
        }
        self.path.ended |= self.streams.iter().all(|stream| stream.fin.is_some());
    }

    /// Delivers all that is left, at the end of the connection or of the capture.
    pub fn flush(&mut self, out: &mut impl FnMut(Side, Piece<&[u8]>)) {
        self.is_untroubled = false;
        self.resolve(0, true, out);
        for side in 0..2 {
            let stream = &mut self.streams[side];
            // One byte more than we saw is a FIN that the capture missed.
            let acked = if stream.acked == stream.next + 1 { stream.next } else { stream.acked };
            let end = stream.fin.map_or(acked, |(offset, _)| offset);
            if stream.started || !self.path.heard[side] {
                stream.skip_to(end, None, &mut |piece| out(side, piece));
            }
            self.finish_if_due(side, out);
        }
        if let Some((side, time)) = self.reset.filter(|&(side, _)| !self.streams[side].finished) {
            out(side, Piece::End { time });
        }
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.streams[0].held_bytes + self.streams[1].held_bytes
    }
}

#[inline(always)]
fn stamp(segment: &Segment, ack: u64) -> Stamp {
    // A write ends with PSH. A short segment ends one too, for the sake of tools that do not set it.
    Stamp { time: segment.time, ack, goes_on: !segment.psh && segment.payload.len() + segment.cut >= 1000 }
}
