//! How much `live` and `serve` can take, and what it costs them: `cargo bench --bench live [-- NAME...]`.
//!
//! A recorded capture is sent over loopback at a chosen rate, because no server on the same cores could be as quick.

mod captures;
#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use lab::Process;
use lab::pcap::{Frame, frames};
use measure::{RESPTAP, is_wanted, terminal};
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

const SECONDS: f64 = 10.0;
const USUAL_RATE: f64 = 100e3;
/// The search ends when its bounds are this close.
const PRECISION: f64 = 1.1;
const HIGHEST_RATE: f64 = 5e6;

struct Load {
    frames: Vec<Frame>,
    commands: f64,
}

struct Run {
    /// Of commands, as it was reached.
    rate: f64,
    dropped: u64,
    /// resptap's share of a core.
    cpu: f64,
}

fn main() {
    lab::enter();
    println!("| Capture | Command | CPU at 100,000 commands a second | Highest rate without drops | Its CPU |");
    println!("|---|---|--:|--:|--:|");
    for (name, commands) in [("small", 1e6), ("pipelined", 4e6)].into_iter().filter(|(name, _)| is_wanted(name)) {
        let load = Load { frames: frames(&std::fs::read(captures::path(name)).unwrap()), commands };
        for command in ["live", "serve"] {
            let usual = run(command, &load, USUAL_RATE);
            assert_eq!(usual.dropped, 0, "{command} dropped packets of {name}");
            let (best, limit) = highest(command, &load);
            let [usual_cpu, cpu] = [usual.cpu, best.cpu].map(|share| 100.0 * share);
            println!("| {name} | `{command}` | {usual_cpu:.0}% | {:.2}M{limit} | {cpu:.0}% |", best.rate / 1e6);
        }
    }
}

/// The quickest run without drops, with a remark if the sender could go no quicker.
fn highest(command: &str, load: &Load) -> (Run, &'static str) {
    let fastest = run(command, load, HIGHEST_RATE);
    if fastest.dropped == 0 {
        return (fastest, ", all that could be sent");
    }
    let (mut best, mut low, mut high) = (None, fastest.rate / 4.0, fastest.rate);
    while high > PRECISION * low {
        let rate = (low * high).sqrt();
        match run(command, load, rate) {
            run @ Run { dropped: 0, .. } => (best, low) = (Some(run), rate),
            _ => high = rate,
        }
    }
    (best.expect("some rate has no drops"), "")
}

/// `live` draws its view in a terminal.
fn run(command: &str, load: &Load, rate: f64) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.json");
    let terminal = terminal();
    let mut resptap = Command::new(RESPTAP);
    resptap.args([command, "-i", "lo", "-p", "6379"]).stdin(terminal.try_clone().unwrap()).stdout(terminal);
    if command == "live" {
        resptap.arg("-o").arg(&report);
    }
    let resptap = Process::listening(&mut resptap);

    let (cpu_before, started) = (cpu_seconds(&resptap), Instant::now());
    let sent = send(load, rate);
    let seconds = started.elapsed().as_secs_f64();
    let cpu = (cpu_seconds(&resptap) - cpu_before) / seconds;
    lab::load::pause(2.5);
    let [seen, dropped] = if command == "live" {
        resptap.stop();
        let report: serde_json::Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
        [&report["totals"]["commands"], &report["quality"]["dropped_packets"]].map(|it| it.as_f64().unwrap())
    } else {
        metrics(["resptap_commands_total", "resptap_dropped_packets_total"])
    };
    assert!(dropped > 0.0 || (seen / sent - 1.0).abs() < 0.01, "{command} saw {seen} of {sent} commands");
    Run { rate: sent / seconds, dropped: dropped as u64, cpu }
}

/// Returns about how many commands it sent. Each pass through the capture comes from another host.
fn send(load: &Load, rate: f64) -> f64 {
    const SOURCE: usize = 26;
    const DESTINATION: usize = 30;
    const SOURCE_PORT: usize = 34;
    let mut interface = pcap::Capture::from_device("lo").unwrap().open().unwrap();
    interface.filter("less 1", false).unwrap();
    let commands_a_frame = load.commands / load.frames.len() as f64;
    let passes = (1..=u8::MAX).flat_map(|pass| load.frames.iter().map(move |frame| (pass, frame)));
    let (started, mut data, mut sent) = (Instant::now(), Vec::new(), 0.0);
    for (pass, frame) in passes.take_while(|_| started.elapsed().as_secs_f64() < SECONDS) {
        data.clone_from(&frame.data);
        let is_reply = data[SOURCE_PORT..][..2] == 6379_u16.to_be_bytes();
        data[if is_reply { DESTINATION } else { SOURCE } + 2] = pass;
        interface.sendpacket(&data[..]).unwrap();
        sent += commands_a_frame;
        let ahead = Duration::from_secs_f64(sent / rate).saturating_sub(started.elapsed());
        if ahead > Duration::from_millis(1) {
            std::thread::sleep(ahead);
        }
    }
    sent
}

fn cpu_seconds(process: &Process) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    // User and system time, in hundredths.
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// The sums of their series.
fn metrics(names: [&str; 2]) -> [f64; 2] {
    let mut server = std::net::TcpStream::connect("127.0.0.1:9379").unwrap();
    server.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let page = std::io::read_to_string(server).unwrap();
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    names.map(|name| page.lines().filter(|line| line.starts_with(name)).map(value).sum())
}
