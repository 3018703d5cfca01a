//! Runs resptap: the binary as a user would, or the library where a test needs thousands of runs.

use crate::lab::pcap::{self, Frame};
use resptap::capture::Quality;
use resptap::capture::{LinkType, Packet, Receiver};
use resptap::decode::session::{Event, Exchange};
use resptap::decode::{Batch, Decoder, Settings};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

pub const BINARY: &str = env!("CARGO_BIN_EXE_resptap");

/// Arguments are divided by spaces, and `~` stands for a space within one.
pub fn resptap(args: &str) -> Command {
    let mut command = Command::new(BINARY);
    command
        .args(args.split_whitespace().map(|arg| arg.replace('~', " ")))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

pub fn with_input(args: &str, input: &[u8]) -> Output {
    let mut child = resptap(args).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

pub fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn text(args: &str) -> String {
    stdout(resptap(args).output().unwrap())
}

pub fn json(args: &str) -> Value {
    serde_json::from_str(&text(&format!("{args} --format json"))).unwrap()
}

/// The message of a run that must end with status 2.
pub fn refusal(args: &str) -> String {
    let output = resptap(args).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(2), &[][..]), "{args}");
    String::from_utf8(output.stderr).unwrap()
}

pub fn report(capture: &[u8]) -> Value {
    serde_json::from_str(&stdout(with_input("analyze - --format json --top all", capture))).unwrap()
}

pub fn trace(capture: &[u8]) -> Vec<Value> {
    stdout(with_input("trace - --format jsonl", capture))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each record as `COMMAND keys: outcome reply_bytes`.
pub fn brief(capture: &[u8]) -> Vec<String> {
    let line = |record: &Value| {
        let keys = record["keys"]
            .as_array()
            .map_or(" ?".into(), |keys| keys.iter().map(|key| format!(" {}", str(key))).collect::<String>());
        format!("{}{keys}: {} {}", str(&record["command"]), str(&record["outcome"]), record["reply_bytes"])
    };
    trace(capture).iter().map(line).collect()
}

pub fn str(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

pub fn rows(table: &Value) -> &[Value] {
    table.as_array().unwrap_or_else(|| panic!("{table} is no table"))
}

/// The row whose `field` is `name`.
pub fn row<'a>(table: &'a Value, field: &str, name: &str) -> &'a Value {
    rows(table).iter().find(|row| row[field] == name).unwrap_or_else(|| panic!("no {field} {name} in {table}"))
}

pub fn counts(table: &Value, field: &str) -> BTreeMap<String, u64> {
    rows(table).iter().map(|row| (str(&row[field]).to_owned(), row["count"].as_u64().unwrap())).collect()
}

pub fn notes(report: &Value) -> String {
    report["quality"]["notes"].to_string()
}

pub fn fixture(name: &str) -> String {
    format!("fixtures/{name}.pcap.zst")
}

pub fn fixture_frames(name: &str) -> Vec<Frame> {
    pcap::frames(&zstd::decode_all(std::fs::File::open(fixture(name)).unwrap()).unwrap())
}

/// A folder for a test's files.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    /// Records real traffic with tcpdump.
    pub fn record(&self, name: &str, traffic: impl FnOnce()) -> String {
        crate::lab::record(Path::new(&self.path(name)), "", traffic);
        self.path(name)
    }
}

pub fn recorded(traffic: impl FnOnce()) -> Vec<u8> {
    std::fs::read(Scratch::new().record("capture", traffic)).unwrap()
}

/// Feeds Ethernet frames to the library's decoder.
pub fn feed<'a>(frames: impl IntoIterator<Item = &'a Frame>, settings: Settings, mut take: impl FnMut(&mut Batch)) {
    let mut sink = |batch: &mut Batch| {
        take(batch);
        true
    };
    let mut decoder = Decoder::new(settings, &mut sink);
    for frame in frames {
        decoder.packet(Packet { time: frame.time, link: LinkType::Ethernet, data: &frame.data, length: frame.length });
    }
    decoder.finish();
}

pub fn decode<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> (Vec<Exchange>, Quality) {
    let (mut exchanges, mut quality) = (Vec::new(), Quality::default());
    feed(frames, Settings::default(), |batch| {
        quality.absorb(&batch.quality);
        exchanges.extend(
            batch.events.drain(..).filter_map(|event| if let Event::Exchange(it) = event { Some(it) } else { None }),
        );
    });
    (exchanges, quality)
}
