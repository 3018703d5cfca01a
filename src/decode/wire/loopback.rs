//! What a packet shows of a loopback connection, by which files of one host are recognised.

use super::unwrap::Wire;
use crate::capture::{Packet, Sighting};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub fn sight_loopback(packet: Packet) -> Option<Sighting> {
    let mut reassembled = Vec::new();
    let segment = Wire::default().segment(packet, &mut reassembled, &mut Default::default())?;
    let mut ends = [segment.source, segment.destination];
    let mut positions = [segment.sequence, segment.ack?];
    if !ends.iter().any(|end| end.host.is_loopback()) {
        return None;
    }
    if ends[0] > ends[1] {
        ends.reverse();
        positions.reverse();
    }
    Some(Sighting { ends: BuildHasherDefault::<DefaultHasher>::default().hash_one(ends), positions })
}
