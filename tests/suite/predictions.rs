//! Advice is applied to a real cluster, and what then happens must be within five points of the prediction.

use crate::findings::{analyzed, even, finding, named, number, on_cluster};
use crate::lab::isolated;
use crate::lab::load::{in_parallel, paced};
use crate::lab::server::{Cluster, ClusterClient, NODES};
use crate::run::{row, rows, str};
use fastrand::Rng;
use serde_json::Value;
use std::time::{Duration, Instant};

#[track_caller]
fn assert_near(what: &str, predicted: f64, actual: f64) {
    println!("| {what} | {:.1}% | {:.1}% |", 100.0 * predicted, 100.0 * actual);
    assert!((predicted - actual).abs() <= 0.05, "{what}: predicted {predicted}, got {actual}");
}

#[track_caller]
fn assert_node_shares(what: &str, predicted: &Value, after: &Value) {
    for node in rows(&after["cluster"]["nodes"]) {
        assert_near(what, number(&predicted[str(&node["node"])]), number(&node["share"]));
    }
}

#[test]
fn a_local_cache() {
    isolated(|| {
        let _cluster = Cluster::start();
        // Many hosts that each read slowly, so that the cache is far from perfect.
        let reads_with = |ttl: Duration| {
            analyzed(|| {
                in_parallel(12, |host| {
                    let (mut client, mut random, mut fresh_until) =
                        (ClusterClient::from(host), Rng::with_seed(host.into()), Instant::now());
                    paced(60, 4.0, |_| match random.bool() {
                        true => drop(client.call(&even(&mut random))),
                        false if Instant::now() < fresh_until => {}
                        false => {
                            fresh_until = Instant::now() + ttl;
                            client.call("GET banner");
                        }
                    });
                });
            })
        };
        let reads = |report: &Value| number(&row(&report["keys"], "key", "banner")["count"]);
        let before = reads_with(Duration::ZERO);
        for (ttl, name) in [(100, "reads_removed_by_100ms_cache"), (1000, "reads_removed_by_1s_cache")] {
            let removed = 1.0 - reads(&reads_with(Duration::from_millis(ttl))) / reads(&before);
            assert_near(name, number(&finding(&before, "hot-read-key")["prediction"][name]), removed);
        }
    });
}

#[test]
fn striping() {
    isolated(|| {
        let _cluster = Cluster::start();
        let before =
            analyzed(|| on_cluster(false, |random| if random.bool() { "INCR views".into() } else { even(random) }));
        let advice = &finding(&before, "hot-write-key")["prediction"];
        let stripe = |random: &mut Rng| format!("INCR views:{}", random.choice(rows(&advice["suffixes"])).unwrap());
        let after = analyzed(|| on_cluster(false, |random| if random.bool() { stripe(random) } else { even(random) }));
        assert_near(
            "busiest node before striping",
            number(&advice["busiest_node_share_before"]),
            number(&before["cluster"]["nodes"][0]["share"]),
        );
        assert_near(
            "busiest node after striping",
            number(&advice["busiest_node_share_after"]),
            number(&after["cluster"]["nodes"][0]["share"]),
        );
        assert!(named(&after).is_empty(), "{}", after["findings"]);
    });
}

#[test]
fn a_narrower_tag() {
    isolated(|| {
        let _cluster = Cluster::start();
        let with = |pattern: &str| {
            let session = |random: &mut Rng| {
                format!("GET {}", pattern.replace('*', &crate::lab::load::skewed(random, 300).to_string()))
            };
            analyzed(|| on_cluster(false, |random| if random.u8(..10) < 7 { session(random) } else { even(random) }))
        };
        let before = with("session:{global}:*");
        let advice = &finding(&before, "hot-hash-tag")["prediction"];
        assert_node_shares("node after a narrower tag", &advice["node_shares_after"], &with(str(&advice["pattern"])));
    });
}

#[test]
fn moving_slots() {
    isolated(|| {
        let cluster = Cluster::start();
        let on_first_node = |tag: &String| Cluster::first_owner(redis_protocol::redis_keyslot(tag.as_bytes())) == 0;
        let tenants: Vec<_> = (0..).map(|id| format!("tenant{id}")).filter(on_first_node).take(9).collect();
        let command = |random: &mut Rng| match random.u8(..10) {
            ..7 => format!("SET {{{}}}:{} 1", random.choice(&tenants).unwrap(), random.u8(..5)),
            _ => even(random),
        };
        let before = analyzed(|| on_cluster(false, command));
        assert_eq!(named(&before), ["node-imbalance 127.0.0.1:7001"]);
        let advice = &finding(&before, "node-imbalance")["prediction"];
        let node = |name: &Value| NODES.iter().position(|port| str(name).ends_with(&port.to_string())).unwrap();
        println!("{} moves", rows(&advice["moves"]).len());
        assert!(rows(&advice["moves"]).len() <= 8, "{advice}");
        rows(&advice["moves"])
            .iter()
            .for_each(|it| cluster.move_slot(number(&it["slot"]) as u16, node(&it["from"]), node(&it["to"])));
        let after = analyzed(|| on_cluster(false, command));
        assert_node_shares("node after moving slots", &advice["node_shares_after"], &after);
        assert!(named(&after).is_empty(), "{}", after["findings"]);
    });
}
