//! Saved summaries, and redaction.

use crate::findings::{even, named, on_cluster};
use crate::lab::isolated;
use crate::lab::pcap::{ETHERNET, SERVER, Script, pcap};
use crate::lab::server::{Cluster, NODES};
use crate::run::{
    Scratch, counts, fixture, fixture_frames, json, notes, refusal, resptap, row, rows, stdout, str, text,
};
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;

const TABLES: [&str; 10] =
    ["keys", "patterns", "commands", "clients", "servers", "slots", "tags", "errors", "slowest", "key_table"];

/// The tables without their rates, which follow from when each capture began and ended.
fn tables(report: &Value) -> Vec<Value> {
    let mut tables = TABLES.map(|table| report[table].clone()).to_vec();
    tables
        .iter_mut()
        .filter_map(Value::as_array_mut)
        .flatten()
        .for_each(|row| drop(row.as_object_mut().unwrap().remove("rate")));
    tables
}

fn save(scratch: &Scratch, name: &str, args: &str) -> String {
    text(&format!("analyze {args} --save {}", scratch.path(name)));
    scratch.path(name)
}

#[test]
fn a_summary_gives_the_same_report_as_its_capture() {
    let (scratch, capture) = (Scratch::new(), fixture("incident"));
    let summary = save(&scratch, "incident.resptap", &capture);
    for options in
        ["", "--top all --format json", "--format html", "--format csv --sort bytes", "--as-cluster 3 --top 7"]
    {
        assert!(
            text(&format!("analyze {summary} {options}")) == text(&format!("analyze {capture} {options}")),
            "{options}"
        );
    }
    let metadata = std::fs::metadata(&summary).unwrap();
    assert!(metadata.permissions().mode() & 0o777 == 0o600 && metadata.len() < 100_000, "{metadata:?}");
    for option in ["--key a", "--since 1s", "--pattern a*", "--port 6379"] {
        assert!(
            refusal(&format!("analyze {summary} {option}"))
                .contains(&format!("{} needs the packets", option.split(' ').next().unwrap()))
        );
    }
    assert!(refusal(&format!("trace {summary}")).contains("needs the packets"));
    assert!(refusal(&format!("analyze {summary} {summary}")).contains("the same traffic"));
    assert!(refusal(&format!("analyze {summary} --save {summary}")).contains("also an input"));
    assert!(refusal(&format!("analyze {capture} -o {0} --save {0}", scratch.path("both"))).contains("same place"));
    assert!(
        refusal(&format!(
            "analyze {summary} {}",
            save(&scratch, "gets", &format!("{} --command GET", fixture("fixed")))
        ))
        .contains("different filters")
    );
}

#[test]
fn every_format_version_opens() {
    for version in 1..=resptap::saved::VERSION {
        let report = json(&format!("analyze fixtures/version-{version}.resptap"));
        assert_eq!(named(&report), ["stall KEYS", "hot-read-key banner:sale"]);
        assert!(
            report["totals"]["commands"] == 8407
                && report["keys"][0]["count"] == 4800
                && report["keys"][0]["latency_us"]["count"] == 4800,
            "{}",
            report["totals"]
        );
    }
}

