//! Any bytes as the two streams of a connection, with any cuts, gaps, pauses and acknowledgements.
#![no_main]

use resptap::endpoint::Endpoint;
use resptap::session::{Event, Redis};
use resptap::tcp::{Opening, Path, Piece, Protocol, Stamp};

// The input is pieces that 0xff divides. The first byte of each says what to do with it.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut redis = Redis::new(Default::default(), Default::default());
    let ends = ["10.0.0.7:50000", "10.0.0.1:6379"].map(|end| Endpoint::parse(end).unwrap());
    let mut session = redis.open(Opening { ends, time: 1, saw_handshake: input.len() % 4 != 0 });
    let (mut offsets, mut time, path) = ([1 << 40; 2], 1, Path { heard: [true; 2], near: None, ended: input.len() % 3 == 0 });
    for (&action, bytes) in input.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first) {
        let side = usize::from(action & 1);
        let (offset, length) = (offsets[side], bytes.len() as u64);
        let stamp = Stamp { time, ack: offsets[1 - side] - u64::from(action >> 6) * 9, goes_on: action & 2 != 0 };
        offsets[side] += length;
        time += if action & 32 == 0 { 1000 } else { 700_000_000 };
        match action >> 1 & 15 {
            _ if length == 0 => redis.tick(&mut session, time, path),
            13 => redis.shed(&mut session),
            kind @ 14.. => redis.piece(&mut session, side, Piece::Gap { offset, length, stamp: (kind == 14).then_some(stamp) }),
            _ => redis.piece(&mut session, side, Piece::Data { offset, bytes, stamp }),
        }
    }
    redis.close(session, time, path);
    for event in &redis.output.events {
        if let Event::Exchange(exchange) = event {
            assert!(exchange.keys().map(|key| key.request_bytes).sum::<u64>() <= exchange.request.bytes);
        }
    }
});
