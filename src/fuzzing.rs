//! What `tests/fuzz` runs. None of it may panic or hang, whatever the bytes.

use crate::analysis::{Analysis, Analyzer, Part, merge};
use crate::capture::{Files, Input};
use crate::decode::session::{Event, Redis};
use crate::decode::stream::{Opening, Path, Piece, Protocol, Stamp};
use crate::decode::tls::Keyring;
use crate::decode::tls::testing::{Peers, SUITES};
use crate::decode::{Endpoint, pipeline};
use crate::output::Format;
use crate::report::Report;
use crate::report::diff::{Diff, Limits};
use crate::report::redact::{Redactor, Secret};
use std::sync::LazyLock;

/// A capture file, through to the report. What is saved of it must open again.
pub fn packets(file: &[u8]) {
    let Ok(files) = Files::open([Input::new("fuzz", std::io::Cursor::new(file.to_vec()))], false) else { return };
    analyze(files).into_iter().for_each(|analysis| show(crate::saved::read(&saved(&analysis)[..]).unwrap()));
}

fn analyze(files: Files) -> anyhow::Result<Analysis> {
    let mut analyzer = Analyzer::default();
    pipeline::run(files, Default::default(), false, |batch| {
        analyzer.add(batch);
        true
    })?;
    Ok(analyzer.finish(5))
}

fn saved(analysis: &Analysis) -> Vec<u8> {
    let mut file = Vec::new();
    crate::saved::write(analysis, &mut file).unwrap();
    file
}

fn show(mut analysis: Analysis) {
    let report = Report::new(&mut analysis, &Default::default(), Default::default());
    for format in [Format::Text, Format::Json, Format::Csv, Format::Markdown] {
        crate::output::write_report(&report, format, Default::default(), &mut std::io::sink()).unwrap();
    }
}

/// The content of a file in each format version, with every kind of evidence.
static CONTENTS: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let old = include_bytes!("../fixtures/version-1-filtered.resptap");
    let files = Files::open([Input::new("troubles", &include_bytes!("../fixtures/troubles.pcap.zst")[..])], false);
    let mut analysis = analyze(files.unwrap()).unwrap();
    // Rows that repeat would take most of the changes.
    let whole = &mut analysis.whole;
    whole.keys.rows.retain(|_, key| key.usage.counts.count > 100);
    whole.slots.values_mut().for_each(|slots| slots.retain(|slot, _| slot % 64 == 13));
    whole.timeline.widen_to(10 * crate::time::SECOND);
    whole.slowest.truncate(2);
    [&old[..], &saved(&analysis)].map(|file| zstd::decode_all(&file[12..]).unwrap())
});

/// A summary whose checksum is right and whose content is not. It is refused, or it can be shown, merged and compared.
///
/// The first byte picks the version. Each eight after it give a place, how many bytes go, and what takes their place.
pub fn summaries(input: &[u8]) {
    let Some((&first, changes)) = input.split_first() else { return };
    let version = if first % 16 == 0 { 1_u32 } else { 2 };
    let mut content = CONTENTS[version as usize - 1].clone();
    for &[a, b, c, lengths, ref bytes @ ..] in changes.as_chunks::<8>().0 {
        let start = u32::from_le_bytes([a, b, c, 0]) as usize % (content.len() - 3);
        let new = &bytes[..usize::from(lengths >> 2) % 4 + 1];
        let gone = if lengths & 16 == 0 { new.len().min(3) } else { usize::from(lengths % 4) };
        content.splice(start..start + gone, new.iter().copied());
    }
    let file =
        [&crate::saved::MAGIC[..], &version.to_le_bytes(), &zstd::encode_all(&content[..], -5).unwrap()].concat();
    let Ok(analysis) = crate::saved::read(&file[..]) else { return };
    let limits = Limits::USUAL;
    let mut doubled = merge(["a", "b"].map(|name| Part::new(name, analysis.clone())).into()).unwrap();
    doubled.keep_within(0);
    let diff = Diff::new(analysis.clone(), doubled.clone(), &Default::default(), &limits, Default::default());
    crate::output::write_diff(&diff, Format::Text, Default::default(), &mut std::io::sink()).unwrap();
    Redactor::new(Secret::new(b"any secret").unwrap()).redact([&mut doubled]);
    [analysis, doubled].into_iter().for_each(show);
}

