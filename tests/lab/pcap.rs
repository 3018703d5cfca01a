//! Capture files made and taken apart by hand, for framings and faults that a lab cannot produce on demand.

use etherparse::PacketBuilder;
use std::net::{IpAddr, SocketAddr};

pub const ETHERNET: u32 = 1;
pub const START: i64 = 1_700_000_000_000_000_000;

#[derive(Clone, Debug)]
pub struct Frame {
    pub time: i64,
    pub data: Vec<u8>,
    pub length: usize,
}

impl Frame {
    pub fn new(time: i64, data: Vec<u8>) -> Frame {
        Frame { time, length: data.len(), data }
    }

    pub fn with(&self, data: Vec<u8>) -> Frame {
        Frame::new(self.time, data)
    }

    pub fn record(&self) -> Vec<u8> {
        [&self.header(1000).map(u32::to_le_bytes).concat()[..], &self.data].concat()
    }

    fn header(&self, tick: i64) -> [u32; 4] {
        [
            (self.time / 1_000_000_000) as u32,
            (self.time % 1_000_000_000 / tick) as u32,
            self.data.len() as u32,
            self.length as u32,
        ]
    }
}

/// The frames of a little-endian pcap file with microsecond stamps.
pub fn frames(mut file: &[u8]) -> Vec<Frame> {
    file = &file[24..];
    let mut frames = Vec::new();
    while let Ok((rest, record)) = pcap_parser::parse_pcap_frame(file) {
        let time = i64::from(record.ts_sec) * 1_000_000_000 + i64::from(record.ts_usec) * 1000;
        frames.push(Frame { time, data: record.data.to_vec(), length: record.origlen as usize });
        file = rest;
    }
    frames
}

pub fn pcap(link: u32, frames: &[Frame]) -> Vec<u8> {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, link].map(u32::to_le_bytes).concat();
    header.into_iter().chain(frames.iter().flat_map(Frame::record)).collect()
}

pub fn big_endian_nanosecond_pcap(link: u32, frames: &[Frame]) -> Vec<u8> {
    let header = [0xa1b2_3c4d, 0x0002_0004, 0, 0, 262_144, link].map(u32::to_be_bytes).concat();
    let record = |frame: &Frame| [&frame.header(1).map(u32::to_be_bytes).concat()[..], &frame.data].concat();
    header.into_iter().chain(frames.iter().flat_map(record)).collect()
}

/// A pcapng section. Interfaces are a link type and the decimal digits of their clock; frames name their interface.
pub fn pcapng(big_endian: bool, interfaces: &[(u16, u8)], frames: &[(u32, Frame)], dropped: Option<u32>) -> Vec<u8> {
    let word = |word: u32| if big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
    let halves = |first: u16, second: u16| match big_endian {
        true => word(u32::from(first) << 16 | u32::from(second)),
        false => word(u32::from(second) << 16 | u32::from(first)),
    };
    let block = |kind: u32, mut body: Vec<u8>| {
        body.resize(body.len().next_multiple_of(4), 0);
        [&word(kind)[..], &word(body.len() as u32 + 12), &body, &word(body.len() as u32 + 12)].concat()
    };
    let mut file = block(0x0a0d_0d0a, [word(0x1a2b_3c4d), halves(1, 0), [0xff; 4], [0xff; 4]].concat());
    for &(link, digits) in interfaces {
        file.extend(block(1, [halves(link, 0), word(0), halves(9, 1), [digits, 0, 0, 0], [0; 4]].concat()));
    }
    for (interface, frame) in frames {
        let ticks = frame.time / 10_i64.pow(9 - u32::from(interfaces[*interface as usize].1));
        let header = [*interface, (ticks >> 32) as u32, ticks as u32, frame.data.len() as u32, frame.length as u32];
        file.extend(block(6, [&header.map(word).concat()[..], &frame.data].concat()));
    }
    if let Some(dropped) = dropped {
        let count = if big_endian { [word(0), word(dropped)] } else { [word(dropped), word(0)] };
        file.extend(block(5, [word(0), word(0), word(0), halves(5, 8), count[0], count[1], [0; 4]].concat()));
    }
    file
}

