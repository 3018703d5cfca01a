//! Events for tests: from packets, or from a scene that has none.

use super::batcher::Batch;
use super::decoder::{Decoder, Settings};
use super::endpoint::{Endpoint, Host};
use super::session::{Output, Redis};
use super::stream::{Opening, Path, Piece, Side, Stamp, Streams, Transport};
use crate::capture::{LinkType, Packet, Receiver};
use crate::lab::pcap::{self, Frame};
use crate::time::{MILLISECOND, Nanos};
use std::net::IpAddr;

pub fn fixture_frames(name: &str) -> Vec<Frame> {
    pcap::frames(&zstd::decode_all(std::fs::File::open(format!("fixtures/{name}.pcap.zst")).unwrap()).unwrap())
}

/// Feeds Ethernet frames to the decoder.
pub fn feed(frames: &[Frame], mut take: impl FnMut(&mut Batch)) {
    let mut sink = |batch: &mut Batch| {
        take(batch);
        true
    };
    let mut decoder = Decoder::new(Settings::default(), &mut sink);
    for frame in frames {
        decoder.packet(Packet { time: frame.time, link: LinkType::Ethernet, data: &frame.data, length: frame.length });
    }
    decoder.finish();
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Conn {
    pub client: Host,
    pub port: u16,
    pub server: Endpoint,
}

impl From<u8> for Conn {
    /// From `10.0.1.<host>` to a standalone server.
    fn from(host: u8) -> Conn {
        Conn {
            client: IpAddr::from([10, 0, 1, host]).into(),
            port: 0,
            server: Endpoint::parse("10.0.0.1:6379").unwrap(),
        }
    }
}

/// A source whose pieces come in order.
struct InOrder {
    conn: Conn,
    sent: [u64; 2],
    has_ended: bool,
}

impl Transport for InOrder {
    type Key = Conn;

    fn keys(&self) -> impl Iterator<Item = Conn> {
        [self.conn].into_iter()
    }

    fn path(&self) -> Path {
        Path { heard: [true; 2], ended: self.has_ended, ..Path::default() }
    }
}

/// What each side says and when, in milliseconds from the start and in any order. To say nothing is to hang up.
#[derive(Default)]
pub struct Scene(Vec<(Nanos, Conn, Side, Vec<u8>)>);

/// What a client says to close its window, and to open it.
const ROOM: [&[u8]; 2] = [b"full", b"room"];

impl Scene {
    /// An even load of so many commands a second.
    pub fn with_background(millis: i64, rate: i64) -> Scene {
        let mut scene = Scene::default();
        for id in 0..millis * rate / 1000 {
            scene.call(id * 1000 / rate, Conn::from(1), &format!("GET user:{id}"), "$1\r\nv\r\n");
        }
        scene
    }

    /// The same on three nodes.
    pub fn with_cluster(millis: i64, rate: i64) -> Scene {
        let mut scene = Scene::default();
        for id in 0..millis * rate / 1000 {
            scene.call_owner(id * 1000 / rate, 1, &format!("GET user:{id}"), "$1\r\nv\r\n");
        }
        scene
    }

    pub fn ask(&mut self, millis: i64, conn: Conn, line: &str) {
        self.ask_at(millis * MILLISECOND, conn, line);
    }

    pub fn answer(&mut self, millis: i64, conn: Conn, reply: &str) {
        self.answer_at(millis * MILLISECOND, conn, reply);
    }

    pub fn ask_at(&mut self, time: Nanos, conn: Conn, line: &str) {
        self.0.push((time, conn, 0, crate::lab::client::request(line)));
    }

    pub fn answer_at(&mut self, time: Nanos, conn: Conn, reply: &str) {
        self.0.push((time, conn, 1, reply.into()));
    }

    /// The reply takes 20 µs.
    pub fn call(&mut self, millis: i64, conn: Conn, line: &str, reply: &str) {
        self.ask(millis, conn, line);
        self.answer_at(millis * MILLISECOND + 20_000, conn, reply);
    }

    /// The same to the node that owns the line's second word.
    pub fn call_owner(&mut self, millis: i64, host: u8, line: &str, reply: &str) {
        let slot = super::key::slot(line.split(' ').nth(1).unwrap().as_bytes());
        let conn = Conn::from(host);
        let server = Endpoint { port: 7001 + (usize::from(slot) * 3 / super::key::SLOTS) as u16, ..conn.server };
        self.call(millis, Conn { server, ..conn }, line, reply);
    }

    pub fn stop_reading(&mut self, millis: i64, length: i64, conn: Conn) {
        let steps = [millis, millis + length].into_iter().zip(ROOM);
        self.0.extend(steps.map(|(millis, word)| (millis * MILLISECOND, conn, 0, word.into())));
    }

    pub fn hang_up(&mut self, millis: i64, conn: Conn) {
        self.0.push((millis * MILLISECOND, conn, 0, Vec::new()));
    }

    pub fn play(mut self, mut take: impl FnMut(&mut Batch)) {
        self.0.sort_by_key(|step| step.0);
        let mut streams = Streams::new(Redis::new(Default::default(), Default::default()), usize::MAX);
        let mut watched_until = None;
        let mut hops = super::hops::Hops::default();
        let mut hand_over = |streams: &mut Streams<InOrder, Redis>, time: Nanos, is_last: bool| {
            let servers = streams.protocol.servers.count();
            // Proxies show in a batch, and not in one exchange.
            if servers > 1
                && !is_last
                && streams.protocol.output.events.len() < 64
                && watched_until > Some(time - 50 * MILLISECOND)
            {
                return;
            }
            let Output { mut events, quality, .. } = std::mem::take(&mut streams.protocol.output);
            let start = watched_until.unwrap_or(time);
            let end = hops.pass(&mut events, servers, (!is_last).then_some(time)).clamp(start, time);
            watched_until = Some(end);
            take(&mut Batch { events, quality, span: Some((start, end)), ..Batch::default() });
        };
        let mut time = pcap::START;
        for (offset, conn, side, bytes) in self.0 {
            time = pcap::START + offset;
            streams.advance(time);
            let (id, _) = streams.find(&conn).unwrap_or_else(|| {
                let ends = [Endpoint { host: conn.client, port: conn.port }, conn.server];
                let id = streams.open(
                    Opening { ends, time, saw_handshake: true, is_tls: false },
                    InOrder { conn, sent: [0; 2], has_ended: false },
                );
                streams.name(conn, id, 0);
                (id, 0)
            });
            streams.deliver(id, |source, out| {
                if ROOM.contains(&&bytes[..]) {
                    return out(side, Piece::Room { time, is_full: bytes == ROOM[0] });
                }
                let stamp = Stamp { time, ack: source.sent[1 - side], ..Stamp::default() };
                let offset = source.sent[side];
                source.sent[side] += bytes.len() as u64;
                source.has_ended = bytes.is_empty();
                out(
                    side,
                    if bytes.is_empty() { Piece::End { time } } else { Piece::Data { offset, bytes: &bytes, stamp } },
                );
            });
            hand_over(&mut streams, time, false);
        }
        while streams.close_last() {}
        hand_over(&mut streams, time, true);
    }
}
