//! The two messages that open a connection. Of the whole handshake, only their first bytes are needed.

use super::cipher::Suite;
use crate::capture::{Random, Tls};
use crate::decode::stream::Side;

/// After the headers of the record and the message, and a version.
const RANDOM: usize = 11;
const SESSION: usize = RANDOM + size_of::<Random>();
/// Up to the cipher suite, behind the longest session id.
const HEAD: usize = SESSION + 1 + 32 + 2;
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;

#[derive(Clone, Copy)]
pub struct Hello {
    pub client: Random,
    pub server: Random,
    pub suite: Suite,
}

#[derive(Default)]
pub struct Greeting {
    heads: [Vec<u8>; 2],
}

pub fn starts_client_hello(bytes: &[u8]) -> bool {
    matches!(bytes, [22, 3, _, _, _, CLIENT_HELLO, 0, _, _, 3, ..])
}

impl Greeting {
    /// None while more is needed.
    pub fn hear(&mut self, side: Side, bytes: &[u8]) -> Option<Result<Hello, Tls>> {
        let head = &mut self.heads[side];
        head.extend(bytes.iter().take(HEAD - head.len()));
        let [client, server] = &self.heads;
        let is_other =
            |head: &[u8], kind| head.first().is_some_and(|&it| it != 22) || head.get(5).is_some_and(|&it| it != kind);
        if is_other(client, CLIENT_HELLO) || is_other(server, SERVER_HELLO) {
            return Some(Err(Tls::NoHandshake));
        }
        let random = |head: &[u8]| head.get(RANDOM..)?.first_chunk().copied();
        let session = usize::from(*server.get(SESSION)?).min(32);
        let suite = Suite::of(u16::from_be_bytes(*server.get(SESSION + 1 + session..)?.first_chunk()?));
        let (client, server) = (random(client)?, random(server)?);
        Some(suite.map(|suite| Hello { client, server, suite }).ok_or(Tls::OtherCipher))
    }

    /// Whether that side may lose bytes from here on.
    pub fn has_heard(&self, side: Side) -> bool {
        side == 0 && self.heads[0].len() >= SESSION
    }
}
