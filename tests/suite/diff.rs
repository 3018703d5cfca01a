//! Before and after.

use crate::lab::client::request;
use crate::lab::load::shop_command;
use crate::lab::pcap::{CLIENT, SERVER, Script};
use crate::run::{Scratch, fixture, json, refusal, resptap, rows, text};
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
struct Load {
    seconds: u32,
    seed: u64,
    /// In microseconds, for a command's number.
    delay: fn(u32) -> i64,
    error_percent: u8,
    /// Every other command, if it returns one.
    extra: fn(&mut Rng) -> Option<String>,
}

const USUAL: Load = Load { seconds: 4, seed: 1, delay: |_| 0, error_percent: 1, extra: |_| None };

/// A thousand commands a second, over connections that take turns.
fn capture(load: Load) -> Vec<u8> {
    let mut scripts: Vec<_> = (0..16)
        .map(|port| Script::open(&format!("10.0.0.{}:{}", 7 + port % 2, 50_000 + port), "10.0.0.1:6379"))
        .collect();
    let mut random = Rng::with_seed(load.seed);
    for number in 0..load.seconds * 1000 {
        let script = &mut scripts[number as usize % 16];
        script.now = crate::lab::pcap::START + i64::from(number + 1) * 1_000_000;
        let line = (load.extra)(&mut random).filter(|_| number % 2 == 0).unwrap_or_else(|| shop_command(&mut random));
        script.send(CLIENT, request(&line)).now += (random.i64(50..300) + (load.delay)(number)) * 1000;
        script.send(SERVER, if random.u8(..100) < load.error_percent { "-OOM no\r\n" } else { ":1\r\n" });
    }
    let mut frames: Vec<_> = scripts.into_iter().flat_map(|script| script.frames).collect();
    frames.sort_by_key(|frame| frame.time);
    crate::lab::pcap::pcap(1, &frames)
}

/// The diff, and whether the gate tripped.
fn compare(before: Load, after: Load, options: &str) -> (Value, bool) {
    let scratch = Scratch::new();
    let files = format!("{} {}", scratch.file("before", capture(before)), scratch.file("after", capture(after)));
    let output = resptap(&format!("diff {files} --format json --fail-on-regression {options}")).output().unwrap();
    (serde_json::from_slice(&output.stdout).unwrap(), output.status.code() == Some(1))
}

#[test]
fn the_same_load_shows_no_change_at_any_length() {
    for (seed, seconds) in [(2, 4), (3, 4), (4, 1), (5, 20), (6, 9)] {
        let (diff, tripped) = compare(USUAL, Load { seed, seconds, ..USUAL }, "");
        assert!(
            diff["verdict"]["headline"] == "No change beyond noise" && !tripped,
            "{} {}",
            diff["verdict"],
            diff["keys"][0]
        );
    }
}

#[test]
fn latency_must_rise_by_a_share_and_by_a_time_and_not_by_one_hiccup() {
    let trips = |before: fn(u32) -> i64, after: fn(u32) -> i64, options| {
        compare(Load { delay: before, ..USUAL }, Load { delay: after, seed: 2, ..USUAL }, options).1
    };
    assert!(trips(|_| 0, |_| 700, ""));
    assert!(trips(|_| 0, |number| if number % 25 == 0 { 3000 } else { 0 }, ""));
    assert!(!trips(|_| 0, |number| if (2000..2160).contains(&number) { 3000 } else { 0 }, ""));
    assert!(!trips(|_| 0, |_| 300, "") && trips(|_| 0, |_| 300, "--latency-floor 0.1ms"));
    assert!(!trips(|_| 5000, |_| 5800, "") && trips(|_| 5000, |_| 5800, "--latency-rise 10%"));
    assert!(!trips(|_| 700, |_| 0, ""));
}

#[test]
fn errors_are_a_regression_and_a_new_notice_is_one_only_on_request() {
    let failing = Load { error_percent: 4, seed: 2, ..USUAL };
    let (diff, tripped) = compare(USUAL, failing, "");
    assert!(tripped && diff["totals"]["changes"] == json!({"error_rate": "rose"}));
    assert!(!compare(USUAL, failing, "--error-rise 5%").1);
    let hot = Load { extra: |_| Some("GET hot".into()), ..USUAL };
    assert!(!compare(USUAL, hot, "").1 && compare(USUAL, hot, "--new-finding notice").1);
    let (diff, tripped) = compare(hot, Load { seed: 2, ..hot }, "");
    assert!(!tripped && rows(&diff["findings"]["remaining"]).iter().any(|it| it["subject"] == "hot"));
}

#[test]
fn a_striped_key_s_load_moves_to_its_pattern() {
    let (counter, striped) = (
        Load { extra: |_| Some("INCR page:views".into()), ..USUAL },
        Load { extra: |random| Some(format!("INCR page:views:{}", random.u8(..16))), ..USUAL },
    );
    let (diff, tripped) = compare(counter, striped, "");
    assert!(
        !tripped
            && diff["verdict"]["headline"] == "Better"
            && diff["keys"][0]["name"] == "page:views"
            && rows(&diff["moves"]).len() == 1
    );
    assert_eq!(
        [&diff["moves"][0]["from"], &diff["moves"][0]["to_pattern"], &diff["moves"][0]["keys"]],
        [&json!("page:views"), &json!("page:views:*"), &json!(16)]
    );
}

#[test]
fn sides_can_be_several_files_or_halves_and_quality_is_flagged() {
    let (incident, fixed, scratch) = (fixture("incident"), fixture("fixed"), Scratch::new());
    insta::assert_snapshot!(text(&format!("diff {incident} {fixed}")));
    insta::assert_snapshot!(text(&format!("diff {fixed} {incident} --format markdown --top 1")));
    let halves = json(&format!("diff {incident} --split-at 2s"));
    assert!(rows(&halves["findings"]["new"]).len() == 2 && halves["before"]["capture"]["duration_s"] == 2.0);
    assert_eq!(
        rows(
            &json(&format!("diff --before {incident} {} --after {fixed}", fixture("lockstep")))["findings"]["resolved"]
        )
        .len(),
        2
    );
    assert!(refusal(&format!("diff {incident} --split-at 1h")).contains("no commands after"));
    assert!(refusal(&format!("diff {incident}")).contains("--split-at"));
    let requests: Vec<_> = crate::run::fixture_frames("fixed")
        .into_iter()
        .filter(|frame| frame.data[36..38] == 6379_u16.to_be_bytes())
        .collect();
    let blind = json(&format!("diff {fixed} {}", scratch.file("one-way", crate::lab::pcap::pcap(1, &requests))));
    assert!(blind["verdict"]["cautions"].to_string().contains("differ in quality"));
}
