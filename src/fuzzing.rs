//! What `tests/fuzz` runs. None of it may panic or hang, whatever the bytes.

use crate::analysis::{Analysis, Analyzer};
use crate::capture::{Files, Input};
use crate::decode::session::{Event, Redis};
use crate::decode::stream::{Opening, Path, Piece, Protocol, Stamp};
use crate::decode::{Endpoint, pipeline};
use crate::report::Report;

/// A capture file, through to the report. What is saved of it must open again.
pub fn packets(file: &[u8]) {
    let Ok(files) = Files::open([Input::new("fuzz", std::io::Cursor::new(file.to_vec()))], false) else { return };
    let mut analyzer = Analyzer::default();
    let count = |batch: &mut _| {
        analyzer.add(batch);
        true
    };
    if pipeline::run(files, Default::default(), false, count).is_ok() {
        let mut saved = Vec::new();
        crate::saved::write(&analyzer.finish(5), &mut saved).unwrap();
        show(crate::saved::read(&saved[..]).unwrap());
    }
}

fn show(mut analysis: Analysis) {
    let report = Report::new(&mut analysis, &Default::default(), Default::default());
    serde_json::to_writer(std::io::sink(), &report).unwrap();
}

/// The two streams of a connection, with any cuts, gaps, pauses and acknowledgements.
///
/// The input is pieces that 0xff divides. The first byte of each says what to do with it.
pub fn streams(input: &[u8]) {
    let mut redis = Redis::new(Default::default(), Default::default());
    let ends = ["10.0.0.7:50000", "10.0.0.1:6379"].map(|end| Endpoint::parse(end).unwrap());
    let mut session = redis.open(Opening { ends, time: 1, saw_handshake: !input.len().is_multiple_of(4) });
    let path = Path { heard: [true; 2], near: None, ended: input.len().is_multiple_of(3) };
    let mut offsets = [1 << 40; 2];
    let mut time = 1;
    for (&action, bytes) in input.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first) {
        let side = usize::from(action & 1);
        let offset = offsets[side];
        let length = bytes.len() as u64;
        let stamp = Stamp { time, ack: offsets[1 - side] - u64::from(action >> 6) * 9, goes_on: action & 2 != 0 };
        offsets[side] += length;
        time += if action & 32 == 0 { 1000 } else { 700_000_000 };
        match action >> 1 & 15 {
            _ if length == 0 => redis.tick(&mut session, time, path),
            13 => redis.shed(&mut session),
            kind @ 14.. => {
                redis.piece(&mut session, side, Piece::Gap { offset, length, stamp: (kind == 14).then_some(stamp) })
            }
            _ => redis.piece(&mut session, side, Piece::Data { offset, bytes, stamp }),
        }
    }
    redis.close(session, time, path);
    for event in &redis.output.events {
        if let Event::Exchange(exchange) = event {
            assert!(exchange.keys().map(|key| key.request_bytes).sum::<u64>() <= exchange.request.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capture_with_random_faults_is_survived() {
        let sound = zstd::decode_all(&include_bytes!("../fixtures/lockstep.pcap.zst")[..]).unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..40 {
            let mut bytes = sound[..6000].to_vec();
            (0..20).for_each(|_| bytes[random.usize(24..6000)] = random.u8(..));
            packets(&bytes);
            streams(&bytes);
        }
    }
}
