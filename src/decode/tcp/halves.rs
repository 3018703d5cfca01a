//! Finds the other direction of a connection that its client's host redirects, as for a sidecar. A capture there shows
//! the requests with their new destination, and the replies from the address that the client had meant.

use super::flow::Flow;
use crate::decode::endpoint::{Endpoint, Host};
use crate::decode::stream::{Side, StreamId};
use crate::decode::wire::Segment;
use hashbrown::HashMap;

const MOST_SIGHTINGS: usize = 8192;
/// The two directions agree on their sequence numbers this closely.
const NEAR: u32 = 1 << 24;

/// A connection's first packet.
#[derive(Clone, Copy)]
pub struct Half {
    pub connection: StreamId,
    pub side: Side,
    pub flow: Flow,
    pub source: Endpoint,
    sequence: u32,
    ack: Option<u32>,
    is_from_client: bool,
}

/// By the client's socket.
#[derive(Default)]
pub struct Halves {
    recent: HashMap<(Host, u16), Half>,
    older: HashMap<(Host, u16), Half>,
}

impl Halves {
    pub fn remember(&mut self, connection: StreamId, side: Side, segment: &Segment) {
        if self.recent.len() >= MOST_SIGHTINGS {
            self.older = std::mem::take(&mut self.recent);
        }
        let Segment { source, sequence, ack, .. } = *segment;
        let (client, is_from_client) = client_of(segment);
        let half = Half { connection, side, flow: Flow::of(segment), source, sequence, ack, is_from_client };
        self.recent.insert(client, half);
    }

    /// The packet of the other direction that this one goes with.
    pub fn find(&self, segment: &Segment) -> Option<Half> {
        let (client, is_from_client) = client_of(segment);
        let half = self.recent.get(&client).or_else(|| self.older.get(&client))?;
        let is_near = |a: u32, b: u32| a.wrapping_sub(b).min(b.wrapping_sub(a)) < NEAR;
        let fits = is_near(segment.ack?, half.sequence) && half.ack.is_none_or(|ack| is_near(ack, segment.sequence));
        (fits && half.is_from_client != is_from_client).then_some(*half)
    }
}

pub fn is_from_client(segment: &Segment) -> bool {
    if segment.syn { segment.ack.is_none() } else { segment.source.port > segment.destination.port }
}

fn client_of(segment: &Segment) -> ((Host, u16), bool) {
    let client = if is_from_client(segment) { segment.source } else { segment.destination };
    ((client.host, client.port), is_from_client(segment))
}
