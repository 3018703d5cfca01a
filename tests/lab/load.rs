//! Bounded, seeded loads.

use super::client::Client;
use fastrand::Rng;
use std::time::{Duration, Instant};

pub const USERS: usize = 2000;

/// Calls `step` `rate` times a second, for `seconds`, with its number.
pub fn paced(rate: u32, seconds: f64, mut step: impl FnMut(u32)) {
    let start = Instant::now();
    for number in 0..(f64::from(rate) * seconds) as u32 {
        std::thread::sleep((start + Duration::from_secs(1) * number / rate).saturating_duration_since(Instant::now()));
        step(number);
    }
}

pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// Runs `work` on so many threads, each with its number from 1.
pub fn in_parallel(threads: u8, work: impl Fn(u8) + Sync) {
    std::thread::scope(|scope| {
        for number in 1..=threads {
            let work = &work;
            scope.spawn(move || work(number));
        }
    });
}

/// A rank below `count`, by Zipf's law: the first of 2,000 gets 9%.
pub fn skewed(random: &mut Rng, count: usize) -> usize {
    ((count as f64 + 1.0).powf(random.f64()) as usize - 1).min(count - 1)
}

pub fn value(length: usize) -> String {
    "x".repeat(length)
}

/// Fills in what [`shop_command`] reads.
pub fn stock_shop(client: &mut Client) {
    client.pipeline(
        (0..USERS)
            .filter(|user| user % 25 != 24)
            .map(|user| format!("SET user:{user}:profile {}", value(80 + user * 37 % 400))),
    );
    client.pipeline((0..USERS).step_by(2).map(|user| format!("HSET cart:{user} sku{user} 1 sku7 {}", user % 9)));
}

/// One command of an ordinary web shop.
pub fn shop_command(random: &mut Rng) -> String {
    let user = skewed(random, USERS);
    match random.u8(..20) {
        ..11 => format!("GET user:{user}:profile"),
        11..14 => format!("HGETALL cart:{user}"),
        14..16 => format!("SET session:{:032x} {} EX 1800", random.u128(..), value(120)),
        16..19 => format!("INCR article:{}:views", random.usize(..300)),
        _ => format!(
            "MGET user:{user}:profile user:{}:profile user:{}:profile",
            random.usize(..USERS),
            random.usize(..USERS)
        ),
    }
}

/// The shop's load from four hosts, at `rate` in all.
pub fn shop(port: u16, rate: u32, seconds: f64, seed: u64) {
    in_parallel(4, |host| {
        let (mut client, mut random) = (Client::from(host, port), Rng::with_seed(seed + u64::from(host)));
        client.call(&format!("CLIENT SETNAME web-{host}"));
        paced(rate / 4, seconds, |_| drop(client.call(&shop_command(&mut random))));
    });
}

/// Runs `incident` while the shop's load goes on.
pub fn during_shop(port: u16, rate: u32, seconds: f64, incident: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(incident);
        shop(port, rate, seconds, 0);
    });
}
