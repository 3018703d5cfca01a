//! Frames made by hand. `tests/suite/framings.rs` wraps a whole capture in every link type and tunnel.

use super::unwrap::Wire;
use crate::capture::{Limit, LinkType, Packet, Quality};
use crate::time::{Nanos, SECOND};
use etherparse::PacketBuilder;

fn ipv4(payload: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4([10, 0, 0, 7], [10, 0, 0, 1], 64).tcp(50_000, 6379, 1, 1).write(&mut packet, payload).unwrap();
    packet
}

/// A part of an IPv4 packet's payload, which starts at a multiple of eight.
fn fragment(packet: &[u8], id: u16, part: std::ops::Range<usize>) -> Vec<u8> {
    let mut fragment = [&packet[..20], &packet[20..][part.clone()]].concat();
    let more = u16::from(20 + part.end < packet.len()) << 13;
    let fields = [fragment.len() as u16, id, more | (part.start / 8) as u16];
    fragment[2..8].copy_from_slice(&fields.map(u16::to_be_bytes).concat());
    fragment
}

#[derive(Default)]
struct Tap {
    wire: Wire,
    quality: Quality,
    time: Nanos,
}

impl Tap {
    /// The payload, and how much more was sent.
    fn take(&mut self, data: &[u8], length: usize) -> Option<(Vec<u8>, usize)> {
        let packet = Packet { time: self.time, link: LinkType::RawIp, data, length: length.max(data.len()) };
        self.wire.segment(packet, &mut Vec::new(), &mut self.quality).map(|it| (it.payload.to_vec(), it.cut))
    }
}

#[test]
fn padding_is_dropped_a_cut_is_measured_and_offload_has_no_length() {
    let mut tap = Tap::default();
    let mut packet = ipv4(b"PING");
    assert_eq!(tap.take(&[&packet[..], &[0; 6]].concat(), 0), Some((b"PING".to_vec(), 0)));
    assert_eq!(tap.take(&packet[..41], 44), Some((b"P".to_vec(), 3)));
    packet[2..4].fill(0);
    assert_eq!(tap.take(&packet, 9044), Some((b"PING".to_vec(), 9000)));
    assert_eq!(tap.take(&packet[..30], 44), None);
    assert_eq!((tap.quality.counters.truncated_packets, tap.quality.counters.unreadable_packets), (3, 1));
}

#[test]
fn fragments_join_in_any_order_but_not_after_their_time() {
    let packet = ipv4(b"0123456789");
    let [first, second, last] = [0..16, 8..24, 24..30].map(|part| fragment(&packet, 1, part));
    let mut tap = Tap::default();
    assert_eq!([&last, &first, &second].map(|it| tap.take(it, 0)), [None, None, Some((b"0123456789".to_vec(), 0))]);
    assert_eq!([&first, &second].map(|it| tap.take(it, 0)), [None, None]);
    tap.time += SECOND;
    assert_eq!(tap.take(&last, 0), None);
}

#[test]
fn unfinished_fragments_are_bounded_and_the_limit_is_named() {
    let packet = ipv4(&[0; 2000]);
    let mut tap = Tap::default();
    (0..5000).for_each(|id| assert_eq!(tap.take(&fragment(&packet, id, 0..1024), 0), None));
    assert_eq!(tap.quality.limits_passed, [(Limit::Fragments, 1)].into());
}

#[test]
fn four_tunnels_are_opened_and_a_fifth_is_not() {
    let wrapped = |inner: Vec<u8>, _| {
        let mut outer = [&inner[..20], &inner[..]].concat();
        outer[2..4].fill(0);
        outer[9] = etherparse::IpNumber::IPV4.0;
        outer
    };
    assert_eq!(
        [4, 5].map(|depth| Tap::default().take(&(0..depth).fold(ipv4(b"x"), wrapped), 0).is_some()),
        [true, false]
    );
}
