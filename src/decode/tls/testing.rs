//! Both ends of a TLS connection, as far as a listener needs them.

use super::cipher::{Cipher, Suite};
use super::records::APPLICATION_DATA;
use crate::capture::{Purpose, Secret};
use crate::decode::stream::Side;

/// Each cipher in each version.
pub const SUITES: [u16; 6] = [0x1301, 0x1302, 0x1303, 0xc02f, 0xc030, 0xcca8];
const RANDOMS: [[u8; 32]; 2] = [[7; 32], [8; 32]];

pub struct Peers {
    number: u16,
    suite: Suite,
    ciphers: [Cipher; 2],
    sent: [u64; 2],
}

impl Peers {
    pub fn new(number: u16) -> Peers {
        let suite = Suite::of(number).unwrap();
        let secret = |side: u8| vec![side; suite.secret_length()];
        let ciphers = match suite.is_tls13 {
            true => [0, 1].map(|side| Cipher::tls13(suite, &secret(side))),
            false => Cipher::tls12(suite, &secret(0), &RANDOMS[0], &RANDOMS[1]),
        };
        Peers { number, suite, ciphers, sent: [0; 2] }
    }

    pub fn secrets(&self) -> Vec<Secret> {
        let purposes: &[_] = if self.suite.is_tls13 { &[Purpose::Client, Purpose::Server] } else { &[Purpose::Master] };
        let secret =
            |(&purpose, side)| Secret { random: RANDOMS[0], purpose, bytes: vec![side; self.suite.secret_length()] };
        purposes.iter().zip(0..).map(secret).collect()
    }

    /// A side's hello, and a record under a key that is not logged.
    pub fn handshake(&self, side: Side) -> Vec<u8> {
        let hello = [22, 3, 3, 0, 41, side as u8 + 1, 0, 0, 37, 3, 3];
        let rest = [if self.suite.is_tls13 { APPLICATION_DATA } else { 22 }, 3, 3, 0, 40];
        [&hello[..], &RANDOMS[side], &[0], &self.number.to_be_bytes(), &rest, &[9; 40]].concat()
    }

    pub fn seal(&mut self, side: Side, content: &[u8], padding: usize) -> Vec<u8> {
        self.sent[side] += 1;
        self.ciphers[side].seal(APPLICATION_DATA, content, padding, self.sent[side] - 1)
    }

    /// Nothing in TLS 1.2.
    pub fn update_key(&mut self, side: Side) -> Vec<u8> {
        let Some(updated) = self.ciphers[side].updated() else { return Vec::new() };
        let number = std::mem::take(&mut self.sent[side]);
        std::mem::replace(&mut self.ciphers[side], updated).seal(22, &[24, 0, 0, 1, 0], 0, number)
    }
}
