//! Saved summaries.

use crate::findings::{even, named, on_cluster};
use crate::lab::isolated;
use crate::lab::pcap::{ETHERNET, SERVER, Script, pcap};
use crate::lab::server::{Cluster, NODES};
use crate::run::{Scratch, fixture, fixture_frames, json, notes, refusal, row, rows, text};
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
        // A page's title names its file.
        assert!(
            text(&format!("analyze {summary} {options}")).replace("incident.resptap", "incident.pcap.zst")
                == text(&format!("analyze {capture} {options}")),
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
    assert!(refusal(&format!("analyze {summary} {summary}")).contains("count its traffic twice"));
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

/// The first field of `old` that `new` does not have with the same value.
fn first_lost(old: &Value, new: &Value) -> Option<String> {
    let within = |name: &dyn std::fmt::Display, old, new| first_lost(old, new).map(|path| format!("/{name}{path}"));
    match (old, new) {
        (Value::Object(fields), _) => fields.iter().find_map(|(name, field)| within(name, field, &new[name])),
        (Value::Array(rows), Value::Array(new_rows)) if rows.len() == new_rows.len() => {
            rows.iter().enumerate().find_map(|(index, row)| within(&index, row, &new[index]))
        }
        _ => (old != new).then(|| format!(": {old} is now {new}")),
    }
}

#[test]
fn version_1_opens_whole_with_every_kind_of_evidence() {
    for name in ["troubles", "filtered", "troubles-redacted"] {
        let released = zstd::decode_all(std::fs::File::open(format!("fixtures/version-1-{name}.json.zst")).unwrap());
        let mut released: Value = serde_json::from_slice(&released.unwrap()).unwrap();
        assert_eq!(named(&released).len(), 13);
        let mut report = json(&format!("analyze fixtures/version-1-{name}.resptap --top all"));
        let [old, new] = [&mut released, &mut report].map(|report| {
            report["schema_version"].take();
            report["quality"]["notes"].as_array_mut().unwrap().retain(|note| {
                !["Server time", "Redacted"].iter().any(|start| note.as_str().unwrap().starts_with(start))
            });
            report["findings"].take()
        });
        // Findings are judged anew, from the same evidence.
        assert_eq!(rows(&new).len(), 13);
        for old in rows(&old) {
            let names_it =
                |it: &&Value| it["subject"] == old["subject"] || rows(&it["related"]).contains(&old["subject"]);
            let new = rows(&new).iter().filter(|it| it["kind"] == old["kind"]).find(names_it).unwrap();
            // Of alike subjects, another may now lead.
            if new["subject"] != old["subject"] {
                assert_eq!(old["related"][0], new["subject"]);
                continue;
            }
            for field in ["server", "start", "end", "clients", "related", "figures"] {
                assert_eq!(first_lost(&old[field], &new[field]), None, "{name}: {field} of {old}");
            }
        }
        assert_eq!(first_lost(&released, &report), None, "{name}");
    }
}

#[test]
fn version_2_opens_whole_with_every_kind_of_evidence() {
    for name in ["incident", "troubles", "filtered", "troubles-redacted", "hosts"] {
        let released = zstd::decode_all(std::fs::File::open(format!("fixtures/version-2-{name}.json.zst")).unwrap());
        let mut released: Value = serde_json::from_slice(&released.unwrap()).unwrap();
        // Findings are judged anew, so their sentences and advice may improve.
        for finding in released["findings"].as_array_mut().unwrap() {
            let fields = finding.as_object_mut().unwrap();
            fields.retain(|field, _| !["evidence", "remedy", "actions", "prediction"].contains(&field.as_str()));
        }
        let report = json(&format!("analyze fixtures/version-2-{name}.resptap --top all"));
        assert_eq!(first_lost(&released, &report), None, "{name}");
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
