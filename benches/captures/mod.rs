//! The captures that benchmarks read. Each is recorded once from a real server, and kept in the build's folder.
#![allow(dead_code, reason = "each benchmark uses a part of it")]

use crate::lab;
use crate::lab::client::{Client, request};
use crate::lab::load::{in_parallel, skewed, value};
use crate::lab::server::{Cluster, NODES, Server};
use crate::lab::tls::{self, Tls};
use crate::lab::troubles::node_of;
use fastrand::Rng;
use std::path::Path;
use std::process::Command;

const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");
/// Of `application-tls`.
pub const KEY_LOG: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/application.keys");
/// `.ci/setup bench` installs BullMQ there.
const NODE_MODULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/node/node_modules");

pub fn path(name: &str) -> String {
    let (path, partial) = (format!("{FOLDER}/{name}.pcap"), format!("{FOLDER}/partial.pcap"));
    if !Path::new(&path).exists() {
        let tls = Tls::new();
        let server = tls.server("");
        lab::record(Path::new(&partial), "", || match name {
            "small" => drop(server.benchmark("-t set,get -n 500000 -c 50 -r 100000 -d 64")),
            "pipelined" => drop(server.benchmark("-t set,get -n 2000000 -c 50 -P 16 -r 1000000 -d 64")),
            "large" => drop(server.benchmark("-t set,get -n 5000 -c 10 -r 1000 -d 50000")),
            "mixed" => mixed(&server),
            "application" => application(server.port, None),
            "application-tls" => application(tls::PORT, Some(&tls.certificate)),
            _ => panic!("there is no capture {name}"),
        });
        std::fs::rename(partial, &path).unwrap();
    }
    path
}

/// One file for each node of a cluster, and one of them all.
pub fn nodes() -> ([String; 3], String) {
    let paths = NODES.map(|port| format!("{FOLDER}/node-{port}.pcap"));
    let whole = format!("{FOLDER}/nodes.pcap");
    if !paths.iter().chain([&whole]).all(|path| Path::new(path).exists()) {
        let _cluster = Cluster::start();
        lab::record(Path::new(&whole), "", || in_parallel(3, |number| shard(usize::from(number) - 1)));
        for (path, port) in paths.iter().zip(NODES) {
            lab::run("tcpdump", &format!("-Z root -r {whole} -w {path} port {port}"));
        }
    }
    (paths, whole)
}

/// Half a million reads and writes of the node's own keys, in pipelines of four.
fn shard(node: usize) {
    let keys: Vec<_> = (0..600_000).map(|id| format!("user:{id}:profile")).filter(|key| node_of(key) == node).collect();
    let mut clients: Vec<_> = (1..=20).map(|host| Client::from(host, NODES[node])).collect();
    let mut random = Rng::with_seed(node as u64);
    let mut command = || match (&keys[skewed(&mut random, keys.len())], random.u8(..4)) {
        (key, 0) => request(&format!("SET {key} {}", value(64))),
        (key, _) => request(&format!("GET {key}")),
    };
    for _ in 0..500_000 / 4 / clients.len() {
        clients.iter_mut().for_each(|client| client.write(&[(); 4].map(|()| command()).concat()));
        clients.iter_mut().for_each(|client| (0..4).for_each(|_| drop(client.read())));
    }
}

fn application(port: u16, certificate: Option<&str>) {
    let mut node = Command::new("node");
    if certificate.is_some() {
        std::fs::write(KEY_LOG, "").unwrap();
        node.arg(format!("--tls-keylog={KEY_LOG}"));
    }
    node.args(["--no-warnings", "-e", include_str!("queues.js"), &port.to_string()]).args(certificate);
    assert!(node.env("NODE_PATH", NODE_MODULES).status().unwrap().success());
}

/// A million commands of a dozen kinds from a thousand connections, in pipelines of 1 to 16 and 1500-byte packets.
fn mixed(server: &Server) {
    lab::small_packets();
    let mut clients: Vec<_> = (0..1000).map(|number| Client::from(1 + (number % 40) as u8, server.port)).collect();
    let script = clients[0].call("SCRIPT LOAD return~redis.call('incr',KEYS[1])").text().to_owned();
    let (mut random, mut sent) = (Rng::with_seed(1), 0);
    while sent < 1_000_000 {
        let start = random.usize(..clients.len() - 20);
        let round = &mut clients[start..start + 20];
        let depths: Vec<_> = round.iter().map(|_| [1, 1, 1, 1, 1, 2, 2, 4, 8, 16][random.usize(..10)]).collect();
        for (client, &depth) in round.iter_mut().zip(&depths) {
            client.write(&(0..depth).flat_map(|_| request(&mixed_command(&mut random, &script))).collect::<Vec<_>>());
        }
        for (client, &depth) in round.iter_mut().zip(&depths) {
            (0..depth).for_each(|_| drop(client.read()));
            sent += depth;
        }
    }
    lab::run("ip", "link set lo mtu 65536 gso_max_segs 65535");
}

/// Keys are skewed and of 15 to 60 bytes. Values are of 50 bytes to 5 KB, evenly on a log scale.
fn mixed_command(random: &mut Rng, script: &str) -> String {
    let data = value((50.0 * 100_f64.powf(random.f64())) as usize);
    let (kind, id) = (random.u8(..100), skewed(random, 200_000));
    let mut profile = || format!("user:{}:profile:v2", skewed(random, 200_000));
    let session = format!("session:storefront:eu-west:{:032x}", xxhash_rust::xxh3::xxh3_128(&id.to_le_bytes()));
    match kind {
        ..35 => format!("GET {}", profile()),
        35..45 => format!("SET {} {data}", profile()),
        45..53 => format!("GET {session}"),
        53..58 => format!("SETEX {session} 1800 {data}"),
        58..63 => format!("MGET {}", (0..2 + id % 7).map(|_| profile()).collect::<Vec<_>>().join(" ")),
        63..65 => format!("MSET {} {data} {} {}", profile(), profile(), value(50)),
        65..71 => format!("HGETALL cart:{{customer:{id}}}:items"),
        71..75 => format!("HSET cart:{{customer:{id}}}:items sku{} {}", kind % 4, value(50)),
        75..83 => format!("INCR article:{id}:views:2026-01-01"),
        83..87 => format!("ZADD leaderboard:weekly:{} {id} player{}", id % 50, id % 1000),
        87..90 => format!("ZRANGE leaderboard:weekly:{} 0 9 WITHSCORES", id % 50),
        90..93 => format!("EXPIRE {session} 1800"),
        93..95 => format!("DEL {} {}", profile(), profile()),
        95..99 => format!("EVALSHA {script} 1 ratelimit:api:orders:{id} 100"),
        _ => format!("EVAL return~redis.call('exists',KEYS[1]) 1 {session}"),
    }
}