/// A scripted TCP connection over Ethernet.
pub struct Script {
    pub frames: Vec<Frame>,
    pub now: i64,
    /// The client and the server.
    pub ends: [SocketAddr; 2],
    pub next: [u32; 2],
    pub hop_limits: [u8; 2],
    /// The largest payload of a segment.
    pub segment: usize,
}

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;

impl Script {
    /// A connection that is already open.
    pub fn joined(client: &str, server: &str) -> Script {
        let ends: [SocketAddr; 2] = [client.parse().unwrap(), server.parse().unwrap()];
        let mut random = fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64(format!("{ends:?}").as_bytes()));
        Script {
            frames: Vec::new(),
            now: START,
            ends,
            next: [random.u32(..), random.u32(..)],
            hop_limits: [64; 2],
            segment: 1448,
        }
    }

    pub fn open(client: &str, server: &str) -> Script {
        let mut script = Script::joined(client, server);
        script.handshake();
        script
    }

    pub fn redis() -> Script {
        Script::open("10.0.0.7:50000", "10.0.0.1:6379")
    }

    pub fn handshake(&mut self) -> &mut Script {
        self.packet(CLIENT, "S", b"").packet(SERVER, "SA", b"").packet(CLIENT, "A", b"")
    }

    pub fn send(&mut self, side: usize, bytes: impl AsRef<[u8]>) -> &mut Script {
        bytes.as_ref().chunks(self.segment).fold(self, |script, chunk| script.packet(side, "A", chunk))
    }

    /// A request, as [`super::client::request`] reads it, and the bytes of its reply.
    pub fn call(&mut self, line: &str, reply: impl AsRef<[u8]>) -> &mut Script {
        self.send(CLIENT, super::client::request(line)).send(SERVER, reply)
    }

    pub fn wait(&mut self, millis: i64) -> &mut Script {
        self.now += millis * 1_000_000;
        self
    }

    /// Takes the last packets out of the capture.
    pub fn lose(&mut self, packets: usize) -> &mut Script {
        self.frames.truncate(self.frames.len() - packets);
        self
    }

    pub fn close(&mut self) -> &mut Script {
        self.packet(CLIENT, "FA", b"").packet(SERVER, "FA", b"").packet(CLIENT, "A", b"")
    }

    /// Each packet comes 10 µs after the one before.
    pub fn packet(&mut self, side: usize, flags: &str, payload: &[u8]) -> &mut Script {
        let (from, to) = (self.ends[side], self.ends[1 - side]);
        let link = PacketBuilder::ethernet2([2; 6], [4; 6]);
        let ip = match (from.ip(), to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => link.ipv4(from.octets(), to.octets(), self.hop_limits[side]),
            (IpAddr::V6(from), IpAddr::V6(to)) => link.ipv6(from.octets(), to.octets(), self.hop_limits[side]),
            _ => panic!("two address families"),
        };
        let tcp = flags.chars().fold(ip.tcp(from.port(), to.port(), self.next[side], 65535), |tcp, flag| match flag {
            'S' => tcp.syn(),
            'F' => tcp.fin(),
            'R' => tcp.rst(),
            _ => tcp.ack(self.next[1 - side]),
        });
        let mut data = Vec::with_capacity(tcp.size(payload.len()));
        tcp.write(&mut data, payload).unwrap();
        self.next[side] = self.next[side].wrapping_add(payload.len() as u32 + u32::from(flags.contains(['S', 'F'])));
        self.now += 10_000;
        self.frames.push(Frame::new(self.now, data));
        self
    }

    pub fn pcap(&self) -> Vec<u8> {
        pcap(ETHERNET, &self.frames)
    }
}
