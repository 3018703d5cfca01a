//! Loads that keep a server busy in different ways. Each kind of client has a host and commands of its own.

use crate::lab::client::Client;
use crate::lab::load::{in_parallel, value};
use fastrand::Rng;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The lines of one pipeline. An empty line waits for the replies so far.
type Lines = fn(&mut Rng) -> Vec<String>;

#[derive(Clone, Copy)]
pub struct Role {
    pub connections: u8,
    /// Of all connections together, at random times. Each waits for its replies.
    pub rate: f64,
    pub lines: Lines,
}

const FLAT_OUT: f64 = f64::INFINITY;
const CHEAP_SCRIPT: &str = "return~redis.call('strlen',KEYS[1])";
const COSTLY_SCRIPT: &str = "local~n=0~for~i=1,600~do~n=n+redis.call('strlen',KEYS[1])~end~return~n";

const fn role(connections: u8, rate: f64, lines: Lines) -> Role {
    Role { connections, rate, lines }
}

fn user(random: &mut Rng) -> String {
    format!("user:{}", random.u32(..5000))
}

const GET: Lines = |random| vec![format!("GET {}", user(random))];
const SET: Lines = |random| vec![format!("SET {} {}", user(random), value(100))];
const PIPELINE: Lines = |random| (0..50).map(|_| format!("HGET cart:{} item", random.u32(..5000))).collect();
const INTERSECTION: Lines = |_| vec!["SINTER fans:1 fans:2".into()];
const UNION: Lines = |_| vec!["ZUNIONSTORE board:all 2 board:1 board:2".into()];
const LONG_LIST: Lines = |_| vec!["LREM inbox:0 1 absent".into()];
const ANY_LIST: Lines = |random| vec![format!("LREM inbox:{} 1 absent", random.u32(..20))];
const SHORT_LIST: Lines = |random| vec![format!("LREM inbox:{} 1 absent", random.u32(1..20))];
const SCAN: Lines = |random| vec![format!("SCAN {} MATCH lock:* COUNT 1000", random.u32(..4096))];
const SMALL_SCRIPT: Lines = |random| vec![format!("EVAL_RO {CHEAP_SCRIPT} 1 {}", user(random))];
const LONG_SCRIPT: Lines = |random| vec![format!("EVAL {COSTLY_SCRIPT} 1 {}", user(random))];
const LARGE_STRING: Lines = |_| vec!["GETRANGE page 0 -1".into()];
const LARGE_HASH: Lines = |_| vec!["HGETALL catalog".into()];
const TRANSACTION: Lines =
    |_| ["MULTI", "HINCRBY totals orders 1", "SINTERCARD 2 fans:1 fans:2", "EXEC"].map(String::from).into();
const STEPWISE: Lines = |_| ["MULTI", "", "INCR orders", "", "DECR stock", "", "EXEC"].map(String::from).into();
const PRODUCER: Lines = |_| vec!["RPUSH jobs job".into()];
const CONSUMER: Lines = |_| vec!["BLPOP jobs 0.1".into()];

/// Where one command takes most of the time, its role is the last.
pub const LOADS: [(&str, &[Role]); 15] = [
    ("light", &[role(8, 2000.0, GET), role(2, 400.0, SMALL_SCRIPT)]),
    ("plain", &[role(16, 14_000.0, GET), role(8, 6000.0, SET)]),
    ("plain-full", &[role(32, FLAT_OUT, GET), role(16, FLAT_OUT, SET)]),
    ("pipelines", &[role(8, 3000.0, GET), role(4, 3000.0, PIPELINE)]),
    ("pipelines-full", &[role(8, 3000.0, GET), role(16, FLAT_OUT, PIPELINE)]),
    ("queue", &[role(8, 3000.0, GET), role(4, 3000.0, PRODUCER), role(8, FLAT_OUT, CONSUMER)]),
    ("transactions", &[role(8, 3000.0, GET), role(4, 1000.0, STEPWISE), role(2, 1500.0, TRANSACTION)]),
    ("large-strings", &[role(8, 3000.0, GET), role(4, 300.0, LARGE_STRING)]),
    ("large-hash", &[role(8, 3000.0, GET), role(2, 50.0, LONG_LIST), role(4, 800.0, LARGE_HASH)]),
    ("intersection", &[role(8, 3000.0, GET), role(2, 300.0, SMALL_SCRIPT), role(4, 1800.0, INTERSECTION)]),
    ("long-list", &[role(8, 3000.0, GET), role(6, 8000.0, ANY_LIST)]),
    ("script", &[role(8, 3000.0, GET), role(4, 2000.0, SMALL_SCRIPT), role(4, 3500.0, LONG_SCRIPT)]),
    ("scan", &[role(8, 3000.0, GET), role(4, 500.0, PIPELINE), role(1, FLAT_OUT, SCAN)]),
    (
        "two-full",
        &[
            role(16, 4000.0, GET),
            role(4, 500.0, SMALL_SCRIPT),
            role(2, 100.0, LONG_LIST),
            role(6, FLAT_OUT, INTERSECTION),
        ],
    ),
    (
        "three-full",
        &[
            role(16, FLAT_OUT, GET),
            role(2, FLAT_OUT, LONG_SCRIPT),
            role(2, FLAT_OUT, INTERSECTION),
            role(4, FLAT_OUT, UNION),
        ],
    ),
];

