//! TLS from real servers and clients, decrypted with key logs.

use crate::lab::pcap::{self, Frame};
use crate::lab::tls::{Dialogue, Tls};
use crate::lab::{self, isolated};
use crate::run::{Scratch, counts, json, notes, refusal, text};
use serde_json::json;

fn chat(client: &mut Dialogue) -> String {
    let greeting = client.say("set greeting canary", "+OK");
    client.say("get greeting", "canary");
    greeting
}

#[test]
fn each_cipher_is_read_with_a_client_certificate_after_resumption_and_after_key_updates() {
    isolated(|| {
        let (tls, scratch) = (Tls::new(), Scratch::new());
        let server = tls.server("");
        let [keys, session] = ["keys", "session"].map(|name| scratch.path(name));
        let tls13 = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];
        let tls12 = ["AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305"];
        let tls13 = tls13.map(|suite| format!("-ciphersuites {suite}"));
        let tls12 = tls12.map(|suite| format!("-tls1_2 -cipher ECDHE-ECDSA-{suite}"));
        server.cli("CONFIG RESETSTAT");
        let capture = scratch.record("capture", || {
            for suite in tls13.iter().chain(&tls12) {
                chat(&mut tls.s_client(&format!("{suite} -keylogfile {keys} -sess_out {session}")));
                let mut resumed = tls.s_client(&format!("{suite} -keylogfile {keys} -sess_in {session}"));
                assert!(chat(&mut resumed).contains("Reused"), "{suite}");
            }
            // The server asks for another group, and so for a second hello.
            let mut client = tls.s_client(&format!("-keylogfile {keys} -groups ffdhe8192:X25519 -record_padding 256"));
            for _ in 0..3 {
                chat(&mut client);
                client.say("K", "KEYUPDATE");
            }
            chat(&mut client);
        });
        let report = json(&format!("analyze {capture} --keylog {keys}"));
        assert_eq!(counts(&report["commands"], "name"), server.command_counts());
        assert_eq!(report["quality"]["tls"], json!({"decrypted": 13}));
        assert_eq!((&report["quality"]["exchanges"]["exact"], &report["quality"]["gaps"]), (&json!(32), &json!(0)));

        // Go logs a master secret only for its first connection.
        let log = std::fs::read_to_string(&keys).unwrap();
        let mut seen = std::collections::HashSet::new();
        let lines: Vec<_> = log.lines().filter(|line| seen.insert(line.rsplit(' ').next())).collect();
        assert_eq!(lines.iter().filter(|line| line.starts_with("CLIENT_RANDOM")).count(), 3);
        std::fs::write(&keys, lines.join("\n")).unwrap();
        assert_eq!(json(&format!("analyze {capture} --keylog {keys}"))["quality"], report["quality"]);
    });
}

#[test]
fn what_cannot_be_read_is_counted_by_reason_also_in_a_summary_and_no_key_leaves() {
    isolated(|| {
        let (tls, scratch) = (Tls::new(), Scratch::new());
        let _server = tls.server("");
        let [keys, summary] = ["keys", "summary"].map(|name| scratch.path(name));
        let logged = format!("-keylogfile {keys}");
        let mut older = tls.s_client(&logged);
        chat(&mut older);
        let capture = scratch.record("capture", || {
            chat(&mut older);
            for options in [&logged, "", "", &format!("{logged} -tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256")] {
                chat(&mut tls.s_client(options));
            }
        });
        let report = json(&format!("analyze {capture} --keylog {keys} --save {summary}"));
        assert_eq!(
            report["quality"]["tls"],
            json!({"decrypted": 1, "no_key": 2, "no_handshake": 1, "other_cipher": 1})
        );
        assert!(
            notes(&report)
                .contains("4 connections carried TLS and could not be read: 2 had no key, 1 had no handshake")
        );
        assert_eq!(json(&format!("analyze {summary}"))["quality"], report["quality"]);
        assert!(refusal(&format!("analyze {summary} --keylog {keys}")).contains("needs the packets"));
        assert!(refusal(&format!("analyze {capture} --keylog {keys} -o {keys}")).contains("also an input"));
        assert!(refusal(&format!("analyze {capture} --keylog {}", tls.certificate)).contains("private key"));

        let saved = zstd::decode_all(&std::fs::read(&summary).unwrap()[12..]).unwrap();
        let commands = ["analyze --format html", "analyze --format json", "analyze", "trace"];
        let outputs = commands.map(|command| text(&format!("{command} {capture} --keylog {keys}")).into_bytes());
        let all = [outputs.concat(), saved].concat();
        let log = std::fs::read_to_string(&keys).unwrap();
        let numbers = log.split_whitespace().filter(|word| word.len() >= 64);
        for secret in numbers.flat_map(|it| [it.into(), hex::decode(it).unwrap()]).chain([b"canary".to_vec()]) {
            assert!(memchr::memmem::find(&all, &secret).is_none());
        }
    });
}

