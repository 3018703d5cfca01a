//! One connection, played from a script.
//!
//! Steps are divided by `|`, and the requests or replies of one write by `;`.
//!
//! | Step | Meaning |
//! |---|---|
//! | `join` | As the first step: the capture missed the start |
//! | `> GET a`, `< +OK` | The client or the server writes, having received all |
//! | `>> GET a`, `<< +OK` | The same, having received nothing since its last write |
//! | `x> GET a`, `x< +OK` | The capture loses that write |
//! | `wait 300` | So many milliseconds pass |
//! | `full`, `room` | The client closes its window, or opens it |
//! | `cut` | The server hangs up |
//! | `quit` | The client hangs up, and the connection ends in order |
//!
//! In a reply, a number is a string of that length, and a space ends a line. `@message` is a delivery, and
//! `@subscribe:2` confirms the second subscription.

use super::event::{Event, Exchange, Grade, Output};
use super::outcome::Outcome;
use super::redis::{Redis, Session};
use crate::decode::endpoint::Endpoint;
use crate::decode::stream::{Opening, Path, Piece, Protocol, Side, Stamp};
use crate::time::{MILLISECOND, Nanos, SECOND};

pub struct Dialogue {
    redis: Redis,
    session: Session,
    time: Nanos,
    sent: [u64; 2],
    received: [u64; 2],
    path: Path,
    /// How many events there were at the end of each `wait`, and of the script.
    pauses: Vec<usize>,
}

impl Dialogue {
    pub fn play(script: &str) -> Dialogue {
        let mut redis = Redis::new(Default::default(), "6379".parse().unwrap());
        let ends = ["10.0.0.7:50000", "10.0.0.1:6379"].map(|end| Endpoint::parse(end).unwrap());
        let session =
            redis.open(Opening { ends, time: SECOND, saw_handshake: !script.starts_with("join"), is_tls: false });
        let offsets = [1 << 40; 2];
        let mut dialogue = Dialogue {
            redis,
            session,
            time: SECOND,
            sent: offsets,
            received: offsets,
            path: Path::default(),
            pauses: Vec::new(),
        };
        script
            .split('|')
            .map(str::trim)
            .filter(|step| !["", "join"].contains(step))
            .for_each(|step| dialogue.step(step));
        dialogue
    }

    fn step(&mut self, step: &str) {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        match verb {
            "wait" => {
                self.time += rest.parse::<i64>().unwrap() * MILLISECOND;
                if Redis::is_waiting(&self.session) {
                    self.redis.tick(&mut self.session, self.time, self.path);
                }
                self.pauses.push(self.redis.output.events.len());
            }
            "full" | "room" => {
                self.redis.piece(&mut self.session, 0, Piece::Room { time: self.time, is_full: verb == "full" })
            }
            "cut" => self.redis.piece(&mut self.session, 1, Piece::End { time: self.time }),
            "quit" => {
                self.redis.piece(&mut self.session, 0, Piece::End { time: self.time });
                self.path.ended = true;
            }
            _ => self.write(Side::from(verb.contains('<')), verb, rest),
        }
    }

    fn write(&mut self, side: Side, verb: &str, frames: &str) {
        let encode = |frame: &str| match (side, frame.parse()) {
            (0, _) if frame.is_empty() => b"\r\n".to_vec(),
            (0, _) => crate::lab::client::request(frame),
            (_, Ok(length)) => format!("${length}\r\n{}\r\n", "v".repeat(length)).into_bytes(),
            _ if frame == "@message" => b"*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$1\r\nv\r\n".to_vec(),
            _ if frame.starts_with('@') => {
                let (notice, count) = frame[1..].split_once(':').unwrap();
                format!("*3\r\n${}\r\n{notice}\r\n$1\r\nc\r\n:{count}\r\n", notice.len()).into_bytes()
            }
            _ => (frame.replace(' ', "\r\n").replace('~', " ") + "\r\n").into_bytes(),
        };
        let bytes: Vec<u8> = frames.split(';').map(str::trim).flat_map(encode).collect();
        if !matches!(verb, ">>" | "<<") {
            self.received[side] = self.sent[1 - side];
        }
        self.time += 10_000;
        let offset = self.sent[side];
        let length = bytes.len() as u64;
        let stamp = Stamp { time: self.time, ack: self.received[side], ..Stamp::default() };
        let is_lost = verb.starts_with('x');
        self.sent[side] += length;
        self.path.heard[side] |= !is_lost;
        let piece = if is_lost {
            Piece::Gap { offset, length, stamp: None }
        } else {
            Piece::Data { offset, bytes: &bytes[..], stamp }
        };
        self.redis.piece(&mut self.session, side, piece);
    }

    pub fn footprint(&self) -> usize {
        Redis::footprint(&self.session)
    }

    pub fn is_waiting(&self) -> bool {
        Redis::is_waiting(&self.session)
    }

    /// Ends the capture.
    pub fn end(mut self) -> Output {
        self.redis.close(self.session, self.time, self.path);
        self.redis.output
    }
}

/// What became of each request, by its first key or else its command: `a=3` was paired exactly with a string of three
/// bytes, `a~3` by inference, `a?` not at all, and `a=` got no reply. A `/` stands for each wait and for the script's end.
pub fn told(script: &str) -> String {
    let mut dialogue = Dialogue::play(script);
    let mut pauses = std::mem::take(&mut dialogue.pauses);
    pauses.push(dialogue.redis.output.events.len());
    let Output { events, quality, .. } = dialogue.end();
    let mut words: Vec<_> = events.iter().map(word).collect();
    pauses.into_iter().rev().for_each(|place| words.insert(place, Some("/".into())));
    let it = quality.counters;
    let counts = [
        ("stray", it.unattributed_bytes),
        ("pushes", it.pushes),
        ("pushed", it.push_bytes),
        ("corrections", it.pairing_corrections),
    ];
    words.extend(counts.map(|(name, count)| (count > 0).then(|| format!("{name}:{count}"))));
    words.into_iter().flatten().collect::<Vec<_>>().join(" ").trim_end_matches([' ', '/']).into()
}

fn word(event: &Event) -> Option<String> {
    match event {
        Event::Exchange(exchange) => Some(exchange_word(exchange)),
        Event::GaveUp { waited, .. } => Some(format!("gave-up:{}ms", waited / MILLISECOND)),
        Event::Refused { .. } => Some("refused".into()),
        _ => None,
    }
}

fn exchange_word(exchange: &Exchange) -> String {
    let key = exchange.keys().next().map(|key| key.name.escape_ascii().to_string());
    let name = key.unwrap_or(exchange.request.command.name.rsplit(' ').next().unwrap().into());
    let grade = match exchange.grade {
        Grade::Exact => '=',
        Grade::Inferred => '~',
        Grade::Unpaired => '?',
    };
    let reply = exchange.answer.map_or(String::new(), |answer| match answer.outcome {
        Outcome::Hit if answer.bytes < 16 => (answer.bytes - 6).to_string(),
        Outcome::Error(_) => "error".into(),
        _ => format!("{}B", answer.bytes),
    });
    format!("{name}{grade}{reply}")
}
