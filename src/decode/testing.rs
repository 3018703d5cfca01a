//! Decoding for tests.

use super::decoder::{Batch, Decoder, Settings};
use crate::capture::{LinkType, Packet, Receiver};
use crate::lab::pcap::{self, Frame};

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
