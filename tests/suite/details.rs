//! A finding's `Detail` command, and the filters that it needs, select exactly its traffic.

use crate::lab::client::encode;
use crate::lab::pcap::{CLIENT, SERVER, Script};
use crate::run::{BINARY, Scratch, json, stdout, text};
use serde_json::Value;

const VALUE: &str = "$1\r\nv\r\n";

/// For three seconds, 3,000 reads of one key, and 30 of another.
fn heated(command: &str, hot: &str, other: &str) -> Vec<u8> {
    let mut script = Script::redis();
    for step in 0..3030 {
        script.send(CLIENT, encode([command, if step % 101 == 0 { other } else { hot }])).send(SERVER, VALUE).wait(1);
    }
    script.pcap()
}

/// The only finding's `Detail` line, and the report that it gives when it is pasted into a shell.
fn detail(args: &str) -> (String, Value) {
    let report = text(&format!("analyze {args}")).replace("\\\n", "");
    let lines: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("  Detail  resptap")).collect();
    assert_eq!(lines.len(), 1, "{report}");
    let mut shell = std::process::Command::new("sh");
    let output = shell.arg("-c").arg(format!("{BINARY}{} --format json", lines[0])).output();
    (lines[0].into(), serde_json::from_str(&stdout(output.unwrap())).unwrap())
}

#[test]
fn any_key_s_detail_selects_that_key_alone() {
    for (hot, other) in [
        ("rate:*", "rate:1"),
        ("what?", "whats"),
        ("it's $HOME", "its"),
        ("-x", "x"),
        ("left\u{202e}right", "leftright"),
        ("line\nbreak", "line\\x0abreak"),
    ] {
        let scratch = Scratch::new();
        let (line, report) = detail(&scratch.file("a capture", heated("GET", hot, other)).replace(' ', "~"));
        assert_eq!(report["totals"]["commands"], 3000, "{line}");
    }
}

#[test]
fn a_detail_decodes_as_its_report_did_and_keeps_a_renamed_command_secret() {
    let scratch = Scratch::new();
    let capture = scratch.file("capture", heated("s3cr3t", "hot", "other"));
    let (line, report) = detail(&format!("{capture} --rename-command GET=s3cr3t"));
    assert!(!line.to_lowercase().contains("s3cr3t"), "{line}");
    assert!(report["commands"][0]["name"] == "GET" && report["totals"]["commands"] == 3000, "{line}");
}

#[test]
fn filters_select_by_pattern_tag_script_channel_and_error() {
    let (mut script, scratch, hash) = (Script::redis(), Scratch::new(), "0123456789".repeat(4));
    for (times, command, reply) in [
        (1, "GET user:17", VALUE),
        (2, "GET user:17:cart", VALUE),
        (4, "GET {shop}:1", VALUE),
        (8, "GET {a}{shop}", VALUE),
        (16, &format!("EVALSHA {hash} 0"), VALUE),
        (32, "PUBLISH news v", ":0\r\n"),
        (64, "SET full v", "-OOM no room\r\n"),
    ] {
        (0..times).for_each(|_| _ = script.call(command, reply));
    }
    let capture = scratch.file("capture", script.pcap());
    for (filter, commands) in [
        ("--key user:*", 3),
        ("--key-pattern user:*", 1),
        ("--key-pattern user:*:**", 2),
        ("--exact-key user:17 --exact-key user:17:*", 1),
        ("--tag shop", 4),
        (&format!("--script {hash}"), 16),
        ("--channel news", 32),
        ("--error oom", 64),
    ] {
        assert_eq!(json(&format!("analyze {capture} {filter}"))["totals"]["commands"], commands, "{filter}");
    }
}
