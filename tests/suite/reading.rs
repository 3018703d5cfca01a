//! What the text report puts first, how it names things, and what it leaves out.

use crate::lab::pcap::{ETHERNET, Script, pcap};
use crate::run::{Scratch, json, rows, text};
use serde_json::json;

const HASH: &str = "5ab432e88830d573e2fa33392ffbd4ad25a9b100";

fn capture(scratch: &Scratch, fill: impl FnOnce(&mut Script)) -> String {
    let mut script = Script::redis();
    fill(&mut script);
    scratch.file("capture", script.pcap())
}

#[test]
fn a_queue_s_keys_are_one_row_and_its_script_has_their_pattern() {
    let scratch = Scratch::new();
    let capture = capture(&scratch, |script| {
        let keys = ["wait", "meta", "active", "paused"].map(|word| format!("bull:email:{word}")).join(" ");
        for _ in 0..200 {
            script.call(&format!("EVALSHA {HASH} 4 {keys}"), ":1\r\n").wait(10);
        }
    });
    let report = text(&format!("analyze {capture}"));
    assert_eq!(report.matches("bull:email:(active|meta|paused|…)     4").count(), 1, "{report}");
    assert!(report.contains("5ab432e888  bull:email:…") && !report.contains("PATTERNS"), "{report}");
    assert!(text(&format!("analyze {capture} --top 9")).contains("\nbull:email:wait "));
    assert_eq!(json(&format!("analyze {capture} --script 5ab432e888"))["totals"]["commands"], 200);
}

#[test]
fn applications_on_one_host_are_told_apart_and_channels_fold() {
    let scratch = Scratch::new();
    let capture = capture(&scratch, |script| {
        for (name, calls) in [("api-4711", 30), ("mailer", 10), ("api-4712", 30)] {
            script.call(&format!("CLIENT SETNAME {name}"), "+OK\r\n");
            for room in 0..calls {
                script.call(&format!("PUBLISH chat#room{room}# hello"), ":0\r\n").wait(10);
            }
        }
    });
    let summary = scratch.path("summary");
    let report = json(&format!("analyze {capture} --save {summary}"));
    let applications = rows(&report["clients"][0]["applications"]).iter().map(|it| json!([it["name"], it["count"]]));
    assert_eq!(json!(applications.collect::<Vec<_>>()), json!([["api-*", 62], ["mailer", 11]]));
    let pattern = &report["channel_patterns"][0];
    assert!(pattern["channel"] == "chat#room*#" && pattern["publishes"] == 70, "{pattern}");
    assert_eq!(json(&format!("analyze {summary}"))["clients"], report["clients"]);
    assert!(!text(&format!("analyze {summary} --redact --format html")).contains("api-"));
}

#[test]
fn a_rare_key_leads_by_its_misses_or_errors_and_health_is_on_the_first_screen() {
    let scratch = Scratch::new();
    let capture = capture(&scratch, |script| {
        for id in 0..3000 {
            script.call(&format!("GET item:{}", id % 300), "$1\r\nv\r\n").wait(1);
        }
        script.call("GET absent", "$-1\r\n").call("GET list", "-WRONGTYPE x\r\n");
    });
    for (sort, key) in [("misses", "absent"), ("errors", "list")] {
        assert_eq!(json(&format!("analyze {capture} --sort {sort}"))["keys"][0]["key"], key);
    }
    let report = text(&format!("analyze {capture}"));
    let screen: Vec<_> = report.lines().take(24).collect();
    assert!(screen.contains(&"Errors    1 (<0.1%): WRONGTYPE 1 (GET)"), "{report}");
    assert!(screen.contains(&"Misses    1 (<0.1% of look-ups), all on absent"), "{report}");
    assert!(report.contains("… and 294 more"), "{report}");
}

#[test]
fn joined_keys_rank_by_their_sum() {
    let scratch = Scratch::new();
    let capture = capture(&scratch, |script| {
        for _ in 0..50 {
            script.call("FCALL f 3 q:a q:b q:c", format!("$900\r\n{}\r\n", "v".repeat(900))).wait(10);
            script.call("GET page", format!("$600\r\n{}\r\n", "v".repeat(600))).wait(10);
        }
    });
    let report = text(&format!("analyze {capture} --sort bytes"));
    let rows: Vec<_> = report.lines().skip_while(|line| !line.starts_with("KEYS BY BYTES")).skip(1).collect();
    assert!(rows[0].starts_with("q:(a|b|c)") && rows[1].starts_with("page"), "{report}");
}

#[test]
fn a_fleet_s_applications_add_up_and_a_finding_says_that_it_has_more_hosts() {
    let scratch = Scratch::new();
    let mut frames = Vec::new();
    for (host, (name, calls)) in (0..1500).flat_map(|host| [(host, ("web", 3)), (host, ("indexer", 1))]) {
        let client = format!("10.1.{}.{}:{}", host / 250, 1 + host % 250, 40_000 + calls);
        let mut script = Script::open(&client, "10.9.0.1:6379");
        script.wait(host).call(&format!("CLIENT SETNAME {name}"), "+OK\r\n");
        for call in 0..calls {
            script.call(&format!("SET {name}:{host}:{call} v"), if name == "web" { "+OK\r\n" } else { "-OOM x\r\n" });
        }
        frames.extend(script.frames);
    }
    frames.sort_by_key(|frame| frame.time);
    let capture = scratch.file("capture", pcap(ETHERNET, &frames));
    let report = json(&format!("analyze {capture}"));
    let applications = rows(&report["applications"]).iter().map(|it| json!([it["name"], it["count"]]));
    assert_eq!(json!(applications.collect::<Vec<_>>()), json!([["web", 6000], ["indexer", 3000]]));
    let report = text(&format!("analyze {capture}")).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(report.contains("and at least 27 more") && report.contains("web many 67% 6,000"), "{report}");
}