#[test]
fn a_damaged_or_newer_summary_is_refused_by_name() {
    let (scratch, sound) = (Scratch::new(), std::fs::read("fixtures/version-1.resptap").unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let flipped = (0..40).map(|_| {
        let mut bytes = sound.clone();
        bytes[random.usize(20..sound.len())] ^= 1 << random.u8(..8);
        bytes
    });
    for bytes in flipped.chain([9, 12, 500, sound.len() - 1].map(|length| sound[..length].to_vec())) {
        assert!(
            refusal(&format!("analyze {}", scratch.file("broken", bytes))).contains("broken: the summary is damaged")
        );
    }
    let newer = scratch.file("newer", [&sound[..8], &[99, 0, 0, 0], &sound[12..]].concat());
    assert!(refusal(&format!("analyze {newer}")).contains("newer: the summary has format version 99"));
}

#[test]
fn three_nodes_summaries_merge_into_the_cluster_s_report() {
    isolated(|| {
        let (_cluster, scratch) = (Cluster::start(), Scratch::new());
        let command = |random: &mut fastrand::Rng| {
            if random.u8(..10) < 7 { format!("SET s:{{global}}:{} 1", random.u32(..900)) } else { even(random) }
        };
        let capture = scratch.record("all", || on_cluster(true, command));
        let [a, b, c] = NODES.map(|port| save(&scratch, &port.to_string(), &format!("{capture} --port {port}")));
        let (whole, merged) =
            (json(&format!("analyze {capture} --top all")), json(&format!("analyze {a} {b} {c} --top all")));
        for ((ours, theirs), name) in tables(&merged).iter().zip(tables(&whole)).zip(TABLES) {
            assert!(*ours == theirs, "{name} differs");
        }
        assert_eq!(
            (&merged["totals"], &merged["timeline"], &merged["cluster"]),
            (&whole["totals"], &whole["timeline"], &whole["cluster"])
        );
        assert!(
            named(&merged).contains(&"node-imbalance 127.0.0.1:7002".into())
                && named(&merged).contains(&"hot-hash-tag global".into())
        );
        assert_eq!(merged, json(&format!("analyze {c} {a} {b} --top all")));
    });
}

#[test]
fn consecutive_summaries_give_the_longer_span() {
    let (scratch, capture) = (Scratch::new(), fixture("incident"));
    let (early, late) = (
        save(&scratch, "early", &format!("{capture} --until 3s")),
        save(&scratch, "late", &format!("{capture} --since 3s")),
    );
    let (whole, merged) =
        (json(&format!("analyze {capture} --top all")), json(&format!("analyze {late} {early} --top all")));
    assert!(
        tables(&merged) == tables(&whole) && merged["totals"] == whole["totals"] && named(&merged) == named(&whole)
    );
    let rest = scratch.file("rest", pcap(ETHERNET, &fixture_frames("fixed")));
    assert_eq!(
        json(&format!("analyze {} {rest}", save(&scratch, "incident", &capture)))["totals"]["commands"],
        json(&format!("analyze {capture} {rest}"))["totals"]["commands"]
    );
}

/// Many keys, of which `key:7` is used so many times.
fn crowded(server: &str, uses: usize) -> Vec<u8> {
    let mut script = Script { segment: 60_000, ..Script::open("10.0.0.7:50000", server) };
    let keys = (100..30_000).flat_map(|id| [id, id]).chain(std::iter::repeat_n(7, uses));
    let requests: Vec<_> = keys.map(|id| crate::lab::client::request(&format!("INCR key:{id}"))).collect();
    script.send(0, requests.concat()).wait(1000).send(SERVER, ":1\r\n".repeat(requests.len())).pcap()
}

#[test]
fn a_key_that_a_summary_left_out_is_bounded_and_not_gone() {
    let scratch = Scratch::new();
    let [busy, calm] = [("busy", "10.0.0.1:6379", 500), ("calm", "10.0.0.2:6379", 1)]
        .map(|(name, server, uses)| save(&scratch, name, &scratch.file("capture", crowded(server, uses))));
    assert!(notes(&json(&format!("analyze {calm} --top all"))).contains("No other key was used more than 2 times"));
    let merged = json(&format!("analyze {busy} {calm}"));
    assert!(
        merged["keys"][0]["count"] == 500
            && merged["keys"][0]["error_bound"]["count"] == 2
            && merged["key_table"]["exact"] == false
    );
    let (distinct, error) = (
        merged["key_table"]["distinct_keys"].as_u64().unwrap(),
        merged["key_table"]["distinct_keys_error"].as_u64().unwrap(),
    );
    assert!(distinct.abs_diff(29_901) <= error);
    let diff = json(&format!("diff {busy} {calm}"));
    assert!(
        row(&diff["keys"], "name", "key:7")["after"]["rate"].is_null()
            && text(&format!("diff {busy} {calm}")).contains("→ below 2/s")
    );
}

fn personal() -> Vec<u8> {
    let mut script = Script::open("10.9.8.7:50000", "10.0.0.1:6379");
    script.call("CLIENT SETNAME laptop-canary", "+OK\r\n").call("PUBLISH inbox:77001 hi", ":0\r\n");
    for line in [
        "GET login:canary@example.com",
        "GET user:canary:profile",
        "GET user:canaryb:profile",
        "GET bin:\x01canary",
        "GET lock_77002",
        "GET {cart:77003}:items",
    ] {
        script.call(line, "$-1\r\n");
    }
    (0..1500).fold(&mut script, |script, _| script.call("GET order:77004:status", "$1\r\nx\r\n").wait(1)).pcap()
}

#[test]
fn redaction_hides_what_varies_in_every_output() {
    let scratch = Scratch::new();
    let (capture, secret) = (scratch.file("capture-canary", personal()), scratch.file("secret", "a long secret\n"));
    let redacted = |args: &str| text(&format!("{args} --redact --secret-file {secret}"));
    let summary = save(&scratch, "saved", &format!("{capture} --redact --secret-file {secret}"));
    let mut outputs = ["text", "json", "csv", "markdown", "html"]
        .map(|format| redacted(&format!("analyze {capture} --top all --format {format}")))
        .to_vec();
    outputs.extend(
        [
            format!("trace {capture}"),
            format!("trace {capture} --format jsonl"),
            format!("diff {capture} --split-at 1s --top all"),
            format!("analyze {capture} --key order:77004:*"),
        ]
        .map(|args| redacted(&args)),
    );
    outputs.push(stdout(crate::run::with_input(&format!("trace - --redact --secret-file {secret}"), &personal())));
    outputs.push(String::from_utf8_lossy(&zstd::decode_all(&std::fs::read(&summary).unwrap()[12..]).unwrap()).into());
    for (output, number) in outputs.iter().zip(0..) {
        for private in ["canary", "10.9.8.7", ":77001", "_77002", ":77003", ":77004"] {
            assert!(!output.contains(private), "output {number} holds {private}");
        }
    }
    let (report, plain) = (json(&format!("analyze {summary}")), json(&format!("analyze {capture}")));
    assert!(
        counts(&report["patterns"], "pattern").keys().eq([
            "bin:*",
            "lock_*",
            "login:*",
            "order:*:status",
            "user:*:profile",
            "{cart:*}:items"
        ]),
        "{}",
        report["patterns"]
    );
    assert!(report["slots"] == plain["slots"] && rows(&report["keys"]).len() == rows(&plain["keys"]).len());
    let key = str(&report["keys"][0]["key"]);
    assert!(
        key.starts_with("order:~")
            && key.ends_with(":status")
            && report["findings"][0]["subject"] == key
            && outputs[5].contains(key)
    );
}

#[test]
fn only_summaries_with_one_secret_compare() {
    let scratch = Scratch::new();
    let save = |name: &str, capture, home: &str| {
        let mut command = resptap(&format!("analyze {} --redact --save {}", fixture(capture), scratch.path(name)));
        stdout(command.env("XDG_CONFIG_HOME", scratch.path(home)).env_remove("RESPTAP_SECRET").output().unwrap());
        scratch.path(name)
    };
    let (before, after, stranger) =
        (save("before", "incident", "here"), save("after", "fixed", "here"), save("stranger", "fixed", "elsewhere"));
    let diff = json(&format!("diff {before} {after} --top all"));
    assert!(rows(&diff["findings"]["resolved"]).len() == 2 && rows(&diff["clients"]).len() == 5);
    assert_eq!(
        rows(&diff["keys"]).len(),
        rows(&json(&format!("diff {} {} --top all", fixture("incident"), fixture("fixed")))["keys"]).len()
    );
    assert!(refusal(&format!("diff {before} {stranger}")).contains("not redacted alike"));
    assert!(refusal(&format!("analyze {before} {}", fixture("fixed"))).contains("not redacted alike"));
    assert_eq!(std::fs::metadata(scratch.path("here/resptap/secret")).unwrap().permissions().mode() & 0o777, 0o600);
}
