//! The key table past its budget, against exact counts.

use super::tables::Stats;
use crate::analysis::detect::analysis_of;
use crate::analysis::summary::Summary;
use crate::decode::Endpoint;
use crate::decode::testing::{Conn, Scene, feed};
use crate::lab::client::request;
use crate::lab::load::skewed;
use crate::lab::pcap::{CLIENT, SERVER, Script};
use crate::memory::Budget;
use fastrand::Rng;

/// The summary with all the room that it needs, and with room for about 20,000 keys.
fn exact_and_bounded(key: impl Fn(&mut Rng) -> usize) -> [Summary; 2] {
    let mut script = Script { segment: 60_000, ..Script::redis() };
    let mut random = Rng::with_seed(1);
    for round in 0..4000 {
        let mut keys: Vec<_> =
            (0..100).map(|_| key(&mut random)).map(|id| (format!("key:{id}"), 20 + id % 7 * 10)).collect();
        keys.extend((round % 1500 == 10).then(|| ("huge".to_owned(), 500_000)));
        keys.extend((0..20).filter(|_| round >= 3980).map(|_| ("late".to_owned(), 1)));
        script.send(CLIENT, keys.iter().flat_map(|(key, _)| request(&format!("GET {key}"))).collect::<Vec<_>>());
        script.send(
            SERVER,
            keys.iter().map(|&(_, size)| format!("${size}\r\n{}\r\n", "v".repeat(size))).collect::<String>(),
        );
        if round == 5 {
            script.send(CLIENT, request("GET slow")).wait(900).send(SERVER, "$-1\r\n");
        }
    }
    let mut tables = [1.0, 0.02].map(|share| Stats::new(Default::default(), Budget::default().for_table(share), None));
    feed(&script.frames, |batch| tables.iter_mut().for_each(|stats| stats.add(batch, 0, &mut |_| ())));
    let [exact, bounded] = &tables;
    [exact.summary(usize::MAX), bounded.summary(usize::MAX)]
}

fn assert_bounds_hold(exact: &Summary, bounded: &Summary) {
    assert!(!exact.keys.are_bounded && bounded.keys.are_bounded && 3 * bounded.keys.rows.len() < exact.keys.rows.len());
    for (name, key) in &exact.keys.rows {
        let row = bounded.keys.rows.get(name).map(|row| (row.usage.weights(), row.missed));
        let (least, missed) = row.unwrap_or(([0; 4], bounded.keys.unlisted));
        assert!((0..3).all(|it| (least[it]..=least[it] + missed[it]).contains(&key.usage.weights()[it])), "{name}");
    }
    for (name, ranking) in [("late", 0), ("huge", 1), ("slow", 2)] {
        assert_eq!(
            bounded.keys.rows[name].usage.weights()[ranking],
            exact.keys.rows[name].usage.weights()[ranking],
            "{name}"
        );
    }
    assert!(bounded.totals().counts == exact.totals().counts && bounded.slots == exact.slots);
    let [all, estimated] = [exact, bounded].map(|summary| &summary.patterns["key:*"]);
    assert!(
        estimated.usage.counts == all.usage.counts
            && estimated.keys.count().abs_diff(all.keys.count()) < all.keys.count() / 10
    );
}

#[test]
fn under_skew_the_top_hundred_of_each_ranking_survive() {
    let [exact, bounded] = exact_and_bounded(|random| skewed(random, 5_000_000));
    assert_bounds_hold(&exact, &bounded);
    for ranking in 0..3 {
        let top = |summary: &Summary| {
            let mut keys: Vec<_> =
                summary.keys.rows.iter().map(|(name, key)| (key.usage.weights()[ranking], name.clone())).collect();
            keys.sort_unstable();
            keys.split_off(keys.len() - 100)
        };
        assert_eq!(top(&bounded), top(&exact));
    }
}

/// Here the top hundred are the luckiest among equals, and lie within the bound of what any table can miss.
#[test]
fn under_a_uniform_load_the_bounds_hold_and_what_stands_out_survives() {
    let [exact, bounded] = exact_and_bounded(|random| random.usize(..200_000));
    assert_bounds_hold(&exact, &bounded);
    assert!(bounded.keys.unlisted[0] < 40, "{:?}", bounded.keys.unlisted);
}

#[test]
fn a_source_without_packets_can_name_a_unix_socket() {
    let conn = Conn { client: Endpoint::unix(b"php-fpm").host, port: 0, server: Endpoint::unix(b"/run/redis.sock") };
    let mut scene = Scene::default();
    scene.call(0, conn, "GET a", "$-1\r\n");
    let key = &analysis_of(scene).whole.keys.rows["a"];
    assert_eq!(
        key.clients.iter().chain(key.servers.iter()).collect::<Vec<_>>(),
        [("unix:php-fpm", 1), ("unix:/run/redis.sock", 1)]
    );
}

#[test]
fn uses_on_both_sides_of_what_fits_a_sample_are_exact() {
    let mut script = Script { segment: 60_000, ..Script::redis() };
    let mut expected = Vec::new();
    for (number, over) in [0, 1].into_iter().enumerate() {
        // Each is the most that its field holds, or one more.
        let (value, reply, millis) = ("v".repeat(65_504 + over), "v".repeat(262_132 + over), 16_777 + over as i64);
        let (set, reply) = (request(&format!("SET s{number} {value}")), format!("${}\r\n{reply}\r\n", reply.len()));
        script.send(CLIENT, &set).send(SERVER, "+OK\r\n").call(&format!("GET g{number}"), &reply);
        script.send(CLIENT, request(&format!("GET w{number}"))).wait(millis).send(SERVER, "$-1\r\n");
        expected.push([set.len() as u64, reply.len() as u64, millis as u64]);
    }
    assert_eq!(expected, [[65_535, 262_143, 16_777], [65_536, 262_144, 16_778]]);
    let mut stats = Stats::new(Default::default(), Budget::default(), None);
    feed(&script.frames, |batch| stats.add(batch, 0, &mut |_| ()));
    let keys = stats.summary(usize::MAX).keys.rows;
    assert!(keys.values().all(|key| key.usage.counts.reads + key.usage.counts.writes == 1));
    let figures = |number: usize| {
        let [set, get, wait] = ["s", "g", "w"].map(|name| &keys[&format!("{name}{number}")].usage);
        [set.counts.request_bytes, get.largest_reply, wait.latency.max() / 1000]
    };
    assert_eq!(expected, [figures(0), figures(1)]);
}
