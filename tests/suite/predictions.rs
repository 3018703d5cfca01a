//! Advice is applied to real servers, and what then happens must be within five points of the prediction.

use crate::findings::{analyzed, even, finding, named, number, on_cluster};
use crate::lab::client::{Client, Reply};
use crate::lab::load::{during_shop, in_parallel, paced, pause, value};
use crate::lab::server::{Cluster, ClusterClient, NODES, Server};
use crate::lab::{isolated, wait_for};
use crate::run::{row, rows, str};
use fastrand::Rng;
use serde_json::Value;
use std::sync::Mutex;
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

const PORT: u16 = 6379;

fn predicted(report: &Value, kind: &str, name: &str) -> f64 {
    number(&finding(report, kind)["prediction"][name])
}

fn uses(report: &Value, key: &str) -> f64 {
    number(&row(&report["keys"], "key", key)["count"])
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
        let reads = |report: &Value| uses(report, "banner");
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

#[test]
fn reading_from_replicas() {
    isolated(|| {
        let _primary = Server::start(PORT, "--repl-diskless-sync-delay 0");
        let replicas = [1, 2].map(|number| Server::start(PORT + number, &format!("--replicaof 127.0.0.1 {PORT}")));
        wait_for("the replicas", || {
            replicas.iter().all(|it| it.cli("INFO replication").contains("link_status:up")).then_some(())
        });
        let with = |replicas: u16| {
            analyzed(|| {
                during_shop(PORT, 400, 3.0, || {
                    let mut servers: Vec<_> = (0..=replicas).map(|number| Client::from(9, PORT + number)).collect();
                    paced(600, 3.0, |step| {
                        drop(servers[step as usize % (usize::from(replicas) + 1)].call("GET banner"))
                    });
                });
            })
        };
        let load = |report: &Value| number(&row(&report["servers"], "address", "127.0.0.1:6379")["count"]);
        let before = with(0);
        for (replicas, name) in [(1, "primary_load_with_1_replica"), (2, "primary_load_with_2_replicas")] {
            assert_near(name, predicted(&before, "hot-read-key", name), load(&with(replicas)) / load(&before));
        }
    });
}

#[test]
fn batching_increments() {
    isolated(|| {
        let _server = Server::start(PORT, "");
        let with = |patience: Duration| {
            analyzed(|| {
                in_parallel(8, |host| {
                    let (mut client, mut sent) = (Client::from(host, PORT), Instant::now());
                    let mut sum = 0;
                    paced(35, 4.0, |_| {
                        sum += 1;
                        if sent.elapsed() >= patience {
                            sent = Instant::now();
                            client.call(&format!("INCRBY views {}", std::mem::take(&mut sum)));
                        }
                    });
                });
            })
        };
        let [before, after] = [0, 100].map(|millis| with(Duration::from_millis(millis)));
        let removed = 1.0 - uses(&after, "views") / uses(&before, "views");
        assert_near("writes removed", predicted(&before, "hot-write-key", "writes_removed_by_batching"), removed);
    });
}

#[test]
fn reading_in_pages() {
    isolated(|| {
        let server = Server::start(PORT, "");
        server.client().pipeline((0..2000).map(|id| format!("RPUSH log {id:04}{}", value(50))));
        let with = |last: i32| {
            let mut client = server.client();
            analyzed(|| paced(20, 3.0, |_| drop(client.call(&format!("LRANGE log 0 {last}")))))
        };
        let [before, after] = [-1, 99].map(with);
        let left = predicted(&before, "big-value", "bytes_per_second_with_pages")
            / number(&finding(&before, "big-value")["figures"]["bytes_per_second"]);
        assert_near(
            "bytes left",
            left,
            number(&after["totals"]["reply_bytes"]) / number(&before["totals"]["reply_bytes"]),
        );
    });
}

#[test]
fn single_flight() {
    isolated(|| {
        let server = Server::start(PORT, "");
        let with = |takes_a_lock: bool| {
            let wave = |host| {
                let mut client = Client::from(host, PORT);
                if client.call("GET feed") == Reply::Null
                    && (!takes_a_lock || client.call("SET lock 1 NX") != Reply::Null)
                {
                    pause(0.4);
                    client.call("SET feed v");
                }
            };
            analyzed(|| {
                during_shop(PORT, 100, 1.0, || {
                    for _ in 0..2 {
                        server.cli("DEL feed lock");
                        in_parallel(12, wave);
                        pause(0.1);
                    }
                });
            })
        };
        let [before, after] = [false, true].map(with);
        let refills = |report: &Value| number(&row(&report["keys"], "key", "feed")["writes"]);
        let left = predicted(&before, "stampede", "refills_with_single_flight") / refills(&before);
        assert_near("refills left", left, refills(&after) / refills(&before));
    });
}

#[test]
fn jitter() {
    isolated(|| {
        let server = Server::start(PORT, "");
        let write = |jitter: u64| {
            let mut random = Rng::with_seed(1);
            server.client().pipeline(
                (0..3000).map(|id| format!("SET price:{id} v PX {}", 100_000 + random.u64(..=1000 * jitter))),
            );
        };
        let before = analyzed(|| during_shop(PORT, 100, 3.0, || write(0)));
        write(predicted(&before, "synchronized-expiry", "jitter_s") as u64);
        let deadlines = server.client().pipeline((0..3000).map(|id| format!("EXPIRETIME price:{id}")));
        let mut seconds: Vec<_> = deadlines.iter().map(Reply::text).collect();
        seconds.sort_unstable();
        let peak = seconds.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap();
        assert_near(
            "keys in a second",
            predicted(&before, "synchronized-expiry", "peak_rate_with_jitter") / 3000.0,
            peak as f64 / 3000.0,
        );
    });
}

#[test]
fn a_pool() {
    isolated(|| {
        let _server = Server::start(PORT, "");
        let before = analyzed(|| {
            in_parallel(4, |_| paced(40, 3.0, |step| drop(Client::new(PORT).call(&format!("GET k:{step}")))))
        });
        let size = predicted(&before, "connection-churn", "pool_size");
        let after = analyzed(|| {
            let pool: Vec<_> = (0..size as usize).map(|_| Mutex::new(Client::new(PORT))).collect();
            in_parallel(4, |_| {
                paced(40, 3.0, |step| {
                    drop(pool[step as usize % pool.len()].lock().unwrap().call(&format!("GET k:{step}")))
                })
            });
        });
        let [old, new] = [&before, &after].map(|report| number(&report["totals"]["rate"]));
        assert_near("load that the pool carries", 1.0, (new / old).min(1.0));
        let [old, new] = [&before, &after].map(|report| number(&report["servers"][0]["new_connections"]));
        assert_near("handshakes removed", 1.0 - size / old, 1.0 - new / old);
    });
}

#[test]
fn one_request_for_a_run() {
    isolated(|| {
        let server = Server::start(PORT, "");
        let with = |batch: usize| {
            let mut client = server.client();
            analyzed(|| {
                for page in 0..20 {
                    let keys: Vec<_> = (0..50).map(|id| format!("item:{}", 50 * page + id)).collect();
                    keys.chunks(batch).for_each(|keys| drop(client.call(&format!("MGET {}", keys.join(" ")))));
                    pause(0.05);
                }
            })
        };
        let [before, after] = [1, 50].map(with);
        let [old, new] = [&before, &after].map(|report| number(&report["totals"]["commands"]));
        assert_near("round trips removed", predicted(&before, "round-trips", "round_trips_removed"), 1.0 - new / old);
    });
}
