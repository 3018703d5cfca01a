//! Properties: where a stream is cut, and how its segments are shuffled and repeated, changes nothing.

use crate::lab::client::encode;
use crate::lab::pcap::{CLIENT, Frame, SERVER, Script};
use crate::run::decode;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redis_protocol::resp3::types::{OwnedFrame, Resp3Frame};

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let resp = prop::sample::select(vec![
        &b"\r\n"[..],
        b"*2\r\n$3\r\nGET\r\n$1\r\nx\r\n",
        b"+OK\r\n",
        b"$5\r\n",
        b"message",
        b"{t}",
    ]);
    let piece = prop_oneof![resp.prop_map(<[u8]>::to_vec), prop::collection::vec(any::<u8>(), 0..20)];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

/// A reply, encoded by another implementation.
fn reply() -> impl Strategy<Value = Vec<u8>> {
    let leaf = prop_oneof![
        Just(OwnedFrame::Null),
        bytes().prop_map(|data| OwnedFrame::BlobString { data, attributes: None }),
        bytes().prop_map(|data| OwnedFrame::BlobError { data, attributes: None }),
        any::<i64>().prop_map(|data| OwnedFrame::Number { data, attributes: None }),
        any::<bool>().prop_map(|data| OwnedFrame::Boolean { data, attributes: None }),
        (-1e6..1e6).prop_map(|data| OwnedFrame::Double { data, attributes: None }),
        "[a-zA-Z ]{0,120}".prop_map(|data| OwnedFrame::SimpleError { data, attributes: None }),
        "[a-z ]{0,120}".prop_map(|data| OwnedFrame::SimpleString { data: data.into(), attributes: None }),
    ];
    let frame = leaf.prop_recursive(4, 24, 4, |inner| {
        prop::collection::vec(inner, 0..5).prop_map(|data| OwnedFrame::Array { data, attributes: None })
    });
    let prefix = prop::sample::select(vec![
        "",
        "",
        "",
        "|1\r\n+ttl\r\n*1\r\n:3\r\n",
        "%1\r\n=5\r\ntxt:a\r\n",
        "~2\r\n(12345\r\n",
    ]);
    (prefix, frame).prop_map(|(prefix, frame)| {
        let mut bytes = vec![0; frame.encode_len(false)];
        let length = redis_protocol::resp3::encode::complete::encode(&mut bytes, &frame, false).unwrap();
        [prefix.as_bytes(), &bytes[..length]].concat()
    })
}

/// A request, its number of keys, and its reply.
fn exchange() -> impl Strategy<Value = (Vec<u8>, u32, Vec<u8>)> {
    let forms = [
        ("GET k", 1),
        ("SET k v EX 10", 1),
        ("MSET k v k v", 2),
        ("MGET k k", 2),
        ("EVAL v 2 k k v", 2),
        ("OBJECT FREQ k", 1),
        ("XREAD BLOCK 1 STREAMS k v", 1),
        ("NOSUCH v", 0),
    ];
    let array = (prop::sample::select(forms.to_vec()), prop::collection::vec(bytes(), 6)).prop_map(
        |((form, keys), fillers)| {
            (
                encode(
                    form.split(' ')
                        .zip(&fillers)
                        .map(|(word, filler)| if matches!(word, "k" | "v") { filler } else { word.as_bytes() }),
                ),
                keys,
            )
        },
    );
    let inline = "[a-z]{1,9}".prop_map(|key| (format!("set \"{key}\\x00\" 'a b'\r\n").into_bytes(), 1));
    (prop_oneof![5 => array, 1 => inline], reply()).prop_map(|((request, keys), reply)| (request, keys, reply))
}

/// All that is known of each exchange, but for its times.
fn facts(frames: &[Frame]) -> Vec<String> {
    let (exchanges, quality) = decode(frames);
    assert_eq!(
        quality.counters.missing_bytes + quality.counters.malformed_frames + quality.counters.unattributed_bytes,
        0
    );
    let describe = |it: &resptap::decode::session::Exchange| {
        let (request, answer) = (&it.request, it.answer.map(|answer| (answer.bytes, answer.elements, answer.outcome)));
        format!(
            "{:?}",
            (
                &request.command.name,
                request.bytes,
                it.keys().map(|key| (key.name, key.request_bytes, key.reply_bytes, key.outcome)).collect::<Vec<_>>(),
                request.script(),
                request.ttl_ms(),
                request.blocking,
                answer,
                it.grade
            )
        )
    };
    exchanges.iter().map(describe).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn cutting_anywhere_changes_nothing(exchanges in prop::collection::vec(exchange(), 1..8), seed: u64, longest in 1..60_usize) {
        let streams = [CLIENT, SERVER].map(|side| exchanges.iter().flat_map(|it| [&it.0, &it.2][side].clone()).collect::<Vec<_>>());
        let mut whole = Script { segment: 60_000, ..Script::redis() };
        whole.send(CLIENT, &streams[CLIENT]).send(SERVER, &streams[SERVER]).close();
        let sizes = decode(&whole.frames).0.into_iter().map(|it| (it.request.bytes as usize, it.request.names.key_count(), it.answer.unwrap().bytes as usize));
        prop_assert_eq!(sizes.collect::<Vec<_>>(), exchanges.iter().map(|it| (it.0.len(), it.1, it.2.len())).collect::<Vec<_>>());

        let (mut cut, mut random) = (Script::joined("[::7]:50000", "[::1]:7000"), fastrand::Rng::with_seed(seed));
        cut.next = [u32::MAX - random.u32(..200), u32::MAX - random.u32(..200)];
        cut.handshake();
        let mut frames = std::mem::take(&mut cut.frames);
        for (side, stream) in streams.iter().enumerate() {
            let mut at = 0;
            while at < stream.len() {
                let (overlap, end) = (random.usize(..=at.min(3)), stream.len().min(at + random.usize(1..=longest)));
                cut.next[side] = cut.next[side].wrapping_sub(overlap as u32);
                cut.send(side, &stream[at - overlap..end]);
                at = end;
            }
        }
        cut.close();
        prop_assert_eq!(facts(&[&frames[..], &cut.frames].concat()), facts(&whole.frames));

        cut.frames = cut.frames.iter().flat_map(|frame| vec![frame.clone(); 1 + random.usize(..5) / 4]).collect();
        cut.frames.chunks_mut(6).for_each(|window| random.shuffle(window));
        frames.append(&mut cut.frames);
        prop_assert_eq!(facts(&frames), facts(&whole.frames));
    }
}
