//! What is counted stays right where memory is short. `benches/scale` measures the memory itself.

use crate::lab::client::encode;
use crate::lab::pcap::{CLIENT, ETHERNET, Frame, SERVER, Script, pcap};
use crate::run::{Scratch, feed, json, refusal, report, row, rows, text};
use resptap::capture::Quality;
use resptap::decode::Settings;
use resptap::decode::session::Grade;

fn host(number: usize) -> String {
    format!("10.1.{}.{}:50000", number >> 8, number & 255)
}

fn mget(script: &mut Script, keys: usize) {
    let words: Vec<_> = ["MGET".into()].into_iter().chain((0..keys).map(|id| format!("flag:{id}"))).collect();
    script.segment = 60_000;
    script.send(CLIENT, encode(&words)).send(SERVER, format!("*{keys}\r\n{}", "$-1\r\n".repeat(keys)));
}

#[test]
fn a_flood_of_syns_evicts_its_own() {
    let [mut in_use, mut silent] = [0, 1].map(|number| Script::open(&host(number), "10.0.0.1:6379"));
    in_use.call("GET a", "$-1\r\n");
    let mut frames = [std::mem::take(&mut in_use.frames), std::mem::take(&mut silent.frames)].concat();
    for number in 2..20_000 {
        let mut flood = Script::joined(&host(number), "10.0.0.1:6379");
        frames.append(&mut flood.wait(1).packet(CLIENT, "S", b"").packet(SERVER, "SA", b"").frames);
    }
    for script in [&mut in_use, &mut silent] {
        frames.append(&mut script.wait(2).call("GET a", "$-1\r\n").frames);
    }
    let mut grades = Vec::new();
    let mut quality = Quality::default();
    feed(&frames, Settings { memory: 1 << 20, ..Settings::default() }, |batch| {
        assert!(batch.footprint <= 1 << 20);
        grades.extend(batch.exchanges().map(|exchange| exchange.grade));
        quality.absorb(&batch.quality);
    });
    assert!(grades == [Grade::Exact; 3] && quality.limits_passed.is_empty(), "{grades:?} {quality:?}");
}

#[test]
fn packets_of_two_clocks_are_all_paired() {
    let mut scripts: Vec<_> = (0..200).map(|number| Script::joined(&host(number), "10.0.0.1:6379")).collect();
    let mut frames = Vec::new();
    for round in 0..5 {
        for (script, number) in scripts.iter_mut().zip(1..) {
            if round == 0 {
                script.wait(number % 2 * 7_200_000).handshake();
            }
            frames.append(&mut script.wait(100).call("GET a", "$-1\r\n").frames);
        }
    }
    let quality = &report(&pcap(ETHERNET, &frames))["quality"];
    assert!(quality["exchanges"]["exact"] == 1000 && quality["clock_steps"].as_u64() > Some(400), "{quality}");
}

#[test]
fn long_commands_come_in_small_batches_and_each_of_their_keys_counts() {
    let mut script = Script::redis();
    (0..20).for_each(|_| mget(&mut script, 10_001));
    feed(&script.frames, Settings::default(), |batch| assert!(batch.exchanges().count() <= 2));
    let report = report(&script.pcap());
    assert!(rows(&report["keys"]).len() == 10_001 && rows(&report["keys"]).iter().all(|key| key["misses"] == 20));
    let pattern = row(&report["patterns"], "pattern", "flag:*");
    assert!(pattern["request_bytes"] == report["totals"]["request_bytes"] && report["totals"]["misses"] == 200_020);
}

#[test]
fn a_key_keeps_its_busiest_hosts_and_a_merge_bounds_their_counts() {
    let scratch = Scratch::new();
    let summaries = [0, 1].map(|part| {
        let frames = (0..100).flat_map(|number| -> Vec<Frame> {
            let mut script = Script::open(&host(number), &format!("10.0.0.{part}:6379"));
            (0..if number == 99 && part == 0 { 9 } else { 2 }).for_each(|_| mget(&mut script, 1));
            script.frames
        });
        let summary = scratch.path(&part.to_string());
        text(&format!("analyze {} --save {summary}", scratch.file("capture", pcap(ETHERNET, &Vec::from_iter(frames)))));
        summary
    });
    let top = |files: &str| json(&format!("analyze {files}"))["keys"][0]["clients"][0].to_string();
    assert_eq!(top(&summaries[0]), r#"{"count":9,"count_error":0,"host":"10.1.0.99"}"#);
    assert_eq!(top(&summaries.join(" ")), r#"{"count":9,"count_error":4,"host":"10.1.0.99"}"#);
}

#[test]
fn a_few_bytes_that_stand_for_an_endless_list_are_refused() {
    // A map whose one field, `unknown_kinds`, claims four thousand million strings. Fifty million empty ones follow.
    let content = [&b"\x81\xadunknown_kinds\xdd\xff\xff\xff\xff"[..], &vec![0xa0; 50_000_000]].concat();
    let file = [&b"RESPTAP\0\x02\0\0\0"[..], &zstd::encode_all(&content[..], 1).unwrap()].concat();
    let scratch = Scratch::new();
    assert!(refusal(&format!("analyze {}", scratch.file("bomb", file))).contains("damaged, or too large for --memory"));
}
