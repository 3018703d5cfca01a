//! The secrets at hand, from key logs and from the capture itself.

use super::cipher::Cipher;
use super::hello::Hello;
use crate::capture::{KeyLog, Purpose, Random, Secret};
use crate::time::Nanos;
use indexmap::IndexMap;
use std::sync::{Arc, Mutex};

/// With the table's slack.
const ENTRY_BYTES: usize = 256;

#[derive(Clone, Copy)]
struct Bytes([u8; 48], u8);

#[derive(Default)]
pub struct Keyring {
    logs: Vec<Arc<Mutex<KeyLog>>>,
    /// The client's and the server's, oldest first, by a connection's random or a ticket's name.
    secrets: IndexMap<Random, [Option<Bytes>; 2]>,
    most: usize,
    pub has_forgotten: bool,
    /// The latest tick at which a connection that waits had the logs read.
    polled: Nanos,
    /// Where each record is opened.
    pub(super) buffer: Vec<u8>,
}

impl Keyring {
    pub fn new(logs: Vec<Arc<Mutex<KeyLog>>>, memory: usize) -> Self {
        Keyring { logs, most: memory / ENTRY_BYTES, ..Keyring::default() }
    }

    pub fn add(&mut self, Secret { random, purpose, bytes }: Secret) {
        let sides = match purpose {
            _ if bytes.len() > 48 => return,
            Purpose::Master => 0..2,
            Purpose::Client => 0..1,
            Purpose::Server => 1..2,
            Purpose::Other => return,
        };
        let bytes = Bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)), bytes.len() as u8);
        self.entry(random)[sides].fill(Some(bytes));
    }

    /// A connection that resumes with the ticket has this one's master secret.
    pub(super) fn add_ticket(&mut self, ticket: Random, hello: &Hello) {
        if let Some(&secrets) = self.secrets_of(hello) {
            *self.entry(ticket) = secrets;
        }
    }

    fn entry(&mut self, name: Random) -> &mut [Option<Bytes>; 2] {
        if self.secrets.len() > self.most {
            self.secrets.drain(..self.most / 8 + 1);
            self.has_forgotten = true;
        }
        self.secrets.entry(name).or_default()
    }

    fn secrets_of(&self, hello: &Hello) -> Option<&[Option<Bytes>; 2]> {
        let resumed = || self.secrets.get(&hello.ticket.filter(|_| !hello.suite.is_tls13)?);
        self.secrets.get(&hello.client).or_else(resumed)
    }

    pub fn has_lost_a_log(&self) -> bool {
        self.logs.iter().any(|log| log.lock().expect("no holder panics").is_lost)
    }

    /// Whether a secret that is missing may yet turn up.
    pub fn is_in_use(&self) -> bool {
        !self.logs.is_empty() || !self.secrets.is_empty()
    }

    /// For a connection that waits. The logs are read for only one of them at each tick.
    pub(super) fn is_worth_asking(&mut self, hello: &Hello, now: Nanos) -> bool {
        self.secrets_of(hello).is_some() || std::mem::replace(&mut self.polled, now) != now
    }

    /// Reads the logs no further than it must, so that a long one in the capture's order needs no room.
    pub(super) fn ciphers(&mut self, hello: &Hello) -> Option<[Cipher; 2]> {
        loop {
            if let Some(ciphers) = self.derive(hello) {
                return Some(ciphers);
            }
            let blocks = self.logs.iter().filter_map(|log| log.lock().expect("no holder panics").read());
            let blocks = Some(blocks.collect::<Vec<_>>()).filter(|blocks| !blocks.is_empty())?;
            blocks.into_iter().flatten().for_each(|secret| self.add(secret));
        }
    }

    fn derive(&self, hello: &Hello) -> Option<[Cipher; 2]> {
        let &Hello { ref client, ref server, suite, .. } = hello;
        let secrets = self.secrets_of(hello)?;
        let whole = |side: usize| {
            let Bytes(bytes, length) = secrets[side].as_ref()?;
            Some(&bytes[..usize::from(*length)]).filter(|bytes| bytes.len() == suite.secret_length())
        };
        Some(match suite.is_tls13 {
            true => [whole(0)?, whole(1)?].map(|secret| Cipher::tls13(suite, secret)),
            false => Cipher::tls12(suite, whole(0)?, client, server),
        })
    }

    pub fn footprint(&self) -> usize {
        self.secrets.len() * ENTRY_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::stream::Piece;
    use crate::decode::tls::testing::Peers;
    use crate::decode::tls::tunnel::Tunnel;

    #[test]
    fn the_logs_are_read_once_a_tick_however_many_connections_wait() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keys");
        let foreign_line =
            |number: u8| format!("CLIENT_RANDOM {} {}\n", hex::encode([100 + number; 32]), "ab".repeat(48));
        std::fs::write(&path, "").unwrap();
        let mut keyring = Keyring::new(vec![Arc::new(KeyLog::open(&path).unwrap().into())], 1 << 20);
        let mut tunnel = Tunnel::new(0);
        for side in 0..2 {
            let piece =
                Piece::Data { offset: 0, bytes: &Peers::new(0x1301).handshake(side)[..], stamp: Default::default() };
            tunnel.piece(side, piece, &mut keyring, &mut |_, _| {});
        }
        let mut log = String::new();
        let known = [(0, 1), (1, 1), (2, 2)].map(|(number, tick)| {
            log += &foreign_line(number);
            std::fs::write(&path, &log).unwrap();
            tunnel.tick(tick, &mut keyring, &mut |_, _| {});
            keyring.secrets.len()
        });
        assert_eq!(known, [1, 1, 3]);
    }
}