/// A load without its costly calls.
pub fn mended(name: &str, roles: &[Role]) -> Vec<Role> {
    let (last, others) = roles.split_last().unwrap();
    others.iter().copied().chain((name == "long-list").then_some(Role { lines: SHORT_LIST, ..*last })).collect()
}

/// The load of `plain-full` at a given rate, in pipelines of ten.
pub fn in_pipelines(rate: f64) -> [Role; 2] {
    let gets: Lines = |random| (0..10).flat_map(|_| GET(random)).collect();
    let sets: Lines = |random| (0..10).flat_map(|_| SET(random)).collect();
    [role(32, rate / 15.0, gets), role(16, rate / 30.0, sets)]
}

impl Role {
    /// The commands whose running times add up to its own. That of `EXEC` would count them twice.
    pub fn commands(&self) -> Vec<String> {
        let lines = (self.lines)(&mut Rng::with_seed(0));
        let mut names: Vec<_> =
            lines.iter().filter_map(|line| line.split_whitespace().next()).map(String::from).collect();
        names.dedup();
        names.retain(|name| name != "MULTI" && name != "EXEC");
        names
    }
}

pub fn stock(client: &mut Client) {
    let many = |count, word: fn(u32) -> String| (0..count).map(word).collect::<Vec<_>>().join(" ");
    client.pipeline((0..5000).map(|id| format!("SET user:{id} {}", value(100))));
    client.pipeline((0..5000).map(|id| format!("HSET cart:{id} item 1")));
    client.pipeline((1..20).map(|id| format!("RPUSH inbox:{id} a b c")));
    client.pipeline([
        format!("RPUSH inbox:0 {}", many(60_000, |id| format!("m{id}"))),
        format!("SADD fans:1 {}", many(6000, |id| format!("a{id}"))),
        format!("SADD fans:2 {}", many(6000, |id| format!("b{id}"))),
        format!("ZADD board:1 {}", many(1500, |id| format!("{id} a{id}"))),
        format!("ZADD board:2 {}", many(1500, |id| format!("{id} b{id}"))),
        format!("HSET catalog {}", many(3000, |id| format!("field{id} {}", value(30)))),
        format!("SET page {}", value(500_000)),
    ]);
}

/// What the clients of one role did.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub round_trips: u64,
    pub commands: u64,
    pub bytes: u64,
}

/// The first role's host is `127.0.1.1`, and so on.
pub fn run(roles: &[Role], port: u16, seconds: f64) -> Vec<Effort> {
    let places: Vec<_> = (0..roles.len()).flat_map(|place| vec![place; roles[place].connections.into()]).collect();
    let efforts = Mutex::new(vec![Effort::default(); roles.len()]);
    let start = Instant::now();
    in_parallel(places.len() as u8, |number| {
        let place = places[usize::from(number) - 1];
        let Role { connections, rate, lines } = roles[place];
        let mut client = Client::from(place as u8 + 1, port);
        let mut random = Rng::with_seed(number.into());
        let [mut round_trips, mut commands] = [0; 2];
        let mut due = 0.0;
        while due < seconds && start.elapsed().as_secs_f64() < seconds {
            std::thread::sleep(Duration::from_secs_f64(due).saturating_sub(start.elapsed()));
            for pipeline in lines(&mut random).split(String::is_empty) {
                commands += client.pipeline(pipeline).len() as u64;
                round_trips += 1;
            }
            due -= (1.0 - random.f64()).ln() * f64::from(connections) / rate;
        }
        let effort = &mut efforts.lock().unwrap()[place];
        effort.round_trips += round_trips;
        effort.commands += commands;
        effort.bytes += client.bytes_sent + client.bytes_received;
    });
    efforts.into_inner().unwrap()
}