/// With the key log in a block of its own, before so many of the packets.
fn pcapng(frames: &[Frame], keys: &[u8], place: usize) -> Vec<u8> {
    let block = |kind: u32, words: &[u32], data: &[u8]| {
        let length = (12 + 4 * words.len() + data.len().next_multiple_of(4)) as u32;
        let mut block: Vec<_> = [kind, length].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect();
        block.extend(data);
        block.resize(length as usize - 4, 0);
        [block, length.to_le_bytes().into()].concat()
    };
    let packet = |frame: &Frame| {
        let (micros, length) = (frame.time / 1000, frame.data.len() as u32);
        block(6, &[0, (micros >> 32) as u32, micros as u32, length, length], &frame.data)
    };
    let mut blocks: Vec<_> = frames.iter().map(packet).collect();
    blocks.insert(place, block(10, &[0x544c_534b, keys.len() as u32], keys));
    [block(0x0a0d_0d0a, &[0x1a2b_3c4d, 1, !0, !0], &[]), block(1, &[1, 0], &[]), blocks.concat()].concat()
}

#[test]
fn embedded_secrets_need_no_flag_and_a_lost_packet_costs_only_its_record() {
    isolated(|| {
        lab::small_packets();
        let (tls, scratch) = (Tls::new(), Scratch::new());
        let _server = tls.server("");
        let keys = scratch.path("keys");
        let capture = scratch.record("capture", || {
            let mut client = tls.python("blocking", Some(&keys));
            ["20 1 10", "1 1 40000", "10 4 100", "20 1 20"].into_iter().for_each(|order| client.order(order));
        });
        let frames = pcap::frames(&std::fs::read(&capture).unwrap());
        let log = std::fs::read(&keys).unwrap();
        let whole = json(&format!("analyze {capture} --keylog {keys}"));
        assert_eq!(whole["quality"]["exchanges"]["exact"], 162);
        for place in [0, 20, frames.len()] {
            assert_eq!(crate::run::report(&pcapng(&frames, &log, place))["totals"], whole["totals"], "{place}");
        }

        let truth = crate::run::trace(&pcapng(&frames, &log, 0));
        let after_the_hellos = frames.iter().enumerate().filter(|(_, frame)| frame.data.len() > 80).skip(2);
        for (lost, _) in after_the_hellos {
            let trace = crate::run::trace(&pcapng(&[&frames[..lost], &frames[lost + 1..]].concat(), &log, 0));
            let paired: Vec<_> = trace.iter().filter(|it| !it["latency_us"].is_null()).collect();
            assert!(paired.len() >= 162 - 2 * 8, "{} without packet {lost}", paired.len());
            let fields =
                |it: &serde_json::Value| ["time", "command", "keys", "reply_bytes"].map(|field| it[field].clone());
            assert!(paired.iter().all(|it| truth.iter().any(|other| fields(it) == fields(other))), "{lost}");
        }
    });
}

#[cfg(feature = "live")]
#[test]
fn a_live_capture_follows_the_log_and_otherwise_names_the_command_for_probes() {
    use crate::run::{resptap, stdout};
    isolated(|| {
        let (tls, scratch) = (Tls::new(), Scratch::new());
        let server = tls.server("");
        let keys = scratch.file("keys", "");
        server.cli("CONFIG RESETSTAT");
        let lives = [&format!("--keylog {keys}"), ""]
            .map(|options| lab::Process::listening(&mut resptap(&format!("live --format json {options}"))));
        let mut client = tls.python("asyncio", Some(&keys));
        ["50 8 100", "reconnect", "2 1 1000000"].into_iter().for_each(|order| client.order(order));
        let [with, without] =
            lives.map(|live| serde_json::from_str::<serde_json::Value>(&stdout(live.stop())).unwrap());
        assert_eq!(counts(&with["commands"], "name"), server.command_counts());
        assert!(!notes(&with).contains("--probe") && notes(&without).contains("sudo resptap live --probe"));
    });
}
