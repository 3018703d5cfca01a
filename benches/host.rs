//! What watching costs a server, and what it costs resptap: `cargo bench --bench host -- overhead`, or `-- soak`.
//! `TCP`, `TLS` or `'Unix socket'` in place of `overhead` picks its rows.

#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use lab::client::Client;
use lab::server::Server;
use lab::tls::Tls;
use lab::{Process, load};
use measure::{RESPTAP, is_wanted, median_of};
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 7;
const SOAK_MINUTES: u32 = 20;

fn main() {
    lab::enter();
    if std::env::args().any(|arg| arg == "soak") { soak() } else { overhead() }
}

/// Probes may cost a server so many times its own CPU time.
const PROBE_BOUNDS: [(&str, f64); 2] = [("TLS", 1.4), ("Unix socket", 1.25)];

fn overhead() {
    println!("| Clients use | Pipeline | Observer | Commands a second | Server CPU a command | Against unobserved |");
    println!("|---|--:|---|--:|--:|--:|");
    let tls = Tls::new();
    let server = tls.server("");
    // As in production, the server has a core to itself. The load and the observer share the others.
    let others = format!("1-{}", std::thread::available_parallelism().unwrap().get() - 1);
    lab::run("taskset", &format!("-p -c 0 {}", server.process.id()));
    lab::run("taskset", &format!("-p -c {others} {}", std::process::id()));
    let doors = [("TCP", String::new()), ("TLS", tls.options()), ("Unix socket", format!("-s {}", server.socket()))];
    let mut faults = Vec::new();
    for (door, options) in doors.iter().filter(|door| is_wanted(door.0) || is_wanted("overhead")) {
        let bound = PROBE_BOUNDS.iter().find(|it| it.0 == *door).map(|it| it.1);
        let observers = ["none", "MONITOR", if bound.is_some() { "live --probe" } else { "live" }];
        for (depth, requests) in [(1, 40_000), (16, 400_000)] {
            let load = format!("{options} -q -t set,get -n {requests} -c 50 -P {depth} -r 100000 -d 64");
            let round = |_| observers.map(|observer| observed(&server, observer, &load, f64::from(2 * requests)));
            let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
            for (index, observer) in observers.iter().enumerate() {
                let [rate, cpu] = [0, 1].map(|figure| median_of(rounds.iter().map(|round| round[index][figure])));
                let ratio = median_of(rounds.iter().map(|round| round[index][1] / round[0][1]));
                println!("| {door} | {depth} | {observer} | {:.0}k | {:.2} µs | {ratio:.2} |", rate / 1e3, cpu * 1e6);
                faults.extend(bound.filter(|&bound| index == 2 && ratio > bound).map(|_| format!("{door}, {depth}")));
            }
        }
    }
    assert!(faults.is_empty(), "probes cost too much: {faults:?}");
}

/// Commands a second, and the server's CPU seconds for each. resptap must see them all.
fn observed(server: &Server, observer: &str, load: &str, commands: f64) -> [f64; 2] {
    let watcher = match observer {
        "none" => None,
        "MONITOR" => Some(Process::start(Command::new("redis-cli").arg("MONITOR").stdout(Stdio::null()))),
        _ => Some(Process::listening(
            Command::new(RESPTAP).args(observer.split(' ')).arg("--format=json").stdout(Stdio::piped()),
        )),
    };
    load::pause(0.3);
    let cpu = || {
        let info = server.cli("INFO cpu");
        ["used_cpu_sys:", "used_cpu_user:"]
            .iter()
            .map(|field| info.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let (cpu_before, started) = (cpu(), Instant::now());
    lab::run("redis-benchmark", load);
    let figures = [commands / started.elapsed().as_secs_f64(), (cpu() - cpu_before) / commands];
    if let Some(resptap) = watcher.filter(|_| observer.starts_with("live")) {
        let report: serde_json::Value = serde_json::from_slice(&resptap.stop().stdout).unwrap();
        assert!(report["quality"]["dropped_packets"] == 0 && report["totals"]["commands"].as_f64() >= Some(commands));
    }
    figures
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
