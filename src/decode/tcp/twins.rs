//! Recognises a connection that is seen twice, before and after address translation, by its sequence numbers.

use crate::decode::endpoint::Endpoint;
use crate::decode::stream::{Side, StreamId};
use crate::decode::wire::Segment;
use crate::time::{MILLISECOND, Nanos};
use hashbrown::HashMap;

const MEMORY: Nanos = 50 * MILLISECOND;
const MOST_SIGHTINGS: usize = 8192;

#[derive(Clone, Copy)]
struct Sighting {
    connection: StreamId,
    side: Side,
    source: Endpoint,
    destination: Endpoint,
    time: Nanos,
}

/// The first packets of young connections, by sequence and acknowledgement number.
#[derive(Default)]
pub struct Twins {
    recent: HashMap<(u32, u32), Sighting>,
    older: HashMap<(u32, u32), Sighting>,
}

impl Twins {
    pub fn remember(&mut self, connection: StreamId, side: Side, segment: &Segment) {
        if self.recent.len() >= MOST_SIGHTINGS {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let Segment { source, destination, time, sequence, .. } = *segment;
        let length = (segment.payload.len() + segment.cut) as u32 + u32::from(segment.syn);
        let sighting = Sighting { connection, side, source, destination, time };
        // The second entry finds the twin by the packet that follows, if this packet's copy was not captured.
        for sequence in [sequence, sequence.wrapping_add(length)] {
            self.recent.insert((sequence, segment.ack.unwrap_or(0)), sighting);
        }
    }

    /// The connection, and the side of it, that the first segment between two new addresses really belongs to.
    pub fn find(&self, segment: &Segment) -> Option<(StreamId, Side)> {
        let sequence = segment.sequence;
        let ack = segment.ack.unwrap_or(0);
        let seen = |numbers| self.recent.get(&numbers).or_else(|| self.older.get(&numbers));
        let forward = seen((sequence, ack)).map(|twin| (twin, twin.side, twin.source, twin.destination));
        let backward = || seen((ack, sequence)).map(|twin| (twin, 1 - twin.side, twin.destination, twin.source));
        let (twin, side, source, destination) = forward.or_else(backward)?;
        let translated = (source.host, destination.host) != (segment.source.host, segment.destination.host);
        // Real stacks use options and random numbers. Packet generators use neither, and repeat their numbers.
        let same_client =
            if source.port > destination.port { source == segment.source } else { destination == segment.destination };
        ((segment.time - twin.time).abs() <= MEMORY && translated && (segment.has_options || same_client))
            .then_some((twin.connection, side))
    }
}
