//! A TLS connection, whose client is side 0. It holds its pieces until it has their keys.

use super::half::Half;
use super::hello::{Greeting, Hello, issued_ticket};
use super::keyring::Keyring;
use super::records::{APPLICATION_DATA, Part, Record, Records};
use crate::capture::Tls;
use crate::decode::stream::{Deliver, Piece, Side, Stamp};
use crate::time::{Nanos, SECOND};

/// A key that comes later opens the rest of the connection.
const PATIENCE: Nanos = 5 * SECOND;
const MOST_HELD_BYTES: usize = 256 << 10;
const PIECE_OVERHEAD: usize = 96;
const FULL_RECORD: usize = 16 << 10;
/// The key is wrong once so many records of the client or of the server have not opened. A client's certificates may take
/// many records, but the server's handshake has ended before the client's first.
const MOST_FAILURES: [u32; 2] = [256, 8];

#[derive(Default)]
pub struct Tunnel {
    stage: Stage,
    held: Vec<(Side, Piece<Vec<u8>>)>,
    held_bytes: usize,
    verdict: Option<Tls>,
    is_told: bool,
    /// When it began, and later when its key was last looked for.
    since: Nanos,
}

enum Stage {
    Greeting(Greeting),
    Waiting(Hello),
    Running(Box<Flows>),
    Unreadable,
}

impl Default for Stage {
    fn default() -> Self {
        Stage::Greeting(Greeting::default())
    }
}

struct Flows {
    records: [Records; 2],
    plain: Plain,
}

struct Plain {
    hello: Hello,
    has_keys: bool,
    halves: [Half; 2],
    has_server_spoken: bool,
    /// The encrypted records of each side that have not opened, from the client's answer to the server's hello on.
    failures: [u32; 2],
}

impl Tunnel {
    pub fn new(time: Nanos) -> Tunnel {
        Tunnel { since: time, ..Tunnel::default() }
    }

    pub fn piece(&mut self, side: Side, piece: Piece<&[u8]>, keyring: &mut Keyring, out: &mut dyn Deliver) {
        match (&mut self.stage, piece) {
            (Stage::Unreadable, _) => return,
            (Stage::Running(..), _) => return self.run(side, piece, keyring, out),
            (Stage::Greeting(greeting), Piece::Data { bytes, .. }) => match greeting.hear(side, bytes) {
                Some(Ok(hello)) => self.stage = Stage::Waiting(hello),
                Some(Err(reason)) => return self.give_up(reason),
                None => {}
            },
            (Stage::Greeting(greeting), _) if piece.length() > 0 && !greeting.has_heard(side) => {
                return self.give_up(Tls::NoHandshake);
            }
            _ => {}
        }
        self.held_bytes += PIECE_OVERHEAD + if let Piece::Data { bytes, .. } = piece { bytes.len() } else { 0 };
        self.held.push((side, piece.map(<[u8]>::to_vec)));
        self.release(self.held_bytes > MOST_HELD_BYTES, keyring, out);
    }

    pub fn tick(&mut self, now: Nanos, keyring: &mut Keyring, out: &mut dyn Deliver) {
        let is_overdue = now - self.since >= PATIENCE;
        if is_overdue || matches!(&self.stage, Stage::Waiting(hello) if keyring.is_worth_asking(hello, now)) {
            self.release(is_overdue, keyring, out);
        }
    }

    /// Lets the held pieces through if their keys have come, or with `force` without them.
    pub fn release(&mut self, force: bool, keyring: &mut Keyring, out: &mut dyn Deliver) {
        let hello = match self.stage {
            Stage::Waiting(hello) => hello,
            Stage::Greeting(_) if force => return self.give_up(Tls::NoHandshake),
            _ => return,
        };
        let halves = [(); 2].map(|()| Half::new(hello.suite.overhead()));
        let mut plain = Plain { hello, has_keys: false, halves, has_server_spoken: false, failures: [0; 2] };
        plain.find_keys(keyring);
        match plain.has_keys {
            false if !force => return,
            false if !keyring.is_in_use() => return self.give_up(Tls::NoKey),
            false => self.verdict = Some(Tls::NoKey),
            true => {}
        }
        self.stage = Stage::Running(Box::new(Flows { records: Default::default(), plain }));
        self.held_bytes = 0;
        for (side, piece) in std::mem::take(&mut self.held) {
            self.run(side, piece.map(|bytes| bytes), keyring, out);
        }
    }

