//! Both directions of a connection, delivered so that no byte comes before the bytes it acknowledges.

use super::direction::{Direction, Payload};
use crate::decode::stream::{Deliver, Path, Piece, Side, Stamp};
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
#[derive(Debug, PartialEq)]
pub enum Arrival {
    Ordinary,
    Copy,
    Retransmission,
}

#[derive(Default)]
pub struct Connection {
    directions: [Direction; 2],
    /// The sequence number of each side's SYN.
    syn: [Option<u32>; 2],
    /// The times of the SYN and its answer, until the handshake is complete.
    handshake: [Nanos; 2],
    /// The time and IP identifier of each side's newest data.
    newest: [(Nanos, u16); 2],
    first_hop_limit: u8,
    /// Each side's latest window was zero.
    is_full: [bool; 2],
    /// Open both ways, with nothing held.
    is_untroubled: bool,
    reset: Option<(Side, Nanos)>,
    pub path: Path,
}

impl Connection {
    /// Whether the segment belongs to a later connection between the same ports.
    #[inline]
    pub fn is_superseded_by(&mut self, side: Side, segment: &Segment, closed: bool) -> bool {
        let direction = &mut self.directions[side];
        // A SYN is new unless it repeats the first. Data before any SYN was an earlier connection's.
        if segment.syn {
            return self.syn[side].map_or(direction.started, |syn| syn != segment.sequence);
        }
        // An acknowledgement or a keep-alive starts nothing.
        if segment.payload.len() <= 1 {
            return false;
        }
        let offset = direction.unwrap(segment.sequence);
        // The new handshake was missed. After a close, less distance proves it, as only repeats can still come.
        direction.started && (offset.abs_diff(direction.next) > WINDOW || closed && offset > direction.next + (1 << 16))
    }

