//! The parts of a stream, and what is known of its connection.

use crate::decode::endpoint::Endpoint;
use crate::time::Nanos;

/// One end of a connection, 0 or 1. Side 0 opened it, if the handshake was seen.
pub type Side = usize;

/// When bytes passed, and how much of the other side's stream its sender had received.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stamp {
    pub time: Nanos,
    pub ack: u64,
    /// The sender's write goes on after these bytes.
    pub goes_on: bool,
    /// Whether they were captured on the sender's host, if that shows.
    pub is_near: Option<bool>,
}

/// The next part of one side's stream. Offsets count its bytes from any origin.
#[derive(Clone, Copy, Debug)]
pub enum Piece<Bytes> {
    Data {
        offset: u64,
        bytes: Bytes,
        stamp: Stamp,
    },
    /// Bytes that were sent and not captured. They have a stamp if their packet was only cut short.
    Gap {
        offset: u64,
        length: u64,
        stamp: Option<Stamp>,
    },
    /// A gap whose length is an estimate, so that nothing can be skipped by it.
    Break {
        offset: u64,
        length: u64,
    },
    /// The sender has no room left for the other side's bytes, or has some again.
    Room {
        time: Nanos,
        is_full: bool,
    },
    /// The sender closed or reset the connection.
    End {
        time: Nanos,
    },
}

impl<Bytes: AsRef<[u8]>> Piece<Bytes> {
    pub fn length(&self) -> u64 {
        match self {
            Piece::Data { bytes, .. } => bytes.as_ref().len() as u64,
            Piece::Gap { length, .. } | Piece::Break { length, .. } => *length,
            Piece::Room { .. } | Piece::End { .. } => 0,
        }
    }

    /// The same piece with its bytes held another way.
    pub fn map<'a, Other>(&'a self, convert: impl FnOnce(&'a [u8]) -> Other) -> Piece<Other> {
        match *self {
            Piece::Data { offset, ref bytes, stamp } => Piece::Data { offset, bytes: convert(bytes.as_ref()), stamp },
            Piece::Gap { offset, length, stamp } => Piece::Gap { offset, length, stamp },
            Piece::Break { offset, length } => Piece::Break { offset, length },
            Piece::Room { time, is_full } => Piece::Room { time, is_full },
            Piece::End { time } => Piece::End { time },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Opening {
    pub ends: [Endpoint; 2],
    pub time: Nanos,
    pub saw_handshake: bool,
    /// Its pieces are the plaintext of TLS.
    pub is_tls: bool,
}

/// What only the source can tell about a connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Path {
    pub heard: [bool; 2],
    /// The side on whose host the capture was taken, if the other is across a network.
    pub near: Option<Side>,
    /// Both sides closed it, or one reset it.
    pub ended: bool,
    /// A reset answered its first packet.
    pub was_refused: bool,
    /// A probed client has yet to read what its socket holds.
    pub has_unread_reply: bool,
}
