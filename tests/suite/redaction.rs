//! What a redacted report still tells, and what it must not let anyone work out.

use crate::lab::pcap::Script;
use crate::lab::server::NODES;
use crate::run::{Scratch, counts, fixture, json, notes, refusal, resptap, row, rows, stdout, str, text};
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;

fn redact(scratch: &Scratch) -> String {
    format!("--redact --secret-file {}", scratch.file("secret", "an-example-secret\n"))
}

/// The findings' kinds and severities, and the figures that do not name anything.
fn verdicts(report: &Value) -> Vec<String> {
    let verdict = |it: &Value| {
        let figures = it["figures"].as_object().unwrap().iter().chain(it["prediction"].as_object().unwrap());
        let numbers = figures.filter(|(name, figure)| !name.ends_with("slot") && figure.is_number());
        let numbers: Vec<_> = numbers.map(|(name, figure)| format!("{name} {:.6}", figure.as_f64().unwrap())).collect();
        format!("{} {} {numbers:?}", it["kind"], it["severity"])
    };
    rows(&report["findings"]).iter().map(verdict).collect()
}

#[test]
fn fixed_words_stay_readable() {
    let (scratch, mut script) = (Scratch::new(), Script::redis());
    for key in ["bull:acme:wait", "bull:acme:active", "unacked_index", "acme:orders:7", "globex:orders:7"] {
        script.call(&format!("GET {key}"), "$-1\r\n");
    }
    let args =
        format!("analyze {} {} --pattern acme:orders:*", scratch.file("capture", script.pcap()), redact(&scratch));
    let outline = |name: &String| {
        name.split(':').map(|part| if part.starts_with('~') { "~" } else { part }).collect::<Vec<_>>().join(":")
    };
    let keys: Vec<_> = counts(&json(&args)["keys"], "key").keys().map(outline).collect();
    assert_eq!(keys, ["acme:orders:~", "bull:~:active", "bull:~:wait", "unacked_index", "~:orders:~"]);
}

#[test]
fn the_first_glob_decides_in_a_report_as_in_a_trace() {
    let scratch = Scratch::new();
    let capture = scratch.file("capture", Script::redis().call("GET search:billing", "$-1\r\n").pcap());
    let args = format!("{capture} {} --pattern search:* --pattern *:billing", redact(&scratch));
    let report = json(&format!("analyze {args}"));
    let key = str(&report["keys"][0]["key"]);
    assert!(key.starts_with("search:~") && text(&format!("trace {args}")).contains(key), "{key}");
}

#[test]
fn redaction_changes_no_verdict() {
    let scratch = Scratch::new();
    let (capture, redact) = (fixture("troubles"), redact(&scratch));
    for options in ["", "--as-cluster 4"] {
        let [plain, redacted] = ["", &redact].map(|redact| json(&format!("analyze {capture} {options} {redact}")));
        assert_eq!(verdicts(&redacted), verdicts(&plain));
        assert_eq!(redacted["totals"], plain["totals"]);
        assert_eq!(redacted["cluster"]["ceiling_nodes"], plain["cluster"]["ceiling_nodes"]);
    }
}

#[test]
fn nothing_tells_a_key_s_checksum_or_a_script_s_hash() {
    fn assert_no_slot(value: &Value) {
        value.as_array().into_iter().flatten().for_each(assert_no_slot);
        for (name, field) in value.as_object().into_iter().flatten() {
            let is_slot = matches!(name.as_str(), "slot" | "hottest_slot" | "slots" | "suffixes");
            assert!(!(is_slot && (field.is_number() || field[0].is_number())), "{name} in {value}");
            assert_no_slot(field);
        }
    }
    let scratch = Scratch::new();
    let (capture, redact) = (fixture("troubles"), redact(&scratch));
    let plain = json(&format!("analyze {capture}"));
    assert_no_slot(&json(&format!("analyze {capture} --top all {redact}")));
    let busiest_slots = rows(&plain["slots"]).iter().take(4).map(|row| row["slot"].to_string());
    let telling: Vec<_> = busiest_slots.chain([str(&plain["scripts"][0]["script"]).to_owned()]).collect();
    for args in [format!("analyze {capture} --top 5"), format!("diff {capture} --split-at 12s --top 5")] {
        let tells = |output: String| output.split([' ', '\n']).any(|word| telling.iter().any(|it| it == word));
        assert!(tells(text(&args)) && !tells(text(&format!("{args} {redact}"))), "{args}");
    }
    assert!(text(&format!("analyze {capture} --format html {redact}")).contains("\"slot_map\":[]"));
}

#[test]
fn redacted_summaries_of_nodes_merge_without_the_secret() {
    let scratch = Scratch::new();
    let (capture, redact) = (fixture("troubles"), redact(&scratch));
    let save = |port: u16| {
        text(&format!("analyze {capture} --port {port} {redact} --save {}", scratch.path(&port.to_string())));
        scratch.path(&port.to_string())
    };
    let (nodes, whole) = (NODES.map(save).join(" "), json(&format!("analyze {capture} --top all {redact}")));
    let merged = json(&format!("analyze {nodes}"));
    assert_eq!((&merged["cluster"], &merged["key_table"]), (&whole["cluster"], &whole["key_table"]));
    // Without the slots' order, the owner of one that nobody used is unknown.
    let shares =
        |report: &Value| row(&report["findings"], "kind", "hot-hash-tag")["prediction"]["node_shares_after"].clone();
    assert!(shares(&merged).is_null() && shares(&json(&format!("analyze {nodes} {redact}"))).is_object());
    assert!(refusal(&format!("analyze {nodes} --as-cluster 4")).contains("add --redact with its secret"));
}

#[test]
fn a_summary_that_the_first_release_redacted_opens_and_says_what_it_lacks() {
    let (scratch, old, fixed) = (Scratch::new(), "fixtures/version-1-redacted.resptap", fixture("fixed"));
    let (redact, new) = (redact(&scratch), scratch.path("new"));
    let report = json(&format!("analyze {old}"));
    assert!(report["totals"]["commands"] == 8407 && notes(&report).contains("Add --redact before you share"));
    text(&format!("analyze {fixed} {redact} --save {new}"));
    assert!(refusal(&format!("diff {old} {new}")).contains("cannot be matched with newer ones; add --redact"));

    let diff = json(&format!("diff {old} {new} --top all {redact}"));
    let fresh = json(&format!("diff {} {fixed} --top all {redact}", fixture("incident")));
    assert!(diff["verdict"]["cautions"].to_string().contains("cannot be matched"));
    // Only the older summary lacks server time.
    let by_name = |rows: &Value| -> std::collections::BTreeMap<_, _> {
        let row = |row: &Value| {
            let mut row = row.clone();
            for part in ["before", "changes"] {
                row[part].as_object_mut().unwrap().retain(|field, _| !field.starts_with("server_time"));
            }
            (row["name"].to_string(), row.to_string())
        };
        rows.as_array().unwrap().iter().map(row).collect()
    };
    for section in ["keys", "clients", "slots"] {
        assert!(by_name(&diff[section]) == by_name(&fresh[section]), "{section}");
    }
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
