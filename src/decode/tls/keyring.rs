//! The secrets at hand, from key logs and from the capture itself.

use super::cipher::Cipher;
use super::hello::Hello;
use crate::capture::{KeyLog, Purpose, Random, Secret};
use indexmap::IndexMap;
use std::sync::{Arc, Mutex};

/// With the table's slack.
const ENTRY_BYTES: usize = 256;

#[derive(Clone, Copy)]
struct Bytes([u8; 48], u8);

#[derive(Default)]
pub struct Keyring {
    logs: Vec<Arc<Mutex<KeyLog>>>,
    /// The client's and the server's, oldest first.
    secrets: IndexMap<Random, [Option<Bytes>; 2]>,
    most: usize,
    pub has_forgotten: bool,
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
        if self.secrets.len() > self.most {
            self.secrets.drain(..self.most / 8 + 1);
            self.has_forgotten = true;
        }
        let bytes = Bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)), bytes.len() as u8);
        self.secrets.entry(random).or_default()[sides].fill(Some(bytes));
    }

    /// Whether a secret that is missing may yet turn up.
    pub fn is_in_use(&self) -> bool {
        !self.logs.is_empty() || !self.secrets.is_empty()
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

    fn derive(&self, &Hello { ref client, ref server, suite }: &Hello) -> Option<[Cipher; 2]> {
        let secrets = self.secrets.get(client)?;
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
