//! A made-up capture of a three-node cluster that has every kind of trouble, one after the other.

use super::client::encode;
use super::pcap::{CLIENT, Frame, SERVER, START, Script};
use super::server::{Cluster, NODES};
use redis_protocol::redis_keyslot;
use std::collections::BTreeMap;

const MILLISECOND: i64 = 1_000_000;
const VALUE: &str = "$1\r\nv\r\n";
const NULL: &str = "$-1\r\n";
const OK: &str = "+OK\r\n";

/// Connections by client host, client port and node. Times are milliseconds from the start.
#[derive(Default)]
pub struct Network(BTreeMap<(u8, u16, usize), Script>);

pub fn node_of(key: &str) -> usize {
    Cluster::first_owner(redis_keyslot(key.as_bytes()))
}

impl Network {
    pub fn connection(&mut self, time: i64, host: u8, port: u16, node: usize) -> &mut Script {
        let now = START + time * MILLISECOND;
        let script = self.0.entry((host, port, node)).or_insert_with(|| {
            let (client, server) = (format!("10.9.8.{host}:{}", 40_000 + port), format!("10.0.0.1:{}", NODES[node]));
            let mut script = Script { now, segment: 60_000, ..Script::joined(&client, &server) };
            script.handshake();
            script
        });
        script.now = script.now.max(now);
        script
    }

    /// Sends a command, whose second word is its key, to the node that owns it.
    pub fn call(&mut self, time: i64, host: u8, port: u16, command: &[&str], reply: &str) -> &mut Script {
        self.connection(time, host, port, node_of(command[1])).send(CLIENT, encode(command)).send(SERVER, reply)
    }

    pub fn frames(self) -> Vec<Frame> {
        let mut frames: Vec<_> = self.0.into_values().flat_map(|script| script.frames).collect();
        frames.sort_by_key(|frame| frame.time);
        frames
    }
}

/// Each trouble has a part in its names that `name` gives.
pub fn every_trouble(mut name: impl FnMut() -> String) -> Network {
    let mut network = Network::default();
    for time in (0..22_000).step_by(8).filter(|time| !(10_990..11_210).contains(time)) {
        network.call(time, 1, 0, &["GET", &format!("user:{}:profile", time % 1777)], VALUE);
    }
    let scenes =
        [hot_keys, big_value, stampede, batch, stall, retries, churn, hot_tag, hot_slot, redirects, odds_and_ends];
    scenes.iter().for_each(|scene| scene(&mut network, &name()));
    network
}

fn hot_keys(network: &mut Network, name: &str) {
    for time in 2000..4000 {
        network.call(time, 2, 0, &["GET", &format!("banner:{name}")], VALUE);
    }
    for time in 4000..6000 {
        network.call(time, 2, 0, &["INCR", &format!("views:{name}")], ":1\r\n");
    }
}

fn big_value(network: &mut Network, name: &str) {
    let reply = format!("$200000\r\n{}\r\n", "v".repeat(200_000));
    for time in (6000..8000).step_by(125) {
        network.call(time, 3, 0, &["GET", &format!("report:{name}")], &reply);
    }
}

fn stampede(network: &mut Network, name: &str) {
    for port in 0..12 {
        network.call(8100 + i64::from(port), 4, port, &["GET", &format!("homepage:{name}")], NULL);
        network.call(8200 + i64::from(port), 4, port, &["SET", &format!("homepage:{name}"), "v"], OK);
    }
}

fn batch(network: &mut Network, name: &str) {
    for id in 0..1500 {
        network.call(9100 + id / 5, 5, 0, &["SET", &format!("stock:{name}:{id}"), "v", "EX", "300"], OK);
    }
}

fn stall(network: &mut Network, name: &str) {
    let key = format!("cleanup:{name}");
    let script = encode(["EVAL", &format!("return '{name}'"), "1", &key]);
    network.connection(11_000, 6, 0, node_of(&key)).send(CLIENT, script).wait(200).send(SERVER, OK);
    for port in 0..4 {
        let waiting = network.connection(11_020, 7, port, node_of(&key));
        waiting.send(CLIENT, encode(["GET", &key])).wait(181).send(SERVER, NULL);
    }
}

fn retries(network: &mut Network, name: &str) {
    let key = format!("lock:{name}");
    for port in 0..30 {
        let time = 12_000 + 25 * i64::from(port);
        network.connection(time, 8, port, node_of(&key)).send(CLIENT, encode(["GET", &key])).wait(10).close();
        network.call(time + 12, 8, 100 + port, &["GET", &key], VALUE);
    }
}

fn churn(network: &mut Network, name: &str) {
    for port in 0..200 {
        network.call(13_000 + 10 * i64::from(port), 9, port, &["GET", &format!("flag:{name}:{port}")], VALUE).close();
    }
}

fn hot_tag(network: &mut Network, name: &str) {
    for time in 15_000..17_000 {
        network.call(time, 10, 0, &["GET", &format!("cart:{{shop:{name}}}:{}", time % 50)], VALUE);
    }
}

fn hot_slot(network: &mut Network, name: &str) {
    let keys = (0..).map(|id| format!("item:{name}:{id}")).filter(|key| redis_keyslot(key.as_bytes()) == 77);
    let keys: Vec<_> = keys.take(5).collect();
    for time in 17_000..19_000 {
        network.call(time, 11, 0, &["GET", &keys[time as usize % keys.len()]], VALUE);
    }
}

fn redirects(network: &mut Network, name: &str) {
    for time in (19_000..21_000).step_by(10) {
        let key = format!("order:{name}:{time}");
        let moved = format!("-MOVED {} 10.0.0.1:{}\r\n", redis_keyslot(key.as_bytes()), NODES[node_of(&key)]);
        network
            .connection(time, 12, 0, (node_of(&key) + 1) % 3)
            .send(CLIENT, encode(["GET", &key]))
            .send(SERVER, moved);
    }
}

/// No trouble, but a row for each of the smaller tables.
fn odds_and_ends(network: &mut Network, name: &str) {
    let channel = format!("news:{name}");
    let connection = network.connection(21_050, 13, 0, 0);
    for (command, reply) in [
        (&["CLIENT", "SETNAME", name][..], OK),
        (&["CLIENT", "SETINFO", "LIB-NAME", "redis-py"], OK),
        (&["CLIENT", "SETINFO", "LIB-VER", "5.0.1"], OK),
        (&["PUBLISH", &channel, "v"], ":0\r\n"),
        (&["MGET", "a", "b"], "-CROSSSLOT no\r\n"),
    ] {
        connection.send(CLIENT, encode(command)).send(SERVER, reply);
    }
}
