//! Clusters that announce other addresses, servers that are no cluster, sidecars, and several hosts' loopback.

use crate::findings::named;
use crate::lab::client::request;
use crate::lab::pcap::{CLIENT, ETHERNET, Frame, SERVER, START, Script, pcap};
use crate::lab::server::Server;
use crate::lab::{self, isolated};
use crate::run::{Scratch, counts, json, notes, refusal, report, row, rows, text};
use redis_protocol::redis_keyslot;
use serde_json::Value;

const VALUE: &str = "$1\r\nv\r\n";

fn merged(scripts: impl IntoIterator<Item = Script>) -> Vec<u8> {
    let mut frames: Vec<Frame> = scripts.into_iter().flat_map(|script| script.frames).collect();
    frames.sort_by_key(|frame| frame.time);
    pcap(ETHERNET, &frames)
}

/// One client of three servers, `10.0.0.1:6379` and so on. `place` chooses one for each key.
fn three_servers(place: impl Fn(&str) -> usize) -> [Script; 3] {
    let mut scripts = [1, 2, 3].map(|host| Script::open("10.0.1.1:50000", &format!("10.0.0.{host}:6379")));
    for id in 0..3000 {
        let key = format!("user:{id}");
        let script = &mut scripts[place(&key)];
        script.now = START + (id + 1) * 1_000_000;
        script.call(&format!("GET {key}"), VALUE);
    }
    scripts
}

fn by_range(key: &str) -> usize {
    usize::from(redis_keyslot(key.as_bytes())) * 3 / 16384
}

