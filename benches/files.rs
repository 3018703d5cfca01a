//! The default report against tcpdump's copy of the same file: `cargo bench --bench files [-- NAME...]`.

mod captures;
#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use measure::{Cost, RESPTAP, is_wanted, median};

const ROUNDS: usize = 9;

/// The most CPU time on one thread, and wall time on all, as multiples of tcpdump's.
const TARGETS: [(&str, Option<[f64; 2]>); 5] = [
    ("small", Some([1.0, 0.7])),
    ("pipelined", Some([3.5, 2.0])),
    ("large", Some([0.9, 0.9])),
    ("mixed", Some([1.5, 1.0])),
    ("application", None),
];

fn main() {
    lab::enter();
    println!(
        "| Capture | Commands | Size | CPU ratio (target) | Wall ratio (target) | Commands a CPU second | tshark's | Trace records a second | Peak memory |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut missed = Vec::new();
    for (name, targets) in TARGETS.into_iter().filter(|(name, _)| is_wanted(name)) {
        let ratios = compare(name, targets);
        missed.extend(targets.filter(|targets| ratios[0] > targets[0] || ratios[1] > targets[1]).map(|_| name));
    }
    if is_wanted("nodes") {
        nodes();
    }
    if is_wanted("application-tls") {
        decryption();
    }
    assert!(missed.is_empty(), "a target was missed: {missed:?}");
}

/// Prints a row, and returns its two ratios.
fn compare(name: &str, targets: Option<[f64; 2]>) -> [f64; 2] {
    let file = &captures::path(name);
    let commands = commands(file);
    let round = |_| {
        [
            Cost::of("tcpdump", &["-r", file, "-w", "-"]),
            Cost::of(RESPTAP, &["analyze", file, "--threads", "1"]),
            Cost::of(RESPTAP, &["analyze", file]),
            Cost::of(RESPTAP, &["trace", file, "--format", "jsonl"]),
        ]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [copy, alone, ours, trace] = [0, 1, 2, 3].map(|program| median(rounds.iter().map(|round| round[program])));
    let tshark = || Cost::of("tshark", &["-n", "-r", file, "-T", "fields", "-e", "resp.bulk_string.length"]);
    let peer = if wants_tshark() { format!("{:.0}k", commands / tshark().cpu / 1e3) } else { "-".into() };
    let ratios = [alone.cpu / copy.cpu, ours.wall / copy.wall];
    let [cpu, wall] = [0, 1].map(|it| match targets {
        Some(targets) => format!("{:.2} ({})", ratios[it], targets[it]),
        None => format!("{:.2}", ratios[it]),
    });
    println!(
        "| {name} | {:.2}M | {} MB | {cpu} | {wall} | {:.2}M | {peer} | {:.2}M | {:.0} MiB |",
        commands / 1e6,
        std::fs::metadata(file).unwrap().len() / 1_000_000,
        commands / alone.cpu / 1e6,
        commands / trace.wall / 1e6,
        ours.peak_mib
    );
    ratios
}

fn nodes() {
    let (files, whole) = captures::nodes();
    let files = files.join(" ");
    let ways = [("", format!("{whole} --threads 1")), ("In one file", whole), ("In a file each", files.clone())];
    let run = |input: &str| Cost::of(RESPTAP, &format!("analyze {input}").split(' ').collect::<Vec<_>>());
    let rounds: Vec<_> = (0..ROUNDS).map(|_| ways.each_ref().map(|(_, input)| run(input))).collect();
    let costs = [0, 1, 2].map(|way| median(rounds.iter().map(|round| round[way])));
    println!(
        "\n| {:.2}M commands of three nodes | Wall against one file on one thread | Peak memory |\n|---|--:|--:|",
        commands(&files) / 1e6
    );
    for ((way, _), cost) in ways.iter().zip(costs).skip(1) {
        println!("| {way} | {:.2} | {:.0} MiB |", cost.wall / costs[0].wall, cost.peak_mib);
    }
}

fn decryption() {
    let file = &captures::path("application-tls");
    let commands = commands(&format!("{file} --keylog {}", captures::KEY_LOG));
    let ours = median(
        (0..ROUNDS).map(|_| Cost::of(RESPTAP, &["analyze", file, "--keylog", captures::KEY_LOG, "--threads", "1"])),
    );
    println!("\n| {:.2}M commands in TLS | CPU | Peak memory |\n|---|--:|--:|", commands / 1e6);
    println!("| resptap | {:.2} s | {:.0} MiB |", ours.cpu, ours.peak_mib);
    if wants_tshark() {
        // It cannot read RESP inside TLS, so it only decrypts.
        let port = lab::tls::PORT;
        let options = format!(
            "-n -r {file} -o tls.keylog_file:{} -d tcp.port=={port},tls -T fields -e data.len",
            captures::KEY_LOG
        );
        let peer = Cost::of("tshark", &options.split(' ').collect::<Vec<_>>());
        println!("| tshark | {:.2} s | {:.0} MiB |", peer.cpu, peer.peak_mib);
    }
}

fn commands(input: &str) -> f64 {
    let report: serde_json::Value =
        serde_json::from_str(&lab::run(RESPTAP, &format!("analyze {input} --format json"))).unwrap();
    let commands = report["totals"]["commands"].as_f64().unwrap();
    assert!(
        commands > 0.0 && report["quality"]["exchanges"]["exact"].as_f64() == Some(commands),
        "all are paired exactly"
    );
    commands
}

fn wants_tshark() -> bool {
    std::env::var_os("NO_TSHARK").is_none()
}
