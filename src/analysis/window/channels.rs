//! What was published to each channel, and what that made the server send.

use super::senders::Senders;
use crate::analysis::stats::{Chunk, Item, ServerId};
use crate::analysis::summary::{Counted, Distinct, Top};
use crate::decode::command::Role;
use crate::decode::session::{Event, Label};
use crate::time::Span;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const MOST_CHANNELS: usize = 256;

#[derive(Default)]
pub struct Broadcast {
    pub channel: Vec<u8>,
    pub server: ServerId,
    pub span: Span,
    pub publishes: u64,
    pub publishers: Senders,
    pub server_ns: u64,
    pub deliveries: u64,
    pub bytes: u64,
    /// The connections that it was delivered to.
    pub receivers: Distinct,
}

impl Counted for Broadcast {
    fn count(&self) -> u64 {
        self.deliveries + self.publishes
    }
}

/// By a hash of the name and the server.
pub struct Channels(pub Top<u64, Broadcast>);

impl Default for Channels {
    fn default() -> Self {
        Channels(Top::new(MOST_CHANNELS))
    }
}

impl Channels {
    pub fn add(&mut self, chunk: &Chunk) {
        for &Item { event, server, .. } in chunk.unusual() {
            match event {
                Event::Exchange(exchange) if exchange.request.command.role == Role::Publish => {
                    let Some(channel) = exchange.request.names.labels(Label::Channel).next() else { continue };
                    let row = self.row(channel, server);
                    row.publishes += 1;
                    row.publishers.add(exchange.link.client.host);
                    row.server_ns += exchange.server_ns();
                }
                Event::Delivered { link, time, channel, bytes } => {
                    let row = self.row(channel, server);
                    row.span.add(*time);
                    row.deliveries += 1;
                    row.bytes += bytes;
                    row.receivers.add(xxh3_64_with_seed(&link.client.host.octets(), link.client.port.into()));
                }
                _ => {}
            }
        }
    }

    fn row(&mut self, channel: &[u8], server: ServerId) -> &mut Broadcast {
        let row = self.0.row(&xxh3_64_with_seed(channel, server.into()));
        if row.count() == 0 {
            *row =
                Broadcast { channel: channel.into(), server, receivers: Distinct::estimate(), ..Broadcast::default() };
        }
        row
    }
}
