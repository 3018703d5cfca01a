//! The two messages that open a connection, and the ticket by which TLS 1.2 resumes one.

use super::cipher::Suite;
use crate::capture::{Random, Tls};
use crate::decode::stream::Side;

/// After the headers of the record and the message, and a version.
const RANDOM: usize = 11;
const SESSION: usize = RANDOM + size_of::<Random>();
/// Of the client's hello up to its ticket, and of the server's up to the cipher suite, behind the longest session id.
const HEADS: [usize; 2] = [4096, SESSION + 1 + 32 + 2];
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const NEW_TICKET: u8 = 4;
const TICKET_EXTENSION: [u8; 2] = [0, 35];

#[derive(Clone, Copy)]
pub struct Hello {
    pub client: Random,
    pub server: Random,
    pub suite: Suite,
    /// The name of the ticket that it resumes with. Go logs no secret for such a connection.
    pub ticket: Option<Random>,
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
        head.extend(bytes.iter().take(HEADS[side] - head.len()));
        let [client, server] = &self.heads;
        let is_other =
            |head: &[u8], kind| head.first().is_some_and(|&it| it != 22) || head.get(5).is_some_and(|&it| it != kind);
        if is_other(client, CLIENT_HELLO) || is_other(server, SERVER_HELLO) {
            return Some(Err(Tls::NoHandshake));
        }
        let random = |head: &[u8]| head.get(RANDOM..)?.first_chunk().copied();
        let session = usize::from(*server.get(SESSION)?).min(32);
        let suite = Suite::of(u16::from_be_bytes(*server.get(SESSION + 1 + session..)?.first_chunk()?));
        // A server that takes the ticket repeats the session id.
        let is_resumed =
            session > 0 && client.get(SESSION..=SESSION + session) == server.get(SESSION..=SESSION + session);
        let ticket = offered_ticket(client).filter(|_| is_resumed);
        let (client, server) = (random(client)?, random(server)?);
        Some(suite.map(|suite| Hello { client, server, suite, ticket }).ok_or(Tls::OtherCipher))
    }

    /// Whether that side may lose bytes from here on.
    pub fn has_heard(&self, side: Side) -> bool {
        side == 0 && self.heads[0].len() >= SESSION
    }
}

/// The name of the ticket in a record, if a server of TLS 1.2 gives one with it.
pub fn issued_ticket(record: &[u8]) -> Option<Random> {
    let [22, 3, _, _, _, NEW_TICKET, _, _, _, _lifetime, _, _, _, rest @ ..] = record else { return None };
    name(field::<2>(&mut &*rest)?)
}

fn offered_ticket(hello: &[u8]) -> Option<Random> {
    let rest = &mut hello.get(SESSION..)?;
    let (_session, _suites, _compressions) = (field::<1>(rest)?, field::<2>(rest)?, field::<1>(rest)?);
    let extensions = &mut rest.get(2..)?;
    loop {
        let (kind, content) = (extensions.split_off(..2)?, field::<2>(extensions)?);
        if kind == TICKET_EXTENSION {
            return name(content);
        }
    }
}

/// Takes bytes off the front, behind their length in so many bytes.
fn field<'a, const WIDTH: usize>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.split_off(..WIDTH)?.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
    bytes.split_off(..length)
}

fn name(ticket: &[u8]) -> Option<Random> {
    ring::digest::digest(&ring::digest::SHA256, ticket).as_ref().try_into().ok().filter(|_| !ticket.is_empty())
}
