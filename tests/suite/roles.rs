//! What a report tells of how keys and channels are used, and of what it could not see.

use crate::lab::client::encode;
use crate::lab::pcap::{ETHERNET, Frame, SERVER, Script, pcap};
use crate::run::{brief, report, row, stdout, with_input};
use serde_json::json;

const OK: &str = "+OK\r\n";

#[test]
fn a_share_is_of_the_commands_that_name_a_key_however_many_they_name() {
    let mut script = Script::redis();
    for id in 0..100 {
        script.call(&format!("DEL {{q}}:{id} {{q}}:{} {{q}}:{} {{q}}:meta", id + 100, id + 200), ":1\r\n");
        script.call("GET hot", "$1\r\nv\r\n");
    }
    let report = report(&script.pcap());
    let slot = &row(&report["keys"], "key", "{q}:meta")["slot"];
    assert_eq!(row(&report["keys"], "key", "hot")["share"], 0.5);
    assert_eq!(row(&report["patterns"], "pattern", "{q}:*")["share"], 0.5);
    assert!(report["slots"].as_array().unwrap().iter().any(|row| row["slot"] == *slot && row["share"] == 0.5));
}

#[test]
fn commands_that_came_to_nothing_show_a_key_s_role() {
    let mut script = Script::redis();
    script.call("SET lock v NX", OK).call("SET lock v NX", "$-1\r\n").call("SET lock v NX", "$-1\r\n");
    script.call("LPOP jobs", "$-1\r\n").call("EXPIRE gone 5", ":0\r\n");
    let capture = script.pcap();
    assert_eq!(
        brief(&capture),
        [
            "SET lock: ok 5",
            "SET lock: refused 5",
            "SET lock: refused 5",
            "LPOP jobs: empty 5",
            "EXPIRE gone: unchanged 4"
        ]
    );
    let report = report(&capture);
    let lock = row(&report["keys"], "key", "lock");
    assert_eq!(lock["commands"], json!([{"name": "SET NX", "count": 3, "in_vain": 2}]));
    assert!(lock["role"] == "lock" && row(&report["keys"], "key", "jobs")["role"] == "queue");
}

#[test]
fn a_value_has_a_ttl_if_its_write_or_the_next_command_sets_one() {
    let mut script = Script::redis();
    for id in (0..100).step_by(4) {
        script.call(&format!("SET page:{id} v EX 5"), OK).call(&format!("SETEX page:{} 5 v", id + 1), OK);
        script.call(&format!("SET page:{} v", id + 2), OK).call(&format!("EXPIRE page:{} 5", id + 2), ":1\r\n");
        script.call(&format!("SET page:{} v", id + 3), OK).call(&format!("GET user:{id}"), "$-1\r\n");
    }
    let report = report(&script.pcap());
    assert_eq!(row(&report["patterns"], "pattern", "page:*")["no_ttl_share"], 0.25);
    assert!(row(&report["patterns"], "pattern", "user:*")["no_ttl_share"].is_null());
}

#[test]
fn deliveries_are_charged_to_their_channel() {
    let (mut script, message) = (Script::redis(), encode(["message", "news", "v"]));
    script.call("SUBSCRIBE news", "*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n").send(SERVER, message.repeat(3));
    let report = report(&script.pcap());
    let news = row(&report["channels"], "channel", "news");
    assert!(news["deliveries"] == 3 && news["delivered_bytes"] == 3 * message.len(), "{news}");
}

#[test]
fn no_findings_is_said_only_of_what_could_be_seen() {
    let mut script = Script::redis();
    (0..3000).for_each(|_| _ = script.call("GET a-key-that-is-hot", "$1\r\nv\r\n").wait(1));
    let cut = |frame: &Frame| Frame { data: frame.data.iter().copied().take(72).collect(), ..*frame };
    let capture = pcap(ETHERNET, &script.frames.iter().map(cut).collect::<Vec<_>>());
    let verdict = stdout(with_input("analyze -", &capture));
    assert!(verdict.starts_with("No findings in what could be seen. The keys of 100%"), "{verdict}");
}
