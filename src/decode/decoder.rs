//! The decoding stages joined up: packets in, batches of events out.

use super::batcher::{Batcher, Sink};
use super::command::CommandTable;
use super::session::Redis;
use super::tcp::Connections;
use super::tls::Keyring;
use super::wire::{Segment, Wire};
use crate::capture::{KeyLog, Packet, Ports, Quality, Receiver, Secret, Site};
use crate::time::Nanos;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Settings {
    pub commands: CommandTable,
    pub ports: Ports,
    pub key_logs: Vec<Arc<Mutex<KeyLog>>>,
    /// Bytes for connections and their buffers.
    pub memory: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            commands: CommandTable::default(),
            ports: Ports::default(),
            key_logs: Vec::new(),
            memory: crate::memory::Budget::default().connections(),
        }
    }
}

impl Settings {
    pub(super) fn into_protocol(self) -> Redis {
        let mut redis = Redis::new(self.commands, self.ports);
        redis.keyring = Keyring::new(self.key_logs, self.memory / 4);
        redis
    }
}

pub struct Decoder<'a> {
    wire: Wire,
    site: Site,
    reassembled: Vec<u8>,
    connections: Connections<Redis>,
    batcher: Batcher<'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(settings: Settings, sink: Sink<'a>) -> Self {
        let (ports, memory) = (settings.ports.clone(), settings.memory);
        Decoder {
            wire: Wire::default(),
            site: 0,
            reassembled: Vec::new(),
            connections: Connections::new(settings.into_protocol(), ports, memory),
            batcher: Batcher::new(sink),
        }
    }

    #[inline(never)]
    fn any_packet(&mut self, packet: Packet) {
        let quality = &mut self.connections.streams.protocol.output.quality;
        if let Some(segment) = self.wire.segment(packet, &mut self.reassembled, quality) {
            self.connections.add(&at_site(segment, self.site));
        }
    }

    /// Ends the connections that are still open.
    pub fn finish(mut self) {
        self.batcher.close_all(&mut self.connections.streams);
        self.pause();
    }
}

#[inline(always)]
fn at_site(segment: Segment, site: Site) -> Segment {
    if site == 0 {
        return segment;
    }
    Segment { source: segment.source.at_site(site), destination: segment.destination.at_site(site), ..segment }
}

impl Receiver for Decoder<'_> {
    #[inline(always)]
    fn packet(&mut self, packet: Packet) {
        self.batcher.advance(&mut self.connections.streams, packet.time);
        if let Some(segment) = Wire::plain(packet)
            && self.connections.add_to_recent(&at_site(segment, self.site))
        {
            self.quality().counters.packets += 1;
        } else {
            self.any_packet(packet);
        }
        self.batcher.hand_over_if_full(&mut self.connections.streams);
    }

    fn idle(&mut self, now: Nanos) {
        self.batcher.idle(&mut self.connections.streams, now);
    }

    fn pause(&mut self) {
        self.batcher.pause(&mut self.connections.streams);
    }

    #[inline]
    fn site(&mut self, site: Site) {
        self.site = site;
    }

    fn watch(&mut self, ports: &Ports) {
        self.connections.watch(ports.clone());
        self.connections.streams.protocol.servers.watch(ports.clone());
    }

    fn secrets(&mut self, lines: &[u8]) {
        let keyring = &mut self.connections.streams.protocol.keyring;
        String::from_utf8_lossy(lines).lines().filter_map(Secret::parse).for_each(|secret| keyring.add(secret));
    }

    fn note_buffers(&mut self, bytes: usize) {
        self.batcher.source_footprint = self.batcher.source_footprint.max(bytes);
    }

    fn quality(&mut self) -> &mut Quality {
        &mut self.connections.streams.protocol.output.quality
    }

    #[inline]
    fn wants_more(&self) -> bool {
        self.batcher.wants_more
    }
}
