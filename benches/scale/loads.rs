//! Made-up traffic of any size.

use crate::lab::client::encode;
use crate::lab::pcap::{CLIENT, Frame, SERVER, START, Script};

/// Hands on a script's packets, and keeps their clock in step with all others.
pub struct Pipe<'a> {
    out: &'a mut dyn FnMut(&Frame),
    now: i64,
}

pub fn play(load: Load, size: usize, out: &mut dyn FnMut(&Frame)) {
    load(&mut Pipe { out, now: START }, size);
}

impl Pipe<'_> {
    fn play(&mut self, script: &mut Script, act: impl FnOnce(&mut Script) -> &mut Script) {
        script.now = self.now;
        self.now = act(script).now;
        std::mem::take(&mut script.frames).iter().for_each(&mut self.out);
    }

    fn script(host: usize, server: usize) -> Script {
        let client = format!("10.{}.{}.{}:50000", 1 + (host >> 16), host >> 8 & 255, host & 255);
        Script { segment: 60_000, ..Script::joined(&client, &format!("10.0.{}.{}:6379", server >> 8, server & 255)) }
    }

    fn connect(&mut self, host: usize, server: usize) -> Script {
        let mut script = Pipe::script(host, server);
        self.play(&mut script, Script::handshake);
        script
    }

    /// Each host in turn sends one command with all the keys, so many times.
    fn long_commands(&mut self, hosts: usize, rounds: usize, name: &str, keys: impl Iterator<Item = String>) {
        let words: Vec<_> = [name.to_owned()].into_iter().chain(keys).collect();
        let count = words.len() - 1;
        let reply =
            if name == "MGET" { format!("*{count}\r\n{}", "$1\r\nv\r\n".repeat(count)) } else { ":1\r\n".into() };
        let request = encode(&words);
        let mut scripts: Vec<_> = (0..hosts).map(|host| self.connect(host, 1)).collect();
        for turn in 0..hosts * rounds {
            self.play(&mut scripts[turn % hosts], |script| script.send(CLIENT, &request).send(SERVER, &reply).wait(1));
        }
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

pub type Load = fn(&mut Pipe, usize);

/// Each with its larger size.
pub const GROWING: [(&str, usize, Load); 12] = [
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
    ("fleet-hosts", 8000, |pipe, size| pipe.long_commands(size, 1, "MGET", (0..5000).map(|id| format!("flag:{id}")))),
    ("script-keys", 200_000, |pipe, size| {
        let head = ["5ab432e88830d573e2fa33392ffbd4ad25a9b100".into(), size.to_string()];
        pipe.long_commands(1, 20, "EVALSHA", head.into_iter().chain((0..size).map(|number| format!("key:{number}"))))
    }),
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
    ("two-clocks", 100_000, |pipe, size| {
        let mut scripts: Vec<_> = (0..size).map(|host| pipe.connect(host, 1)).collect();
        for number in 0..10 * size {
            pipe.now += if number % 2 == 0 { 1800 } else { -1800 } * 1_000_000_000;
            pipe.play(&mut scripts[number % size], |script| script.call("GET key", "$1\r\nx\r\n"));
        }
    }),
    ("everything", 300_000, everything),
];

/// What strains the memory of every command.
pub const SHAPES: [(&str, usize, Load); 6] = [
    ("long-mgets", 600, |pipe, size| {
        pipe.long_commands(1, size, "MGET", (0..10_000).map(|id| format!("product:{id:08}:price:eur:retail:v2")))
    }),
    ("huge-dels", 3, |pipe, size| pipe.long_commands(1, size, "DEL", (0..1_000_000).map(|id| format!("k:{id}")))),
    ("hosts-by-keys", 1000, |pipe, size| pipe.long_commands(size, 1, "MGET", (0..5000).map(|id| format!("flag:{id}")))),
    ("fleet", 2000, |pipe, size| pipe.long_commands(size, 50, "MGET", (0..200).map(|id| format!("flag:{id}")))),
    ("syn-flood", 1_000_000, |pipe, size| {
        let mut established = pipe.connect(0, 1);
        pipe.play(&mut established, |script| script.call("GET key", "$-1\r\n"));
        (1..size).for_each(|host| pipe.play(&mut Pipe::script(host, 1), |script| script.packet(CLIENT, "S", b"")));
        pipe.play(&mut established, |script| script.call("GET key", "$-1\r\n"));
    }),
    ("everything", 60_000, everything),
];

/// A server of its own, with 25,000 keys that no other has.
pub fn node(pipe: &mut Pipe, number: usize) {
    let mut script = pipe.connect(0, number);
    for first in (0..25_000).step_by(100) {
        let keys = (first..first + 100).map(|id| encode(["GET", &format!("user:{number}:{id}")]));
        let reply = |id: usize| format!("${}\r\n{}\r\n", id * 37 % 99, "v".repeat(id * 37 % 99));
        pipe.play(&mut script, |script| {
            script.send(CLIENT, keys.collect::<Vec<_>>().concat()).wait(first as i64 * 7 % 13);
            script.send(SERVER, (first..first + 100).map(reply).collect::<String>())
        });
    }
}

/// Three nodes of a cluster, by their numbers. Their keys lie in one slot each.
pub const CLUSTERS: [(&str, Load); 3] = [
    ("distinct-keys", |pipe, node| {
        let mut script = pipe.connect(0, node);
        for first in (0..5_000_000).step_by(100) {
            let keys = (first..first + 100).map(|id| encode(["GET", &format!("{{{node}}}:{id}")]));
            pipe.play(&mut script, |script| {
                script.send(CLIENT, keys.collect::<Vec<_>>().concat()).send(SERVER, ":1\r\n".repeat(100))
            });
        }
    }),
    ("huge-dels", |pipe, node| {
        let mut script = pipe.connect(0, node);
        (0..10_000).for_each(|_| pipe.play(&mut script, |script| script.call(&format!("GET {{{node}}}"), "$-1\r\n")));
        let del = encode(
            ["DEL".into()]
                .into_iter()
                .chain((0..1_000_000).map(|id| format!("{{{node}}}:{id}")))
                .collect::<Vec<String>>(),
        );
        (0..3).for_each(|_| pipe.play(&mut script, |script| script.send(CLIENT, &del).send(SERVER, ":1\r\n")));
    }),
    ("everything", |pipe, node| crowd(pipe, 60_000, |_| node, &format!("{{{node}}}"))),
];

fn everything(pipe: &mut Pipe, size: usize) {
    crowd(pipe, size, |number| number % 2000, "");
}

/// Every table at once: ever new hosts, servers, patterns, tags, channels and scripts, with long names and any latency.
fn crowd(pipe: &mut Pipe, size: usize, server: impl Fn(usize) -> usize, prefix: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..size {
        let mut word =
            || (0..8).map(|_| random.char('g'..='z')).collect::<String>() + [":", "/", "|"][random.usize(..3)];
        let name: String = (0..100).map(|_| word()).collect();
        let mut script = pipe.connect(number, server(number));
        for line in [
            format!("SET {prefix}{{{name}}} v EX {}", 10 + number),
            format!("PUBLISH {name} v"),
            format!("EVAL {name} 1 {prefix}{name}"),
            format!("CLIENT SETNAME {name}"),
        ] {
            pipe.play(&mut script, |script| {
                script.call(&line, "").now += 1000 << random.u32(..16);
                script.send(SERVER, ":1\r\n")
            });
        }
    }
}