    /// Takes a segment that simply continues an untroubled connection, as nearly all do, and returns its data.
    #[inline(always)]
    pub fn add_in_order<'a>(&mut self, side: Side, segment: &Segment<'a>) -> Option<Piece<&'a [u8]>> {
        let side = side & 1;
        let offset = self.directions[side].next;
        let peer_next = self.directions[1 - side].next;
        let unacknowledged = (peer_next as u32).wrapping_sub(segment.ack?);
        // An acknowledgement of bytes that we have not seen wraps around, far beyond any window.
        let is_plain =
            !(segment.syn | segment.fin | segment.rst) && segment.cut == 0 && segment.is_full == self.is_full[side];
        if !(self.is_untroubled && is_plain && segment.sequence == offset as u32 && u64::from(unacknowledged) < WINDOW)
        {
            return None;
        }
        self.directions[side].next += segment.payload.len() as u64;
        self.newest[side] = (segment.time, segment.ip_id);
        Some(Piece::Data {
            offset,
            bytes: segment.payload,
            stamp: self.stamp(side, segment, peer_next - u64::from(unacknowledged)),
        })
    }

    pub fn add(&mut self, side: Side, segment: &Segment, out: &mut impl Deliver) -> Arrival {
        if !segment.rst && segment.is_full != self.is_full[side] {
            self.note_room(side, segment, out);
        }
        if !self.path.heard[side] || segment.syn || self.handshake[0] != 0 {
            self.meet(side, segment);
        }
        let ack = segment.ack.map_or(0, |ack| self.directions[1 - side].unwrap(ack));
        self.directions[1 - side].acked = self.directions[1 - side].acked.max(ack);
        let offset = self.directions[side].unwrap(segment.sequence) + u64::from(segment.syn);
        let end = offset + (segment.payload.len() + segment.cut) as u64;
        let mut arrival = Arrival::Ordinary;
        if segment.rst {
            self.reset.get_or_insert((side, segment.time));
            self.path.ended = true;
            self.path.was_refused |= side == 1 && self.handshake[0] != 0 && self.handshake[1] == 0;
        } else if end > offset {
            let payload = Payload { offset, bytes: segment.payload, end, stamp: self.stamp(side, segment, ack) };
            arrival = self.add_data(side, payload, segment.ip_id, out);
        }
        if segment.fin {
            let direction = &mut self.directions[side];
            direction.fin.get_or_insert((end, segment.time));
            // In a joined connection, the FIN may be all that this side sends.
            if !direction.started {
                direction.start(end);
            }
        }
        if segment.fin || self.held_bytes() > 0 {
            self.resolve(segment.time, false, out);
        }
        let is_open = |direction: &Direction| direction.started && direction.fin.is_none();
        self.is_untroubled = self.directions.iter().all(is_open)
            && self.path.heard == [true; 2]
            && !self.path.ended
            && self.handshake[0] == 0
            && self.held_bytes() == 0;
        arrival
    }

    #[cold]
    fn note_room(&mut self, side: Side, segment: &Segment, out: &mut impl Deliver) {
        self.is_full[side] = segment.is_full;
        // Tools that make up packets may leave every window zero.
        if self.path.heard[side] || !segment.syn && segment.payload.is_empty() {
            out(side, Piece::Room { time: segment.time, is_full: segment.is_full });
        }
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
            let offset = self.directions[side].unwrap(segment.sequence) + 1;
            self.directions[side].start(offset);
        }
        // Half a handshake tells where both streams start.
        let opens = segment.syn || self.syn[side].is_some_and(|syn| syn.wrapping_add(1) == segment.sequence);
        if let (true, Some(ack), false) = (opens, segment.ack, self.directions[1 - side].started) {
            self.syn[1 - side] = Some(ack.wrapping_sub(1));
            let offset = self.directions[1 - side].unwrap(ack);
            self.directions[1 - side].start(offset);
        }
        // The handshake's third packet. If the server's answer took far longer than it, we are on the client's host.
        if !segment.syn && side == 0 {
            let [syn, answer] = std::mem::take(&mut self.handshake);
            let (to_server, to_client) = (answer - syn, segment.time - answer);
            if syn != 0 && answer != 0 && to_server > 100 * MICROSECOND && to_server / 4 > to_client {
                self.path.near.get_or_insert(0);
            }
        }
    }

    #[inline]
    fn add_data(&mut self, side: Side, payload: Payload<&[u8]>, ip_id: u16, out: &mut impl Deliver) -> Arrival {
        // A keep-alive repeats one byte of no meaning, from before the stream's position.
        let may_be_keep_alive = payload.end - payload.offset == 1;
        if !self.directions[side].started {
            if may_be_keep_alive {
                return Arrival::Ordinary;
            }
            self.directions[side].start(payload.offset);
        }
        let is_due = self.held_bytes() == 0 && self.is_due(side, payload.offset, payload.stamp.ack);
        let direction = &mut self.directions[side];
        // It was delivered before, or the same is already waiting.
        if payload.end <= direction.next || !is_due && !direction.hold(payload) {
            return if may_be_keep_alive {
                Arrival::Ordinary
            } else {
                self.kind_of_repeat(side, payload.stamp.time, ip_id)
            };
        }
        self.newest[side] = (payload.stamp.time, ip_id);
        if is_due {
            direction.deliver(payload, &mut |piece| out(side, piece));
            self.finish_if_due(side, out);
        }
        Arrival::Ordinary
    }

    /// A sender gives each retransmission a new IP identifier, and waits before it. A second interface does neither.
    fn kind_of_repeat(&self, side: Side, time: Nanos, ip_id: u16) -> Arrival {
        let (newest_time, newest_id) = self.newest[side];
        let is_copy = time - newest_time <= COPY_DELAY && ip_id.wrapping_sub(newest_id) as i16 <= 0;
        if is_copy { Arrival::Copy } else { Arrival::Retransmission }
    }

    /// Whether bytes follow on in their own stream, and all that they acknowledge has been delivered or never can be.
    #[inline]
    fn is_due(&self, side: Side, offset: u64, ack: u64) -> bool {
        let peer = &self.directions[1 - side];
        offset <= self.directions[side].next && (peer.has_reached(ack) || !peer.started || !self.path.heard[1 - side])
    }

    #[inline]
    fn finish_if_due(&mut self, side: Side, out: &mut impl Deliver) {
        let direction = &mut self.directions[side];
        if let Some((_, time)) = direction.fin.filter(|&(offset, _)| !direction.finished && offset <= direction.next) {
            direction.finished = true;
            out(side, Piece::End { time });
        }
    }

    /// Delivers the held segments that are due, and declares the holes lost that will not fill (all, with `force`).
    pub fn resolve(&mut self, now: Nanos, force: bool, out: &mut impl Deliver) {
        loop {
            self.finish_if_due(0, out);
            self.finish_if_due(1, out);
            let mut firsts = [0, 1]
                .map(|side| self.directions[side].first_held().map(|payload| (payload.stamp, side, payload.offset)));
            firsts.sort_by_key(|first| first.map(|(stamp, ..)| stamp.time));
            let mut waiting = firsts.into_iter().flatten();
            if let Some((_, side, _)) =
                waiting.clone().find(|&(stamp, side, offset)| self.is_due(side, offset, stamp.ack))
            {
                self.directions[side].release_first(&mut |piece| out(side, piece));
                continue;
            }
            let Some((stamp, side, offset)) = waiting.next() else { break };
            let (holed, end) = self.first_hole(side, offset, stamp.ack);
            // The receiver has what it acknowledged, so nobody will send that again.
            let is_acknowledged = self.directions[holed].acked > self.directions[holed].next;
            let is_overdue = now - stamp.time >= if is_acknowledged { REORDER_GRACE } else { RETRANSMIT_GRACE };
            if !(force || is_overdue || is_acknowledged && self.held_bytes() > REORDER_BYTES) {
                break;
            }
            let direction = &mut self.directions[holed];
            if end > direction.next {
                direction.skip_to(end, None, &mut |piece| out(holed, piece));
            } else {
                // Each waits for the other, which only wrong acknowledgements can cause.
                self.directions[side].release_first(&mut |piece| out(side, piece));
            }
        }
        self.path.ended |= self.directions.iter().all(|direction| direction.fin.is_some());
    }

    /// The side and the end of the hole that a held segment waits for: first what it acknowledges, then its own.
    fn first_hole(&self, side: Side, offset: u64, ack: u64) -> (Side, u64) {
        let peer = &self.directions[1 - side];
        let peer_hole_end = peer.first_held().map_or(ack, |payload| payload.offset.min(ack));
        if self.is_due(side, 0, ack) || peer_hole_end <= peer.next {
            return (side, offset);
        }
        // A FIN is acknowledged like a byte, and is none.
        (1 - side, peer.fin.map_or(peer_hole_end, |(fin, _)| peer_hole_end.min(fin)))
    }

    /// Delivers all that is left, at the end of the connection or of the capture.
    pub fn flush(&mut self, out: &mut impl Deliver) {
        self.is_untroubled = false;
        self.resolve(0, true, out);
        for side in 0..2 {
            let direction = &mut self.directions[side];
            // One byte more than we saw is a FIN that the capture missed.
            let acked = if direction.acked == direction.next + 1 { direction.next } else { direction.acked };
            let end = direction.fin.map_or(acked, |(offset, _)| offset);
            // A side that was never heard is one gap, as long as its acknowledgements say. A silent one is none.
            if direction.started || !self.path.heard[side] {
                direction.skip_to(end, None, &mut |piece| out(side, piece));
            }
            self.finish_if_due(side, out);
        }
        if let Some((side, time)) = self.reset.filter(|&(side, _)| !self.directions[side].finished) {
            out(side, Piece::End { time });
        }
    }

    pub fn is_half_open(&self) -> bool {
        self.handshake != [0; 2]
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.directions[0].held_bytes + self.directions[1].held_bytes
    }

    #[inline(always)]
    fn stamp(&self, side: Side, segment: &Segment, ack: u64) -> Stamp {
        // A write ends with PSH. A short segment ends one too, for the sake of tools that do not set it.
        let goes_on = !segment.psh && segment.payload.len() + segment.cut >= 1000;
        Stamp { time: segment.time, ack, goes_on, is_near: self.path.near.map(|near| near == side) }
    }
}
