//! Server time as users meet it. `benches/server_time` measures how right it is.

use crate::findings::{analyzed, finding, number};
use crate::lab::client::Client;
use crate::lab::isolated;
use crate::lab::load::{during_shop, in_parallel};
use crate::lab::pcap::{ETHERNET, Frame, pcap};
use crate::lab::server::Server;
use crate::run::{Scratch, fixture_frames, json, row, rows, str, text};
use serde_json::Value;
use std::time::Instant;

const INCIDENT: &str = "fixtures/incident.pcap.zst";

fn notes(report: &Value) -> String {
    report["quality"]["notes"].to_string()
}

#[test]
fn the_costly_command_of_a_real_server_is_named_with_its_keys_and_host() {
    isolated(|| {
        let server = Server::start(6379, "");
        for set in ["a", "b"] {
            let members: Vec<_> = (0..20_000).map(|id| format!("{set}{id}")).collect();
            server.client().call(&format!("SADD fans:{set} {}", members.join(" ")));
        }
        let load = || {
            let start = Instant::now();
            during_shop(6379, 400, 4.0, || {
                in_parallel(3, |_| {
                    let mut client = Client::from(9, 6379);
                    while start.elapsed().as_secs() < 4 {
                        client.call("SINTER fans:a fans:b");
                    }
                });
            });
        };
        // While other tests take the server's core, its time is rightly unknown.
        let was_left_alone = |report: &serde_json::Value| report["servers"][0]["busy_unknown"] != "interrupted";
        let report = (0..10).map(|_| analyzed(load)).find(was_left_alone).expect("a quiet moment");
        let found = finding(&report, "costly-command");
        assert!(found["subject"] == "SINTER" && found["clients"][0] == "127.0.1.9", "{found}");
        assert_eq!(rows(&found["figures"]["keys"]).len(), 2);
        assert!(number(&row(&report["commands"], "name", "SINTER")["server_time_share"]) > 0.8);
    });
}

#[test]
fn cost_ranks_the_cause_and_time_ranks_its_victims() {
    let first = |sort: &str| json(&format!("analyze {INCIDENT} --sort {sort}"))["commands"][0].take();
    let [cause, victim] = ["cost", "time"].map(first);
    assert!(cause["name"] == "KEYS" && victim["name"] == "GET");
    // The two calls took 529 and 631 ms on a server that had nothing else to do.
    assert!((number(&cause["server_time_per_call_us"]) - 580_000.0).abs() < 2000.0, "{cause}");
}

#[test]
fn every_table_s_time_adds_up_to_the_server_s() {
    let report = json(&format!("analyze {INCIDENT} --top all"));
    let sum = |section: &str| rows(&report[section]).iter().map(|row| number(&row["server_time_us"])).sum::<f64>();
    let server = &report["servers"][0];
    let all = 1e6 * number(&server["busy_share"]) * number(&report["capture"]["duration_s"]);
    let keyless =
        ["KEYS", "CLIENT SETNAME"].map(|name| number(&row(&report["commands"], "name", name)["server_time_us"]));
    let keyed = all - keyless[0] - keyless[1];
    let step = 1e6 * number(&report["timeline"]["step_s"]);
    let over_time: f64 =
        rows(&server["busy_timeline"]).iter().filter_map(Value::as_f64).map(|share| share * step).sum();
    let sums = [sum("commands"), sum("clients"), sum("servers"), over_time].map(|sum| sum / all);
    let of_keys = ["keys", "patterns", "slots"].map(|section| sum(section) / keyed);
    assert!(sums.iter().chain(&of_keys).all(|ratio| (ratio - 1.0).abs() < 0.005), "{sums:?} {of_keys:?}");
}

#[test]
fn a_filter_changes_neither_a_command_s_time_nor_the_busy_share() {
    let [whole, part] = ["", "--command GET"].map(|filter| json(&format!("analyze {INCIDENT} {filter}")));
    assert_eq!(row(&whole["commands"], "name", "GET")["server_time_us"], part["totals"]["server_time_us"]);
    assert_eq!(whole["servers"][0]["busy_share"], part["servers"][0]["busy_share"]);
}

#[test]
fn a_diff_shows_the_time_that_a_fix_freed() {
    let diff = json(&format!("diff {INCIDENT} fixtures/fixed.pcap.zst --sort cost"));
    let keys = &diff["commands"][0];
    assert!(keys["name"] == "KEYS" && keys["changes"]["server_time"] == "fell", "{keys}");
    assert!(keys["after"]["server_time_per_second"] == 0.0 && diff["totals"]["changes"]["server_time"] == "fell");
}

#[test]
fn it_is_unknown_in_a_version_1_summary() {
    let report = json("analyze fixtures/version-1.resptap --sort cost");
    assert!(
        report["server_time"].is_null() && report["sort"] == "commands" && notes(&report).contains("did not estimate")
    );
    for section in ["keys", "patterns", "commands", "clients", "servers", "slots"] {
        assert!(rows(&report[section]).iter().all(|row| row["server_time_share"].is_null()), "{section}");
    }
    let diff = json("diff fixtures/version-1.resptap fixtures/fixed.pcap.zst");
    assert!(
        diff["totals"]["before"]["server_time_per_second"].is_null()
            && diff["totals"]["changes"]["server_time"].is_null()
    );
    assert!(text("analyze fixtures/version-1.resptap").contains("KEYS BY TIME"));
}

#[test]
fn it_is_unknown_in_a_capture_from_a_client_s_host() {
    const HOP_LIMIT: usize = 22;
    let across_a_router = |mut frame: Frame| {
        let is_reply = frame.data[34..36] == 6379_u16.to_be_bytes();
        frame.data[HOP_LIMIT] -= u8::from(is_reply);
        frame
    };
    let frames: Vec<_> = fixture_frames("incident").into_iter().map(across_a_router).collect();
    let scratch = Scratch::new();
    let report = json(&format!("analyze {}", scratch.file("far", pcap(ETHERNET, &frames))));
    assert_eq!(str(&report["servers"][0]["busy_unknown"]), "client-side");
    assert!(report["totals"]["server_time_us"].is_null() && notes(&report).contains("from a client's host"));
}
