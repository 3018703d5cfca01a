//! The default report against tcpdump's copy of the same file: `cargo bench --bench files [-- NAME...]`.

#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use fastrand::Rng;
use lab::client::{Client, request};
use lab::load::{skewed, value};
use lab::server::Server;
use measure::{Cost, RESPTAP, median};
use std::path::Path;

const ROUNDS: usize = 9;

struct Capture {
    name: &'static str,
    load: fn(&Server),
    /// The most CPU and wall time, as multiples of tcpdump's.
    targets: [f64; 2],
}

const CAPTURES: [Capture; 4] = [
    Capture {
        name: "small",
        load: |it| drop(it.benchmark("-t set,get -n 500000 -c 50 -r 100000 -d 64")),
        targets: [1.0, 0.7],
    },
    Capture {
        name: "pipelined",
        load: |it| drop(it.benchmark("-t set,get -n 2000000 -c 50 -P 16 -r 1000000 -d 64")),
        targets: [4.0, 2.5],
    },
    Capture {
        name: "large",
        load: |it| drop(it.benchmark("-t set,get -n 5000 -c 10 -r 1000 -d 50000")),
        targets: [1.0, 1.0],
    },
    Capture { name: "mixed", load: mixed, targets: [1.5, 1.0] },
];

fn main() {
    lab::enter();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    println!(
        "| Capture | Commands | Size | CPU ratio (target) | Wall ratio (target) | Commands a CPU second | tshark's | Trace records a second | Peak memory |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut met = true;
    for capture in CAPTURES.iter().filter(|capture| measure::is_wanted(capture.name)) {
        let path = folder.join(format!("{}.pcap", capture.name));
        if !path.exists() {
            let (server, partial) = (Server::start(6379, ""), folder.join("partial.pcap"));
            lab::record(&partial, "", || (capture.load)(&server));
            std::fs::rename(partial, &path).unwrap();
        }
        met &= compare(capture, path.to_str().unwrap());
    }
    assert!(met, "a target was missed");
}

fn compare(capture: &Capture, file: &str) -> bool {
    let report: serde_json::Value =
        serde_json::from_str(&lab::run(RESPTAP, &format!("analyze {file} --format json"))).unwrap();
    let commands = report["totals"]["commands"].as_f64().unwrap();
    assert_eq!(report["quality"]["exchanges"]["exact"].as_f64(), Some(commands), "every command is paired exactly");
    let round = |_| {
        [
            Cost::of("tcpdump", &["-r", file, "-w", "-"]),
            Cost::of(RESPTAP, &["analyze", file]),
            Cost::of(RESPTAP, &["trace", file, "--format", "jsonl"]),
        ]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [copy, ours, trace] = [0, 1, 2].map(|program| median(rounds.iter().map(|round| round[program])));
    let peer = match std::env::var_os("NO_TSHARK") {
        Some(_) => "-".into(),
        None => format!(
            "{:.0}k",
            commands
                / Cost::of("tshark", &["-n", "-r", file, "-T", "fields", "-e", "resp.bulk_string.length"]).cpu
                / 1e3
        ),
    };
    let (ratios, [cpu_target, wall_target]) = ([ours.cpu / copy.cpu, ours.wall / copy.wall], capture.targets);
    println!(
        "| {} | {:.2}M | {} MB | {:.2} ({cpu_target}) | {:.2} ({wall_target}) | {:.2}M | {peer} | {:.2}M | {:.0} MiB |",
        capture.name,
        commands / 1e6,
        std::fs::metadata(file).unwrap().len() / 1_000_000,
        ratios[0],
        ratios[1],
        commands / ours.cpu / 1e6,
        commands / trace.wall / 1e6,
        ours.peak_mib
    );
    ratios[0] <= cpu_target && ratios[1] <= wall_target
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
