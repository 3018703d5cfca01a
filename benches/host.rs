//! What watching costs a server, and what it costs resptap: `cargo bench --bench host -- overhead`, or `-- soak`.

#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use lab::client::Client;
use lab::server::Server;
use lab::{Process, load};
use measure::{RESPTAP, median_of};
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 5;
const SOAK_MINUTES: u32 = 20;

fn main() {
    lab::enter();
    if std::env::args().any(|arg| arg == "soak") { soak() } else { overhead() }
}

fn overhead() {
    println!(
        "| Pipeline | Observer | Commands a second | Server CPU a command | Against unobserved | Drops |\n|--:|---|--:|--:|--:|--:|"
    );
    let server = Server::start(6379, "");
    for (depth, requests) in [(1, 100_000), (16, 1_000_000)] {
        let observers = ["none", "MONITOR", "resptap"];
        let rounds: Vec<_> =
            (0..ROUNDS).map(|_| observers.map(|observer| observed(&server, observer, depth, requests))).collect();
        let median = |observer: usize, figure: usize| median_of(rounds.iter().map(|round| round[observer][figure]));
        for (index, observer) in observers.iter().enumerate() {
            let drops = rounds.iter().map(|round| round[index][2]).sum::<f64>();
            let (rate, cpu) = (median(index, 0), median(index, 1));
            let drops_shown = if *observer == "resptap" { drops.to_string() } else { String::new() };
            println!(
                "| {depth} | {observer} | {:.0}k | {:.2} µs | {:.2} | {drops_shown} |",
                rate / 1e3,
                cpu * 1e6,
                cpu / median(0, 1)
            );
            assert_eq!(drops, 0.0);
        }
    }
}

/// Commands a second, the server's CPU seconds for each, and drops.
fn observed(server: &Server, observer: &str, depth: u32, requests: u32) -> [f64; 3] {
    let watcher = match observer {
        "MONITOR" => Some(Process::start(Command::new("redis-cli").arg("MONITOR").stdout(Stdio::null()))),
        "resptap" => {
            Some(Process::listening(Command::new(RESPTAP).args(["live", "--format", "json"]).stdout(Stdio::piped())))
        }
        _ => None,
    };
    load::pause(0.3);
    let cpu = || {
        let info = server.cli("INFO cpu");
        ["used_cpu_sys:", "used_cpu_user:"]
            .iter()
            .map(|field| info.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let (cpu_before, started, commands) = (cpu(), Instant::now(), f64::from(2 * requests));
    server.benchmark(&format!("-t set,get -n {requests} -c 50 -P {depth} -r 100000 -d 64"));
    let figures = [commands / started.elapsed().as_secs_f64(), (cpu() - cpu_before) / commands];
    let drops = watcher.filter(|_| observer == "resptap").map_or(0.0, |resptap| {
        let report: serde_json::Value = serde_json::from_slice(&resptap.stop().stdout).unwrap();
        let drops = report["quality"]["dropped_packets"].as_f64().unwrap();
        assert!(drops > 0.0 || report["totals"]["commands"].as_f64() >= Some(commands));
        drops
    });
    [figures[0], figures[1], drops]
}

/// 5,000 commands a second, each with a new key, over 100 new connections a second from changing hosts.
fn soak() {
    let (server, folder) = (Server::start(6379, ""), tempfile::tempdir().unwrap());
    let serve = Process::listening(
        Command::new(RESPTAP).arg("serve").arg("--incident-dir").arg(folder.path()).stdout(Stdio::null()),
    );
    let resident_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", serve.id())).unwrap();
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok())
            .unwrap()
            / 1024.0
    };
    let mut peaks = Vec::new();
    for minute in 1..=SOAK_MINUTES {
        let mut peak: f64 = 0.0;
        load::paced(100, 60.0, |step| {
            let line = |number| match number % 3 {
                0 => format!("SET session:{minute}:{step}:{number} v EX 5"),
                1 => format!("GET {{user:{minute}{step}{number}}}:cart"),
                _ => format!("GET page:{}", (0..8).map(|_| fastrand::char('g'..='z')).collect::<String>()),
            };
            Client::from(1 + (step % 250) as u8, server.port).pipeline((0..50).map(line));
            peak = peak.max(resident_mib());
        });
        println!("minute {minute}: at most {peak:.1} MiB");
        peaks.push(peak);
    }
    let highest = |minutes: &[f64]| minutes.iter().copied().fold(0.0, f64::max);
    assert!(highest(&peaks[15..]) <= 1.05 * highest(&peaks[5..10]) && highest(&peaks) < 256.0, "memory is not flat");
}
