//! Reassembly, on segments made by hand.

use super::connection::{Arrival, Connection};
use crate::decode::endpoint::Endpoint;
use crate::decode::stream::{Piece, Side};
use crate::decode::wire::Segment;
use crate::time::{MILLISECOND, Nanos};
use std::net::IpAddr;

/// Both streams wrap their sequence numbers after four bytes.
const FIRST: u32 = u32::MAX - 3;

fn segment(millis: Nanos, offset: u32, ack: u32, payload: &[u8]) -> Segment<'_> {
    let socket = Endpoint { host: IpAddr::from([10, 0, 0, 1]).into(), port: 1 };
    Segment {
        time: (1 + millis) * MILLISECOND,
        source: socket,
        destination: socket,
        sequence: FIRST.wrapping_add(offset),
        ack: Some(FIRST.wrapping_add(ack)),
        syn: false,
        fin: false,
        rst: false,
        psh: true,
        is_full: false,
        payload,
        cut: 0,
        has_options: true,
        ip_id: millis as u16,
        hop_limit: 64,
        outgoing: false,
    }
}

/// A connection after its handshake. In what it has delivered, `_` is a lost byte and `.` an end.
struct Open {
    connection: Connection,
    delivered: String,
}

fn write(delivered: &mut String) -> impl FnMut(Side, Piece<&[u8]>) {
    |_, piece| match piece {
        Piece::Data { bytes, .. } => delivered.push_str(str::from_utf8(bytes).unwrap()),
        Piece::Gap { length, .. } | Piece::Break { length, .. } => delivered.push_str(&"_".repeat(length as usize)),
        Piece::Room { is_full, .. } => delivered.push(if is_full { '[' } else { ']' }),
        Piece::End { .. } => delivered.push('.'),
    }
}

impl Open {
    fn new() -> Open {
        let mut open = Open { connection: Connection::default(), delivered: String::new() };
        open.add(0, Segment { syn: true, ack: None, ..segment(0, u32::MAX, 0, b"") });
        open.add(1, Segment { syn: true, ..segment(0, u32::MAX, 0, b"") });
        open.add(0, segment(0, 0, 0, b""));
        open
    }

    fn add(&mut self, side: Side, segment: Segment) -> Arrival {
        self.connection.add(side, &segment, &mut write(&mut self.delivered))
    }

    fn at(&mut self, millis: Nanos) -> &str {
        self.connection.resolve((1 + millis) * MILLISECOND, false, &mut write(&mut self.delivered));
        &self.delivered
    }

    fn end(mut self) -> String {
        self.connection.flush(&mut write(&mut self.delivered));
        self.delivered
    }
}

#[test]
fn any_overlapping_segments_in_any_order_give_the_bytes_that_they_cover() {
    let stream = b"abcdefghijklmnopqrstuvwxyz";
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut open = Open::new();
        let mut model = [b'_'; 26];
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..26);
            let range = start..random.usize(start + 1..=26.min(start + 8));
            model[range.clone()].copy_from_slice(&stream[range.clone()]);
            open.add(0, segment(1, start as u32, 0, &stream[range]));
        }
        assert_eq!(open.end(), str::from_utf8(&model).unwrap().trim_end_matches('_'));
    }
}

#[test]
fn a_reply_waits_for_the_request_that_it_acknowledges() {
    let mut open = Open::new();
    open.add(1, segment(1, 0, 3, b"REPLY"));
    assert_eq!(open.at(1), "");
    open.add(0, segment(2, 0, 0, b"ask"));
    assert_eq!(open.at(2), "askREPLY");
}

#[test]
fn an_acknowledged_hole_is_soon_lost_and_another_waits_for_its_retransmission() {
    let mut open = Open::new();
    open.add(0, segment(0, 2, 0, b"cd"));
    assert_eq!(open.at(2999), "");
    assert_eq!(open.at(3000), "__cd");

    let mut open = Open::new();
    open.add(0, segment(0, 2, 0, b"cd"));
    open.add(1, segment(0, 0, 4, b""));
    assert_eq!(open.at(19), "");
    assert_eq!(open.at(20), "__cd");
}

#[test]
fn a_repeat_is_a_copy_a_retransmission_or_a_keep_alive() {
    let mut open = Open::new();
    let repeats = [segment(5, 0, 0, b"ab"), segment(5, 0, 0, b"ab"), segment(6, 0, 0, b"ab"), segment(900, 1, 0, b"?")];
    let arrivals = repeats.map(|segment| open.add(0, segment));
    assert_eq!(arrivals, [Arrival::Ordinary, Arrival::Copy, Arrival::Retransmission, Arrival::Ordinary]);
    assert_eq!(open.end(), "ab");
}

#[test]
fn a_cut_payload_is_a_gap_and_a_fin_is_no_byte() {
    let mut open = Open::new();
    open.add(0, Segment { cut: 3, fin: true, ..segment(1, 0, 0, b"ab") });
    open.add(1, Segment { fin: true, ..segment(2, 0, 6, b"R") });
    assert!(open.connection.path.ended);
    assert_eq!(open.end(), "ab___.R.");
}

#[test]
fn ports_are_reused_by_a_new_syn_or_by_data_from_far_away() {
    let is_new = |segment: Segment, is_closed| Open::new().connection.is_superseded_by(0, &segment, is_closed);
    assert!(!is_new(Segment { syn: true, ..segment(1, u32::MAX, 0, b"") }, false));
    assert!(is_new(Segment { syn: true, ..segment(1, 77, 0, b"") }, false));
    assert!(!is_new(segment(1, 1 << 20, 0, b"ab"), false) && is_new(segment(1, 1 << 20, 0, b"ab"), true));
    assert!(is_new(segment(1, 1 << 31, 0, b"ab"), false) && !is_new(segment(1, 1 << 31, 0, b"?"), false));
}

#[test]
fn a_window_that_closes_and_opens_is_told_once_each_time() {
    let mut open = Open::new();
    for (millis, is_full) in (1..).zip([true, true, false, false]) {
        open.add(0, Segment { is_full, ..segment(millis, 0, 0, b"") });
    }
    open.add(0, Segment { is_full: true, rst: true, ..segment(9, 0, 0, b"") });
    assert_eq!(open.delivered, "[]");
}
