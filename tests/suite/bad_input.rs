//! Bad files, garbage on the wire, and the decoder's limits.

use crate::lab::client::{encode, request};
use crate::lab::pcap::{CLIENT, ETHERNET, Frame, SERVER, START, Script, pcap, pcapng};
use crate::run::{Scratch, brief, decode, feed, fixture, fixture_frames, json, notes, refusal, report};
use resptap::capture::{Limit, Quality};
use resptap::decode::Settings;

#[test]
fn a_bad_file_is_refused_with_its_name_and_the_cause() {
    let scratch = Scratch::new();
    let wifi = [(0, Frame::new(START, vec![0; 40]))];
    for (name, content, cause) in [
        ("empty", Vec::new(), "is empty"),
        ("text", b"12:00:00.000000 IP 10.0.0.7.50000 > 10.0.0.1.6379".to_vec(), "not a pcap or pcapng"),
        ("stub", pcap(ETHERNET, &[])[..10].to_vec(), "too short"),
        ("wifi", pcap(105, &[]), "link type 105"),
        ("wifi-ng", pcapng(false, &[(105, 6)], &wifi, None), "link type 105"),
        ("length", [pcap(ETHERNET, &[]), vec![0x7f; 16]].concat(), "impossible length"),
        (
            "length-ng",
            [pcapng(false, &[(1, 6)], &[], None), vec![6, 0, 0, 0], vec![0x7f; 16]].concat(),
            "impossible length",
        ),
    ] {
        let path = scratch.file(name, content);
        for verb in ["analyze", "trace"] {
            let message = refusal(&format!("{verb} {path}"));
            assert!(message.contains(&path) && message.contains(cause), "{message}");
        }
    }
    assert!(refusal("analyze no-such-file").contains("no-such-file: No such file"));
    assert!(refusal("analyze fixtures").contains("fixtures: Is a directory"));
}

#[test]
fn a_damaged_file_gives_the_report_for_what_it_holds() {
    let (frames, scratch) = (fixture_frames("lockstep"), Scratch::new());
    let (sound, whole) = (pcap(ETHERNET, &frames[..200]), pcap(ETHERNET, &frames));
    for damaged in
        [whole[..sound.len() + 30].to_vec(), [&sound[..], &[0xff; 99]].concat(), [&sound[..], &[0; 99]].concat()]
    {
        let report = report(&damaged);
        assert_eq!(report["totals"], self::report(&sound)["totals"]);
        assert!(notes(&report).contains(&format!("ends at byte {}", sound.len())), "{}", notes(&report));
    }
    let compressed = std::fs::read(fixture("incident")).unwrap();
    let report = json(&format!("analyze {}", scratch.file("half", &compressed[..compressed.len() / 2])));
    assert!(report["totals"]["commands"].as_u64() > Some(1000) && notes(&report).contains("half ends at byte"));
}

#[test]
fn garbage_affects_its_own_connection_only() {
    let (mut bad, mut good) = (Script::redis(), Script::open("10.0.0.8:50000", "10.0.0.1:6379"));
    bad.call("GET a", "$-1\r\n")
        .send(CLIENT, "*3\r\n$999999999999999999999\r\n")
        .send(SERVER, "-ERR Protocol error\r\n")
        .close();
    good.call("GET b", "$-1\r\n").call("GET c", "$-1\r\n");
    let mut frames = [bad.frames, good.frames].concat();
    frames.sort_by_key(|frame| frame.time);
    assert_eq!(
        brief(&pcap(ETHERNET, &frames)),
        ["GET a: miss 5", "GET b: miss 5", "UNKNOWN: error 21", "GET c: miss 5"]
    );
    assert_eq!(report(&pcap(ETHERNET, &frames))["quality"]["malformed_frames"], 1);
}

#[test]
fn mangled_packets_never_stop_the_decoder() {
    let frames = fixture_frames("lockstep");
    for seed in 0..300 {
        let (mut mangled, mut random) = (frames.clone(), fastrand::Rng::with_seed(seed));
        for _ in 0..40 {
            let data = &mut mangled[random.usize(..frames.len())].data;
            let at = random.usize(..data.len().min(120));
            data[at] = random.u8(..);
        }
        assert_eq!(decode(&mangled).1.counters.packets, frames.len() as u64);
    }
}

fn big() -> Script {
    Script { segment: 60_000, ..Script::redis() }
}