fn nodes(report: &Value) -> Vec<&str> {
    let mut names: Vec<_> = rows(&report["cluster"]["nodes"]).iter().map(|it| it["node"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

const NODES: [&str; 3] = ["10.0.0.1:6379", "10.0.0.2:6379", "10.0.0.3:6379"];

#[test]
fn servers_are_a_cluster_only_if_they_keep_to_ranges_of_slots() {
    let fragmented = |key: &str| usize::from(redis_keyslot(key.as_bytes())) / 512 % 3;
    assert_eq!(nodes(&report(&merged(three_servers(fragmented)))), NODES);
    let mut beside = Script::open("10.0.1.1:50000", "10.0.0.9:6379");
    (0..3000).for_each(|id| _ = beside.call(&format!("GET flag:{}", id % 4), VALUE).wait(1));
    let mut cluster = three_servers(by_range);
    cluster[0].call("CLUSTER SLOTS", "*0\r\n");
    assert_eq!(nodes(&report(&merged(cluster.into_iter().chain([beside])))), NODES);
    let hashed = |key: &str| (xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % 12).saturating_sub(9) as usize;
    let mut shards = three_servers(hashed);
    shards[0].call("READONLY", "+OK\r\n");
    let report = report(&merged(shards));
    assert!(report["cluster"].is_null() && named(&report) == ["uneven-shards 10.0.0.1:6379"], "{}", report["findings"]);
}

#[test]
fn an_announced_address_or_name_is_the_node_that_serves_its_slot() {
    let key = (0..).map(|id| format!("other:{id}")).find(|key| by_range(key) == 1).unwrap();
    let long_name = format!("{}.svc.cluster.local:6379", "redis-1.".repeat(20));
    for target in ["192.0.2.9:30001", "2001:db8::9:30001", "redis-1.internal:6379", &long_name, ":7001"] {
        let mut scripts = three_servers(by_range);
        scripts[0].call(&format!("GET {key}"), format!("-MOVED {} {target}\r\n", redis_keyslot(key.as_bytes())));
        let alone = report(&scripts[0].pcap());
        assert!(nodes(&alone).len() == 2 && !alone.to_string().contains("redis-1"), "{target}");
        assert_eq!(nodes(&report(&merged(scripts))), NODES, "{target}");
    }
}

#[test]
fn a_list_of_nodes_is_matched_by_slots_and_one_that_fits_nothing_is_refused() {
    let scratch = Scratch::new();
    let capture = scratch.file("capture", merged(three_servers(by_range)));
    let list = |ranges: [&str; 3]| {
        let line = |((id, address), slots): ((&str, &str), &str)| {
            format!("{} {address} master - 0 0 1 connected {slots}\n", id.repeat(40))
        };
        let addresses = ["192.0.2.9:30001@1", ":0@0", "192.0.2.9:30003@3"];
        scratch.file("nodes", ["a", "b", "c"].into_iter().zip(addresses).zip(ranges).map(line).collect::<String>())
    };
    let report = json(&format!("analyze {capture} --cluster-nodes {}", list(["0-5461", "5462-10922", "10923-16383"])));
    assert_eq!(nodes(&report), NODES);
    let other = list(["0-2700 8200-13600", "2701-8199", "13601-16383"]);
    assert!(refusal(&format!("analyze {capture} --cluster-nodes {other}")).contains("no node of --cluster-nodes"));
}

#[test]
fn a_sharded_channel_loads_its_slot_and_a_migration_is_replication() {
    let mut scripts = three_servers(by_range);
    let owner = &mut scripts[by_range("news")];
    (0..9000).for_each(|_| _ = owner.call("SPUBLISH news v", ":0\r\n"));
    let mut migration = Script::open("10.0.0.1:50001", NODES[1]);
    migration.call("CLUSTER SYNCSLOTS ESTABLISH SOURCE a NAME b SLOTSRANGE 0 9", "+OK\r\n");
    (0..100).for_each(|id| _ = migration.send(CLIENT, request(&format!("SET moved:{id} v"))));
    let report = report(&merged(scripts.into_iter().chain([migration])));
    assert!(report["slots"][0]["slot"] == redis_keyslot(b"news") && report["slots"][0]["count"].as_u64() >= Some(9000));
    assert!(report["totals"]["commands"] == 12_000 && report["quality"]["replication_connections"] == 1);
    assert!(named(&report)[0].starts_with("node-imbalance"), "{}", report["findings"]);
}

#[test]
fn each_host_s_loopback_address_is_a_server_of_its_own() {
    let scratch = Scratch::new();
    let host = |number: usize| {
        let mut script = Script::open(&format!("127.0.0.1:{}", 50_000 + number), "127.0.0.1:6379");
        (0..100 * (number + 1))
            .for_each(|id| _ = script.call(&format!("GET user:{id}"), VALUE).wait(6 / (number as i64 + 1)));
        scratch.file(&format!("node-{number}"), script.pcap())
    };
    let files = [0, 1].map(host);
    let servers = |args: String| counts(&json(&format!("analyze {args}"))["servers"], "address");
    let named_as =
        |hosts: [&str; 2]| [0, 1].map(|at| (format!("127.0.0.1:6379@{}", hosts[at]), 100 * (at as u64 + 1))).into();
    assert_eq!(servers(files.join(" ")), named_as([&files[0], &files[1]]));
    let second = format!("127.0.0.1:6379@{}", files[1]);
    assert_eq!(servers(format!("{} --server {second}", files.join(" "))), [(second, 200)].into());
    let rotated = files.iter().flat_map(|file| {
        let frames = crate::lab::pcap::frames(&std::fs::read(file).unwrap());
        let (early, late) = frames.split_at(frames.len() / 4 * 2 + 1);
        let name = file.rsplit('/').next().unwrap();
        [(early, "a"), (late, "b")].map(|(part, letter)| scratch.file(&format!("{name}{letter}"), pcap(ETHERNET, part)))
    });
    assert_eq!(servers(rotated.collect::<Vec<_>>().join(" ")).into_values().collect::<Vec<_>>(), [100, 200]);
    assert_eq!(servers(format!("{0} {0}", files[0])), [("127.0.0.1:6379".into(), 100)].into());

    let together = format!("{} --one-host node-?", files.join(" "));
    assert_eq!(servers(together), [("127.0.0.1:6379".into(), 300)].into());
    let filtered = text(&format!("analyze {} --server 127.0.0.1:6379@{} --redact", files.join(" "), files[1]));
    assert!(filtered.contains("127.0.0.1:6379@host-") && !filtered.contains("node-"), "{filtered}");

    let summaries = [("alpha", 0), ("beta", 1)].map(|(name, at)| {
        let script = format!("hostname {name} && {} analyze {1} --save {1}.saved", crate::run::BINARY, files[at]);
        let saving =
            std::process::Command::new("unshare").args(["--map-root-user", "--uts", "sh", "-c", &script]).output();
        crate::run::stdout(saving.unwrap());
        format!("{}.saved", files[at])
    });
    assert_eq!(servers(summaries.join(" ")), named_as(["alpha", "beta"]));
    let (both, secret) = (scratch.path("both"), scratch.file("secret", "a long secret"));
    text(&format!("analyze {} --save {both}", summaries.join(" ")));
    for inputs in [summaries.join(" "), both] {
        let hidden = servers(format!("{inputs} --redact --secret-file {secret}"));
        assert!(hidden.len() == 2 && hidden.keys().all(|name| name.starts_with("127.0.0.1:6379@host-")), "{hidden:?}");
    }
}

#[test]
fn hosts_that_use_the_same_ports_lose_nothing_and_share_one_clock() {
    let scratch = Scratch::new();
    let host = |number: u32, start_ms: i64| {
        let mut script = Script::joined("127.0.0.1:50000", "127.0.0.1:6379");
        script.next = [number << 30, number << 29];
        script.wait(start_ms).handshake();
        (0..400).for_each(|id| _ = script.call(&format!("GET user:{number}:{id}"), VALUE).wait(10));
        scratch.file(&format!("host-{number}"), script.pcap())
    };
    let [first, second, later] = [host(1, 0), host(2, 2000), host(3, 60_000)];
    let commands = |args: String| {
        let report = json(&format!("analyze {args}"));
        let is_ambiguous = notes(&report).contains("--one-host");
        (counts(&report["servers"], "address").into_values().collect::<Vec<_>>(), is_ambiguous)
    };
    assert_eq!(commands(format!("{first} {second}")), (vec![400, 400], false));
    assert_eq!(commands(format!("{first} {second} --until 1s")).0.len(), 1);
    assert_eq!(commands(format!("{first} {later}")), (vec![800], true));
    assert_eq!(commands(format!("{first} {later} --one-host host-3")), (vec![400, 400], false));
}

#[test]
fn one_host_s_loopback_server_is_no_proxy_of_another_s() {
    let scratch = Scratch::new();
    let files = [(0, 900_000), (300_000, 100_000)].map(|(delay, latency)| {
        let mut script = Script::open(&format!("127.0.0.1:{}", 40_000 + delay / 1000), "127.0.0.1:6379");
        for id in 0..200 {
            script.now = START + 5_000_000 * (id + 1) + delay;
            script.send(CLIENT, request(&format!("GET user:{id}")));
            script.now += latency;
            script.send(SERVER, VALUE);
        }
        scratch.file(&format!("host-{delay}"), script.pcap())
    });
    assert_eq!(json(&format!("analyze {}", files.join(" ")))["totals"]["commands"], 400);
}

#[test]
fn a_real_redirect_s_two_halves_are_one_connection() {
    isolated(|| {
        let (_sidecar, scratch) = (Server::start(15001, ""), Scratch::new());
        lab::run("ip", "address add 10.96.0.9/32 dev lo");
        lab::run(
            "nft",
            "add table nat ; add chain nat out { type nat hook output priority 0 ; } ; add rule nat out tcp dport 6379 redirect to 15001",
        );
        let call = |client: &mut std::net::TcpStream| {
            use std::io::{Read, Write};
            client.write_all(&request("GET absent")).unwrap();
            client.read_exact(&mut [0; 5]).unwrap();
        };
        let connect = || std::net::TcpStream::connect("10.96.0.9:6379").unwrap();
        let mut older = connect();
        let capture = scratch.record("capture", || {
            let mut newer = connect();
            (0..50).for_each(|_| [&mut older, &mut newer].into_iter().for_each(call));
        });
        let report = json(&format!("analyze {capture}"));
        assert_eq!(counts(&report["servers"], "address"), [("10.96.0.9:6379".into(), 100)].into());
        assert!(
            report["quality"]["paired_share"] == 1.0 && report["quality"]["missing_bytes"] == 0,
            "{}",
            report["quality"]
        );
    });
}

#[test]
fn replies_alone_are_one_way_redis_traffic() {
    for mut script in [Script::redis(), Script::joined("10.0.0.7:50000", "10.0.0.1:7777")] {
        (0..10).for_each(|_| _ = script.call("GET k", VALUE));
        script.frames.retain(|frame| frame.data[29] == 1);
        let report = report(&script.pcap());
        assert!(report["quality"]["one_way_connections"] == 1 && report["quality"]["other_connections"] == 0);
        assert!(notes(&report).contains("holds Redis's replies"), "{}", notes(&report));
    }
}

#[test]
fn one_direction_between_ports_that_say_nothing_is_undecoded_until_the_port_is_given() {
    let scratch = Scratch::new();
    for (client, server) in [(35_000, 40_000), (50_000, 40_000), (50_000, 7777)] {
        for (side, sender) in [(CLIENT, 7), (SERVER, 1)] {
            let mut script = Script::joined(&format!("10.0.0.7:{client}"), &format!("10.0.0.1:{server}"));
            let list = String::from_utf8(request("GET a-private-value")).unwrap();
            (0..10).for_each(|_| _ = script.call("LRANGE jobs 0 1", &list));
            script.frames.retain(|frame| frame.data[29] == sender);
            let file = scratch.file("capture", script.pcap());
            let with_port = text(&format!("analyze {file} --port {server}"));
            assert!(!(text(&format!("analyze {file}")) + &with_port).contains("private"), "{client} to {server}");
            assert_eq!(with_port.contains("LRANGE"), side == CLIENT);
        }
    }
}

#[test]
fn a_proxy_that_stands_still_is_found_although_its_server_does_not() {
    let mut scripts =
        [("10.0.1.1:50000", NODES[0]), ("127.0.0.1:50000", "127.0.0.1:6380")].map(|(from, to)| Script::open(from, to));
    let [front, back] = &mut scripts;
    for id in 1..2000 {
        let (line, time) = (format!("GET user:{id}"), START + id * 1_000_000);
        front.now = time;
        front.send(CLIENT, request(&line));
        // The proxy takes up the requests of 100 ms at once.
        for id in if id == 1100 { 1000..=1100 } else { id..=id }.filter(|_| !(1000..1100).contains(&id)) {
            back.now = front.now;
            front.now = back.call(&format!("GET user:{id}"), VALUE).now;
            front.send(SERVER, VALUE);
        }
    }
    let report = report(&merged(scripts));
    assert_eq!(row(&report["findings"], "kind", "stall")["subject"], NODES[0]);
    assert!(report["totals"]["commands"] == 1999 && report["proxies"][0]["added_us"]["max"].as_u64() > Some(99_000));
}
