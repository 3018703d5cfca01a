//! Memory and time as the input grows tenfold: `cargo bench --bench scale [-- NAME...]`.
//! The captures are made up on the fly and piped in.

#[path = "../tests/lab/mod.rs"]
mod lab;
mod measure;

use lab::pcap::{CLIENT, ETHERNET, SERVER, Script, pcap};
use measure::{Cost, RESPTAP};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

const BUDGET_MIB: f64 = 256.0;

/// Writes a script's packets out, and keeps their clock in step with all others.
struct Pipe {
    out: BufWriter<std::process::ChildStdin>,
    now: i64,
}

impl Pipe {
    fn play(&mut self, script: &mut Script, act: impl FnOnce(&mut Script) -> &mut Script) {
        script.now = self.now;
        self.now = act(script).now;
        std::mem::take(&mut script.frames).iter().for_each(|frame| self.out.write_all(&frame.record()).unwrap());
    }

    fn connect(&mut self, host: usize, server: usize) -> Script {
        let client = format!("10.{}.{}.{}:50000", 1 + (host >> 16), host >> 8 & 255, host & 255);
        let mut script = Script {
            segment: 60_000,
            ..Script::joined(&client, &format!("10.0.{}.{}:6379", server >> 8, server & 255))
        };
        self.play(&mut script, Script::handshake);
        script
    }

    /// Reads so many keys, in pipelines of 100.
    fn read_keys(&mut self, count: usize, name: impl Fn(usize) -> String) {
        let mut script = self.connect(0, 1);
        for first in (0..count).step_by(100) {
            let requests: String = (first..first + 100)
                .map(&name)
                .map(|key| format!("*2\r\n$3\r\nGET\r\n${}\r\n{key}\r\n", key.len()))
                .collect();
            self.play(&mut script, |script| script.send(CLIENT, requests).send(SERVER, "$1\r\nx\r\n".repeat(100)));
        }
    }
}

type Load = fn(&mut Pipe, usize);

/// Each with its larger size.
const CASES: [(&str, usize, Load); 9] = [
    ("value-bytes", 512 << 20, |pipe, size| {
        let (mut script, piece) = (pipe.connect(0, 1), vec![b'v'; 1 << 16]);
        for (side, header, end) in [(CLIENT, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n", "+OK\r\n"), (SERVER, "", "")] {
            pipe.play(&mut script, |script| script.send(side, format!("{header}${}\r\n", size >> 16 << 16)));
            (0..size >> 16).for_each(|_| pipe.play(&mut script, |script| script.send(side, &piece)));
            pipe.play(&mut script, |script| {
                script.send(side, "\r\n").send(SERVER, end).send(CLIENT, if side == CLIENT { "GET k\r\n" } else { "" })
            });
        }
    }),
    ("packets", 20_000_000, |pipe, size| {
        let mut script = pipe.connect(0, 1);
        (0..size / 2).for_each(|number| {
            pipe.play(&mut script, |script| script.call(&format!("GET key:{}", number % 1000), "$1\r\nx\r\n"))
        });
    }),
    ("seconds", 86_400, |pipe, size| {
        let mut script = pipe.connect(0, 1);
        (0..20 * size).for_each(|number| {
            pipe.play(&mut script, |script| {
                script.wait(50).call(&format!("SETEX key:{} 60 v", number % 1000), "+OK\r\n")
            })
        });
    }),
    ("distinct-keys", 50_000_000, |pipe, size| pipe.read_keys(size, |number| format!("key:{number}"))),
    // One slot, one long prefix and one length: all that an outsider can make collide.
    ("colliding-keys", 50_000_000, |pipe, size| pipe.read_keys(size, |number| format!("{{k}}:{number:012}"))),
    ("busy-keys", 100_000_000, |pipe, size| pipe.read_keys(size, |number| format!("key:{}", number / 200))),
    ("connections", 100_000, |pipe, size| {
        let mut scripts: Vec<_> = (0..size).map(|host| pipe.connect(host, 1)).collect();
        for number in 0..30 * size {
            pipe.play(&mut scripts[number % size], |script| script.call(&format!("GET key:{number}"), "$1\r\nx\r\n"));
        }
    }),
    ("short-connections", 2_000_000, |pipe, size| {
        for number in 0..size {
            let mut script = pipe.connect(number, 1);
            pipe.play(&mut script, |script| script.call(&format!("GET key:{number}"), "$1\r\nx\r\n").close());
        }
    }),
    // Every table at once: ever new hosts, servers, patterns, tags, channels and scripts, with long names and any latency.
    ("everything", 300_000, |pipe, size| {
        let mut random = fastrand::Rng::with_seed(1);
        for number in 0..size {
            let mut word =
                || (0..8).map(|_| random.char('g'..='z')).collect::<String>() + [":", "/", "|"][random.usize(..3)];
            let name: String = (0..100).map(|_| word()).collect();
            let mut script = pipe.connect(number, number % 2000);
            for line in [
                format!("SET {{{name}}} v EX {}", 10 + number),
                format!("PUBLISH {name} v"),
                format!("EVAL {name} 1 {name}"),
                format!("CLIENT SETNAME {name}"),
            ] {
                pipe.play(&mut script, |script| {
                    script.call(&line, "").now += 1000 << random.u32(..16);
                    script.send(SERVER, ":1\r\n")
                });
            }
        }
    }),
];

fn main() {
    println!("| Input | Size | CPU | CPU against a tenth of it | Peak memory |\n|---|--:|--:|--:|--:|");
    let mut most_mib: f64 = 0.0;
    for (name, size, load) in CASES.into_iter().filter(|case| measure::is_wanted(case.0)) {
        let [tenth, whole] = [size / 10, size].map(|size| {
            let mut resptap = Command::new(RESPTAP)
                .args(["analyze", "-"])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .spawn()
                .unwrap();
            let mut pipe =
                Pipe { out: BufWriter::with_capacity(1 << 16, resptap.stdin.take().unwrap()), now: lab::pcap::START };
            pipe.out.write_all(&pcap(ETHERNET, &[])).unwrap();
            load(&mut pipe, size);
            drop(pipe);
            Cost::until_exit(resptap, std::time::Instant::now())
        });
        println!(
            "| {name} | {} | {:.1} s | {:.1} | {:.0} MiB |",
            size,
            whole.cpu,
            whole.cpu / tenth.cpu,
            whole.peak_mib
        );
        most_mib = most_mib.max(whole.peak_mib).max(tenth.peak_mib);
    }
    assert!(most_mib < BUDGET_MIB, "the memory budget was passed");
}
