//! One direction of a connection.

use crate::decode::stream::{Piece, Stamp};
use crate::time::Nanos;
use std::collections::VecDeque;

/// What a held segment costs beyond its payload.
const OVERHEAD: usize = 128;

/// A segment's payload at its place in the stream.
#[derive(Clone, Copy)]
pub struct Payload<Bytes> {
    pub offset: u64,
    pub bytes: Bytes,
    /// The end of the payload as sent, beyond `bytes` if the snap length cut it.
    pub end: u64,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Direction {
    /// The next offset to deliver. Until `started`, only a reference for unwrapping.
    pub next: u64,
    pub started: bool,
    /// How far the other side has acknowledged.
    pub acked: u64,
    /// Where the sender's FIN stands, and when it passed.
    pub fin: Option<(u64, Nanos)>,
    pub finished: bool,
    /// Segments that wait for a hole to fill, in order of offset.
    held: VecDeque<Payload<Box<[u8]>>>,
    pub held_bytes: usize,
}

impl Direction {
    /// The 64-bit offset nearest to the stream's position.
    #[inline]
    pub fn unwrap(&mut self, sequence: u32) -> u64 {
        if self.next == 0 {
            self.next = (1 << 40) + u64::from(sequence);
        }
        self.next.wrapping_add_signed(i64::from(sequence.wrapping_sub(self.next as u32) as i32))
    }

    pub fn start(&mut self, offset: u64) {
        self.next = offset;
        self.started = true;
    }

    /// Whether everything that `ack` covers has been delivered. A FIN takes one sequence number.
    #[inline]
    pub fn has_reached(&self, ack: u64) -> bool {
        ack <= self.next || self.finished
    }

    pub fn first_held(&self) -> Option<&Payload<Box<[u8]>>> {
        self.held.front()
    }

    /// Keeps a segment for later, unless the same one is already waiting.
    pub fn hold(&mut self, payload: Payload<&[u8]>) -> bool {
        let place = self.held.partition_point(|held| held.offset <= payload.offset);
        if place > 0 && self.held[place - 1].end >= payload.end {
            return false;
        }
        self.held_bytes += payload.bytes.len() + OVERHEAD;
        self.held.insert(
            place,
            Payload { offset: payload.offset, bytes: payload.bytes.into(), end: payload.end, stamp: payload.stamp },
        );
        true
    }

    pub fn release_first(&mut self, out: &mut impl FnMut(Piece<&[u8]>)) {
        let Some(Payload { offset, bytes, end, stamp }) = self.held.pop_front() else { return };
        self.held_bytes -= bytes.len() + OVERHEAD;
        if self.held.is_empty() {
            self.held = VecDeque::new();
        }
        self.deliver(Payload { offset, bytes: &bytes, end, stamp }, out);
    }

    /// Delivers what is new in a segment that starts no later than `next`.
    #[inline]
    pub fn deliver(&mut self, payload: Payload<&[u8]>, out: &mut impl FnMut(Piece<&[u8]>)) {
        if let Some(bytes @ [_, ..]) = payload.bytes.get((self.next - payload.offset) as usize..) {
            let is_cut = self.next + (bytes.len() as u64) < payload.end;
            out(Piece::Data {
                offset: self.next,
                bytes,
                stamp: Stamp { goes_on: payload.stamp.goes_on || is_cut, ..payload.stamp },
            });
            self.next += bytes.len() as u64;
        }
        self.skip_to(payload.end, Some(payload.stamp), out);
    }

    #[inline]
    pub fn skip_to(&mut self, offset: u64, stamp: Option<Stamp>, out: &mut impl FnMut(Piece<&[u8]>)) {
        if offset > self.next {
            out(Piece::Gap { offset: self.next, length: offset - self.next, stamp });
            self.next = offset;
        }
    }
}
