//! A connection as one of its processes sees it. The client is side 0.

use crate::capture::{Call, Deed};
use crate::decode::endpoint::Endpoint;
use crate::decode::stream::{Deliver, Path, Piece, Side, Stamp, Transport};
use crate::time::Nanos;

const ORIGIN: u64 = 1 << 40;
/// A request of up to this size comes in at one time.
const SMALL: usize = 1400;
/// A read or write of this size may have been cut by a buffer.
const FULL: usize = 16 << 10;

pub struct Connection {
    pub stream: u64,
    pub pid: u32,
    pub server: Endpoint,
    /// The process's.
    side: Side,
    /// What it has read and written.
    passed: [u64; 2],
    last_write: Nanos,
    has_unread_reply: bool,
    pub has_ended: bool,
}

impl Transport for Connection {
    type Key = u64;

    fn keys(&self) -> impl Iterator<Item = u64> {
        [self.stream].into_iter()
    }

    fn path(&self) -> Path {
        Path {
            heard: [true; 2],
            near: Some(self.side),
            ended: self.has_ended,
            was_refused: false,
            has_unread_reply: self.has_unread_reply,
        }
    }
}

impl Connection {
    pub fn new(call: &Call, pid: u32, server: Endpoint, is_accepted: bool) -> Self {
        let Call { stream, passed, .. } = *call;
        Connection {
            stream,
            pid,
            server,
            side: is_accepted.into(),
            passed,
            last_write: 0,
            has_unread_reply: false,
            has_ended: false,
        }
    }

    pub fn is_server(&self) -> bool {
        self.side == 1
    }

    /// `next_request` finds where a second request starts.
    pub fn add(&mut self, call: &Call, next_request: impl Fn(&[u8]) -> Option<usize>, out: &mut dyn Deliver) {
        let (time, peer) = (call.time, 1 - self.side);
        self.skip_to(call.passed, out);
        match call.deed {
            Deed::Read { bytes, arrived: [_, last], .. } if !self.is_server() => {
                self.has_unread_reply = false;
                // On one host, the reply may arrive before the request's write has returned.
                self.data(0, bytes, last.unwrap_or(time).max(self.last_write), out);
            }
            Deed::Arrived => self.has_unread_reply = true,
            Deed::Read { mut bytes, arrived: [first, last], .. } => {
                // What waited since before the last reply may be an earlier request's time.
                let first = first.filter(|&first| first > self.last_write && Some(first) < last);
                let whole = || (bytes.len() <= SMALL && bytes.ends_with(b"\n")).then_some(bytes.len());
                let length = first.and_then(|_| next_request(&bytes[..bytes.len().min(SMALL)]).or_else(whole));
                if let Some((first, head)) = first.zip(length.and_then(|length| bytes.split_off(..length))) {
                    self.data(0, head, first, out);
                }
                self.data(0, bytes, last.unwrap_or(time), out);
            }
            Deed::Written { bytes, .. } => {
                self.last_write = time;
                self.data(1, bytes, time, out);
            }
            Deed::Room { is_full } => out(peer, Piece::Room { time, is_full }),
            Deed::PeerLeft => out(peer, Piece::End { time }),
            Deed::Closed => {
                self.has_ended = true;
                out(self.side, Piece::End { time });
            }
            Deed::Opened(_) => {}
        }
    }

    /// Direction 0 is what the process reads.
    fn sender(&self, direction: usize) -> Side {
        if direction == 0 { 1 - self.side } else { self.side }
    }

    fn data(&mut self, direction: usize, bytes: &[u8], time: Nanos, out: &mut dyn Deliver) {
        let offset = ORIGIN + self.passed[direction];
        let ack = ORIGIN + self.passed[1 - direction];
        let stamp = Stamp { time, ack, goes_on: bytes.len() >= FULL, is_near: Some(direction == 1) };
        self.passed[direction] += bytes.len() as u64;
        if !bytes.is_empty() {
            out(self.sender(direction), Piece::Data { offset, bytes, stamp });
        }
    }

    /// Lost requests come before lost replies.
    fn skip_to(&mut self, passed: [u64; 2], out: &mut dyn Deliver) {
        for direction in [1 - self.side, self.side] {
            let length = passed[direction].saturating_sub(self.passed[direction]);
            if length > 0 {
                out(
                    self.sender(direction),
                    Piece::Gap { offset: ORIGIN + self.passed[direction], length, stamp: None },
                );
                self.passed[direction] += length;
            }
        }
    }
}