/// The two streams of a connection, with any cuts, gaps, pauses and acknowledgements.
///
/// The input is pieces that 0xff divides. The first byte of each says what to do with it.
pub fn streams(input: &[u8]) {
    let mut redis = Redis::new(Default::default(), Default::default());
    let ends = ["10.0.0.7:50000", "10.0.0.1:6379"].map(|end| Endpoint::parse(end).unwrap());
    let mut session =
        redis.open(Opening { ends, time: 1, saw_handshake: !input.len().is_multiple_of(4), is_tls: false });
    let path = Path { heard: [true; 2], ended: input.len().is_multiple_of(3), ..Path::default() };
    let mut offsets = [1 << 40; 2];
    let mut time = 1;
    for (&action, bytes) in input.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first) {
        let side = usize::from(action & 1);
        let offset = offsets[side];
        let length = bytes.len() as u64;
        let stamp = Stamp {
            time,
            ack: offsets[1 - side] - u64::from(action >> 6) * 9,
            goes_on: action & 2 != 0,
            is_near: None,
        };
        offsets[side] += length;
        time += if action & 32 == 0 { 1000 } else { 700_000_000 };
        match action >> 1 & 15 {
            _ if length == 0 => redis.tick(&mut session, time, path),
            12 => redis.piece(&mut session, side, Piece::Room { time, is_full: length > 4 }),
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

/// The same inside TLS, where a piece is also sealed as a record, and then perhaps cut in two or partly lost.
pub fn records(input: &[u8]) {
    let Some((&first, input)) = input.split_first() else { return };
    let mut peers = Peers::new(SUITES[usize::from(first) % SUITES.len()]);
    let mut redis = Redis::new(Default::default(), Default::default());
    redis.keyring = Keyring::new(Vec::new(), 1 << 20);
    let ends = ["10.0.0.7:50000", "10.0.0.1:6379"].map(|end| Endpoint::parse(end).unwrap());
    let mut session = redis.open(Opening { ends, time: 1, saw_handshake: first & 64 == 0, is_tls: false });
    let path = Path { heard: [true; 2], ended: first & 32 == 0, ..Path::default() };
    let mut offsets = [1 << 40; 2];
    let mut time = 1;
    let opening: &[&[u8]] = if first < 128 { &[&[2], &[3], &[4]] } else { &[] };
    let steps = opening.iter().copied().chain(input.split(|&byte| byte == 0xff));
    for (&action, bytes) in steps.filter_map(<[u8]>::split_first) {
        let side = usize::from(action & 1);
        time += if action & 32 == 0 { 1000 } else { 3_000_000_000 };
        let sent = match action >> 1 & 7 {
            1 => peers.handshake(side),
            3 => bytes.to_vec(),
            4 => peers.update_key(side),
            2 | 5 | 6 => Vec::new(),
            _ => peers.seal(side, bytes, usize::from(action & 14)),
        };
        match action >> 1 & 7 {
            2 => peers.secrets().into_iter().for_each(|secret| redis.keyring.add(secret)),
            5 => redis.tick(&mut session, time, path),
            6 => redis.shed(&mut session),
            _ => {}
        }
        let cut = bytes.first().map_or(0, |&byte| usize::from(byte) % (sent.len() + 1));
        for (bytes, is_lost) in [(&sent[..cut], action & 64 != 0), (&sent[cut..], action & 128 != 0)] {
            let offset = offsets[side];
            let length = (bytes.len() as u64) << if is_lost && action & 16 != 0 { 16 } else { 0 };
            let stamp = Stamp { time, ack: offsets[1 - side], ..Stamp::default() };
            let piece =
                if is_lost { Piece::Gap { offset, length, stamp: None } } else { Piece::Data { offset, bytes, stamp } };
            offsets[side] += length;
            (length > 0).then(|| redis.piece(&mut session, side, piece));
        }
    }
    redis.close(session, time, path);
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
            records(&bytes[random.usize(..100)..]);
        }
    }

    #[test]
    fn a_summary_with_random_faults_is_survived() {
        let mut random = fastrand::Rng::with_seed(5);
        (0..100).for_each(|_| summaries(&[(); 9].map(|()| random.u8(..))));
    }
}