    fn run(&mut self, side: Side, piece: Piece<&[u8]>, keyring: &mut Keyring, out: &mut dyn Deliver) {
        let Stage::Running(flows) = &mut self.stage else { return };
        let Flows { records, plain } = &mut **flows;
        if let (false, Piece::Data { stamp, .. }) = (plain.has_keys, piece)
            && (stamp.time - self.since).abs() >= SECOND / 4
        {
            self.since = stamp.time;
            plain.find_keys(keyring);
        }
        let mut take = |part: Part| plain.take(side, part, keyring, out);
        match piece {
            Piece::Data { offset, bytes, stamp } => records[side].data(offset, bytes, stamp, &mut take),
            Piece::Gap { offset, length, .. } | Piece::Break { offset, length } => {
                records[side].gap(offset..offset + length, &mut take)
            }
            Piece::End { .. } => {
                plain.settle(out);
                out(side, piece);
            }
            Piece::Room { .. } => out(side, piece),
        }
        if plain.has_opened() {
            self.verdict.get_or_insert(Tls::Decrypted);
        } else if self.verdict.is_none() && (0..2).any(|side| plain.failures[side] > MOST_FAILURES[side]) {
            self.give_up(Tls::WrongKey);
        }
    }

    pub fn close(&mut self, keyring: &mut Keyring, out: &mut dyn Deliver) {
        self.release(true, keyring, out);
        if let Stage::Running(flows) = &mut self.stage {
            flows.plain.settle(out);
            let [of_client, of_server] = flows.plain.failures;
            // Before TLS 1.3, no record of the handshake passes for data.
            let has_failed = of_server > 0 || of_client > 0 && !flows.plain.hello.suite.is_tls13;
            self.verdict.get_or_insert(if has_failed { Tls::WrongKey } else { Tls::Decrypted });
        }
    }

    fn give_up(&mut self, reason: Tls) {
        *self = Tunnel { stage: Stage::Unreadable, verdict: Some(reason), ..Tunnel::default() };
    }

    /// Comes once.
    pub fn take_verdict(&mut self) -> Option<Tls> {
        self.verdict.filter(|_| !std::mem::replace(&mut self.is_told, true))
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self.stage, Stage::Unreadable)
    }

    pub fn has_opened(&self) -> bool {
        matches!(&self.stage, Stage::Running(flows) if flows.plain.has_opened())
    }

    pub fn is_waiting(&self) -> bool {
        self.held_bytes > 0
    }

    pub fn footprint(&self) -> usize {
        let Stage::Running(flows) = &self.stage else { return self.held_bytes };
        let sides = flows.records.iter().zip(&flows.plain.halves);
        size_of::<Flows>() + sides.map(|(records, half)| records.footprint() + half.footprint()).sum::<usize>()
    }
}

impl Plain {
    fn find_keys(&mut self, keyring: &mut Keyring) {
        let Some(ciphers) = keyring.ciphers(&self.hello) else { return };
        self.halves.iter_mut().zip(ciphers).for_each(|(half, cipher)| half.cipher = Some(cipher.into()));
        self.has_keys = true;
    }

    fn has_opened(&self) -> bool {
        self.halves.iter().any(|half| half.has_opened)
    }

    fn take(&mut self, side: Side, part: Part, keyring: &mut Keyring, out: &mut dyn Deliver) {
        match part {
            Part::Record(record) => {
                issued_ticket(record.bytes).into_iter().for_each(|ticket| keyring.add_ticket(ticket, &self.hello));
                self.open(side, &record, &mut keyring.buffer, out)
            }
            Part::Damaged(bytes) => self.halves[side].lose_record(bytes),
            Part::Unframed(bytes) => self.halves[side].lose(bytes),
        }
    }

    fn open(&mut self, side: Side, record: &Record, buffer: &mut Vec<u8>, out: &mut dyn Deliver) {
        let Some(offset) = self.halves[side].open(record, buffer, |piece| out(side, piece)) else {
            self.has_server_spoken |= side == 1;
            let follows_the_other = if side == 0 { self.has_server_spoken } else { self.failures[0] > 0 };
            if record.bytes[0] == APPLICATION_DATA && follows_the_other {
                self.failures[side] = self.failures[side].saturating_add(1);
            }
            return;
        };
        if buffer.is_empty() {
            return;
        }
        let peer = &mut self.halves[1 - side];
        peer.settle(|piece| out(1 - side, piece));
        // Latency runs from a request's last byte to its reply's first.
        let [first, last] = record.stamps;
        let stamp = if side == 0 { last } else { first };
        let goes_on = last.goes_on || buffer.len() == FULL_RECORD;
        let stamp = Stamp { ack: peer.acknowledge(stamp.ack), goes_on, ..stamp };
        out(side, Piece::Data { offset, bytes: buffer, stamp });
    }

    fn settle(&mut self, out: &mut dyn Deliver) {
        if self.has_opened() {
            self.halves.iter_mut().zip(0..).for_each(|(half, side)| half.settle(|piece| out(side, piece)));
        }
    }
}
