//! IP fragment reassembly.

use super::datagram::{Datagram, Fragment};
use crate::decode::endpoint::Host;
use crate::time::{Nanos, SECOND};
use hashbrown::HashMap;

const MOST_BYTES: usize = 4 << 20;
/// What a piece costs beyond its bytes.
const OVERHEAD: usize = 256;
const MOST_PIECES: usize = 1024;
/// Short, because a busy host reuses an identifier within seconds.
const LIFETIME: Nanos = SECOND;

#[derive(Default)]
pub struct Fragments {
    unfinished: HashMap<(Host, Host, u8, u32), Pieces>,
    bytes: usize,
}

#[derive(Default)]
struct Pieces {
    started: Nanos,
    /// In order of offset.
    pieces: Vec<(usize, Vec<u8>)>,
    length: Option<usize>,
}

impl Fragments {
    /// Keeps within the memory limit, and says whether that cost datagrams that could still have been completed.
    pub fn make_room(&mut self, now: Nanos) -> bool {
        if self.bytes < MOST_BYTES {
            return false;
        }
        self.unfinished.retain(|_, datagram| now - datagram.started < LIFETIME);
        self.bytes = self.unfinished.values().map(Pieces::size).sum();
        let full = self.bytes > MOST_BYTES / 2;
        if full {
            *self = Fragments::default();
        }
        full
    }

    /// Returns the whole payload once its last piece is here.
    pub fn add(&mut self, datagram: &Datagram, fragment: Fragment, now: Nanos) -> Option<Vec<u8>> {
        let identity = (datagram.source, datagram.destination, datagram.protocol.0, datagram.id);
        let entry = self.unfinished.entry(identity).or_default();
        if entry.pieces.is_empty() || now - entry.started >= LIFETIME || entry.pieces.len() >= MOST_PIECES {
            self.bytes -= entry.size();
            *entry = Pieces { started: now, ..Pieces::default() };
        }
        if !fragment.more {
            entry.length = Some(fragment.offset + datagram.payload.len() + datagram.cut);
        }
        let place = entry.pieces.partition_point(|(offset, _)| *offset <= fragment.offset);
        entry.pieces.insert(place, (fragment.offset, datagram.payload.to_vec()));
        self.bytes += datagram.payload.len() + OVERHEAD;
        let whole = entry.join()?;
        self.bytes -= self.unfinished.remove(&identity)?.size();
        Some(whole)
    }
}

impl Pieces {
    fn size(&self) -> usize {
        self.pieces.iter().map(|(_, bytes)| bytes.len() + OVERHEAD).sum()
    }

    fn join(&self) -> Option<Vec<u8>> {
        let length = self.length?;
        let reach = |end, (offset, bytes): &(usize, Vec<u8>)| (*offset <= end).then(|| end.max(offset + bytes.len()));
        self.pieces.iter().try_fold(0, reach).filter(|&end| end == length)?;
        let mut whole = Vec::new();
        for (offset, bytes) in &self.pieces {
            whole.extend_from_slice(bytes.get(whole.len() - offset..).unwrap_or_default());
        }
        Some(whole)
    }
}