#[test]
fn what_real_users_bring_is_within_the_limits() {
    let mut script = big();
    script.call("LRANGE list 0 -1", format!("*1000000\r\n{}", "$1\r\nx\r\n".repeat(1_000_000)));
    script.send(CLIENT, encode(["MGET".to_owned()].into_iter().chain((0..200_000).map(|key| format!("key:{key}")))));
    script.send(SERVER, format!("*200000\r\n{}", "$-1\r\n".repeat(200_000)));
    script.send(CLIENT, request("INCR n").repeat(100_000)).send(SERVER, ":1\r\n".repeat(100_000));
    let report = report(&script.pcap());
    assert_eq!(report["quality"]["exchanges"]["exact"], 100_002);
    assert_eq!([&report["totals"]["misses"], &report["totals"]["largest_reply_bytes"]], [200_000, 7_000_010]);
    assert_eq!(notes(&report), "[]");

    let mut scripts: Vec<_> = (0..100_000)
        .map(|n| Script::open(&format!("10.1.{}.{}:{}", n % 199, n % 251, 2000 + n % 50_021), "10.0.0.1:6379"))
        .collect();
    for script in &mut scripts {
        script.call("GET a", "$-1\r\n").call("GET b", "$-1\r\n");
    }
    let (exchanges, quality) = decode((0..7).flat_map(|turn| scripts.iter().map(move |script| &script.frames[turn])));
    assert_eq!(exchanges.iter().filter(|it| it.grade == resptap::decode::session::Grade::Exact).count(), 200_000);
    assert!(quality.limits_passed.is_empty());
}

#[test]
fn connections_that_once_had_a_long_pipeline_make_room_without_loss() {
    let script = |port: u16| {
        let mut script = Script { segment: 60_000, ..Script::open(&format!("10.1.0.1:{port}"), "10.0.0.1:6379") };
        script.send(CLIENT, request("GET some:longer:name").repeat(60)).send(SERVER, "$-1\r\n".repeat(60));
        script.frames
    };
    let frames: Vec<_> = (40_000..41_000).flat_map(script).collect();
    let mut exact = 0;
    feed(&frames, Settings { memory: 2 << 20, ..Settings::default() }, |batch| {
        exact += batch.exchanges().filter(|it| it.grade == resptap::decode::session::Grade::Exact).count();
        assert!(batch.quality.limits_passed.is_empty() && batch.footprint < 3 << 20);
    });
    assert_eq!(exact, 60_000);
}

#[test]
fn a_declared_length_allocates_nothing() {
    let mut script = Script::redis();
    script.send(CLIENT, request("MGET a")).send(SERVER, "*4000000000\r\n$536870912\r\nabc");
    script.send(CLIENT, "*2000000000\r\n$4\r\nMSET\r\n$1\r\na\r\n$536870912\r\nabc");
    feed(&script.frames, Settings::default(), |batch| assert!(batch.footprint < 4096, "{}", batch.footprint));
}

#[test]
fn passing_a_limit_is_counted_and_the_connection_goes_on() {
    let passed = |limit: &str, script: &mut Script| {
        let capture = script.wait(300).call("GET last", "$-1\r\n").close().pcap();
        assert!(report(&capture)["quality"]["limits_passed"][limit].as_u64() >= Some(1), "{limit}");
        assert!(notes(&report(&capture)).contains("time"));
        assert_eq!(brief(&capture).last().unwrap(), "GET last: miss 5", "{limit}");
    };
    passed("nesting_depth", big().call("EVAL deep 0", "*1\r\n".repeat(1000) + ":1\r\n"));
    passed("key_length", big().call(&format!("GET {}", "k".repeat(2 << 20)), "$-1\r\n"));
    passed("keys_per_command", big().call(&format!("DEL{}", format!(" {}", "k".repeat(1 << 20)).repeat(34)), ":0\r\n"));
    passed(
        "pending_requests",
        big().send(CLIENT, request("INCR n").repeat(300_000)).send(SERVER, ":1\r\n".repeat(300_000)),
    );
    let mut holed = big();
    holed
        .call("GET a", "$-1\r\n")
        .call("GET big", format!("$20000000\r\n{}\r\n", "v".repeat(20_000_000)))
        .frames
        .remove(8);
    passed("reorder_buffer", &mut holed);

    let scripts: Vec<_> = (0..5000)
        .map(|n| {
            Script::open(&format!("10.0.0.7:{}", 2000 + n), "10.0.0.1:6379").call("GET a", "$-1\r\n").frames.clone()
        })
        .collect();
    let mut quality = Quality::default();
    feed(scripts.iter().flatten(), Settings { memory: 1 << 20, ..Settings::default() }, |batch| {
        assert!(batch.footprint <= 1 << 20);
        quality.absorb(&batch.quality);
    });
    assert!(quality.limits_passed[&Limit::Connections] > 3000);
}

#[test]
fn a_clock_that_steps_back_is_noted_and_loses_no_command() {
    let frames = [fixture_frames("fixed"), fixture_frames("incident")].concat();
    let report = report(&pcap(ETHERNET, &frames));
    assert!(
        report["totals"]["commands"] == decode(&frames).0.len() && notes(&report).contains("The clock jumped 1 time")
    );
}
