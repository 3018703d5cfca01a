//! Finds out what a connection carries and which side is the client, holding its pieces meanwhile.

use super::proxy;
use super::servers::Servers;
use super::sides::Sides;
use crate::decode::command::{CommandTable, Role};
use crate::decode::endpoint::Endpoint;
use crate::decode::stream::{Opening, Path, Piece, Side};
use crate::decode::{resp, tls};
use crate::time::{MILLISECOND, Nanos};

/// A replica acknowledges once a second, which settles what looks like unanswered commands.
const PATIENCE: Nanos = 1500 * MILLISECOND;
/// A replica follows its opening `PING` with `REPLCONF` at once.
const GREETING: Nanos = 100 * MILLISECOND;
/// Linux gives clients their ports from here on, and other systems from higher up.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;
const MOST_HELD_BYTES: usize = 1 << 20;
const PIECE_OVERHEAD: usize = 96;
/// Enough of a stream's start for a PROXY header and a first line.
const HEAD: usize = 4096;

/// What a connection carries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Client(Side),
    Replication,
    Tls,
    Gossip,
    Other,
    /// A server's port was closed.
    Refused,
    /// It carried nothing.
    Silent,
}

pub struct Probe {
    pub opening: Opening,
    pub proxied_client: Option<Endpoint>,
    pub is_redirected: bool,
    pub bytes: u64,
    /// When the connection was last known to be busy, before the pieces that are held.
    pub quiet_since: Nanos,
    held: Vec<(Side, Piece<Vec<u8>>)>,
    held_bytes: usize,
    held_since: Nanos,
    /// The start of each stream, while nothing of it is missing.
    heads: Option<[Vec<u8>; 2]>,
    proxy_header: u64,
    /// Which sides have sent arrays that look like commands, or lines that do.
    sent_arrays: [bool; 2],
    sent_lines: [bool; 2],
    /// Which have sent what can only be Redis's replies.
    sent_replies: [bool; 2],
    sides: Sides,
    /// What it is if no command turns up.
    resembles: Option<Content>,
}

impl Probe {
    pub fn new(opening: Opening, quiet_since: Nanos) -> Self {
        Probe {
            opening,
            proxied_client: None,
            is_redirected: false,
            bytes: 0,
            quiet_since,
            held: Vec::new(),
            held_bytes: 0,
            held_since: 0,
            heads: opening.saw_handshake.then(Default::default),
            proxy_header: 0,
            sent_arrays: [false; 2],
            sent_lines: [false; 2],
            sent_replies: [false; 2],
            sides: Sides::default(),
            resembles: None,
        }
    }

    /// For the stream inside a TLS connection, which can be read only from its start.
    pub fn for_plaintext(&self) -> Probe {
        let probe = Probe::new(Opening { saw_handshake: true, is_tls: true, ..self.opening }, self.quiet_since);
        Probe { proxied_client: self.proxied_client, is_redirected: self.is_redirected, ..probe }
    }

    pub fn piece(
        &mut self,
        side: Side,
        piece: Piece<&[u8]>,
        table: &CommandTable,
        servers: &Servers,
    ) -> Option<Content> {
        self.bytes += piece.length();
        if let Piece::Data { bytes, .. } = piece {
            // Other protocols have lines that start with a plus or a minus too.
            let is_own = servers.include(self.opening.ends[side])
                || matches!(bytes, [b'$' | b':', b'0'..=b'9' | b'-', .., b'\n']);
            self.sent_replies[side] |= is_own && resp::may_start_reply(bytes);
        }
        let content = match piece {
            Piece::Data { bytes, .. } if self.heads.is_some() => self.read_start(side, bytes, table, servers),
            Piece::Data { bytes, stamp, .. } => {
                self.sides.hear(side, bytes, stamp, table);
                self.read_middle(side, bytes, table, servers)
            }
            Piece::Gap { .. } | Piece::Break { .. } => {
                self.heads = None;
                None
            }
            // A client that stopped reading before the capture began shows nothing else.
            Piece::Room { is_full: true, .. } if self.bytes == 0 && servers.include(self.opening.ends[1 - side]) => {
                Some(Content::Client(side))
            }
            Piece::Room { .. } | Piece::End { .. } => None,
        };
        let has_requests = self.sent_arrays != [false; 2] || self.sent_lines != [false; 2];
        if self.opening.saw_handshake || has_requests || content.is_some() {
            if let (0, Piece::Data { stamp, .. }) = (self.held_since, piece) {
                self.held_since = stamp.time;
            }
            self.held_bytes += PIECE_OVERHEAD + if let Piece::Data { bytes, .. } = piece { bytes.len() } else { 0 };
            self.held.push((side, piece.map(<[u8]>::to_vec)));
        } else {
            self.quiet_since = if let Piece::Data { stamp, .. } = piece { stamp.time } else { Nanos::MAX };
        }
        if content.is_none() && self.held_bytes > MOST_HELD_BYTES {
            return self.guess(servers).or_else(|| {
                self.forget();
                None
            });
        }
        content
    }

    /// Judges a connection whose first bytes are known.
    fn read_start(&mut self, side: Side, bytes: &[u8], table: &CommandTable, servers: &Servers) -> Option<Content> {
        let heads = self.heads.as_mut()?;
        heads[side].extend_from_slice(&bytes[..bytes.len().min(HEAD - heads[side].len())]);
        let mut request = &heads[0][..];
        let reply = &heads[1][..];
        if let Some((length, client)) = proxy::parse(request) {
            request = &request[length..];
            self.proxy_header = length as u64;
            self.proxied_client = client;
        }
        let request = request.trim_ascii_start();
        let name = resp::first_argument(request).map(|(_, name)| name);
        self.sent_arrays[0] = name.is_some();
        self.sent_lines[0] = resp::is_inline_request(request, table);
        if let Some(content) = signature(request) {
            return Some(content);
        }
        if let Some(name) = name {
            return after_greeting(request, name, table);
        }
        if request.starts_with(b"SYNC") || request.starts_with(b"PSYNC") || request.starts_with(b"REPLCONF") {
            return Some(Content::Replication);
        }
        // Redis speaks first only to refuse.
        let refusals: [&[u8]; 2] = [b"-ERR max number of clients", b"-DENIED "];
        if !reply.is_empty()
            && let Some(refusal) = refusals.iter().find(|it| it.iter().zip(reply).all(|(a, b)| a == b))
        {
            return (reply.len() >= refusal.len()).then_some(Content::Client(0));
        }
        // Lines are what other protocols speak too, so the reply decides.

        let is_plausible = self.sent_lines[0] || !request.is_empty() && servers.include(self.opening.ends[1]);
        match reply.first() {
            Some(sign) if is_plausible && resp::SIGNS.contains(sign) => Some(Content::Client(0)),
            // A mistyped first line, and the server's complaint.
            Some(_) if !request.is_empty() && b"-ERR ".iter().zip(reply).all(|(a, b)| a == b) => {
                if reply.len() >= 5 {
                    self.heads = None;
                }
                None
            }
            // The capture may lack the requests.
            Some(_) if request.is_empty() && self.sent_replies[1] => {
                self.heads = None;
                None
            }
            Some(_) => Some(Content::Other),
            None => None,
        }
    }

    /// Judges a connection that was joined in the middle.
    fn read_middle(&mut self, side: Side, bytes: &[u8], table: &CommandTable, servers: &Servers) -> Option<Content> {
        let is_known = [0, 1].map(|side| servers.include(self.opening.ends[side]));
        let server = self.sure_server(servers);
        // On a Redis server's port, this may as well be the middle of a cached page or a binary value.
        if self.sent_arrays == [false; 2]
            && let Some(content) = signature(bytes)
        {
            if is_known == [false; 2] || self.bytes == bytes.len() as u64 && tls::starts_client_hello(bytes) {
                return Some(content);
            }
            self.resembles = Some(content);
        }
        if let (None, Some(client)) = (server, self.sides.sure_client(1 - self.likely_server())) {
            return Some(Content::Client(client));
        }
        let Some(at) = resp::find_request(bytes, 0, table) else {
            let may_type = server == Some(1 - side) && (is_known[1 - side] || self.opening.saw_handshake);
            self.sent_lines[side] |= may_type && resp::is_inline_request(bytes, table);
            let is_asked = server == Some(side) && (self.sent_arrays[1 - side] || self.sent_lines[1 - side]);
            let is_feed =
                server != Some(1 - side) && is_feed(bytes) && (is_known[side] || side == self.likely_server());
            return (is_feed || is_asked && resp::may_start_reply(bytes)).then_some(Content::Client(1 - side));
        };
        if at == 0 && resp::starts_request(bytes, table)?.role == Role::Replication {
            return Some(Content::Replication);
        }
        self.sent_arrays[side] = true;
        (server == Some(1 - side) && is_known[1 - side]).then_some(Content::Client(side))
    }

    /// The server, if the handshake or an address says which side that is.
    fn sure_server(&self, servers: &Servers) -> Option<Side> {
        match self.opening.ends.map(|end| servers.include(end)) {
            _ if self.opening.saw_handshake => Some(1),
            [false, true] => Some(1),
            [true, false] => Some(0),
            _ => None,
        }
    }

    pub fn tick(&mut self, now: Nanos, path: Path, servers: &Servers) -> Option<Content> {
        let patience = if self.heads.is_some() && self.sent_arrays[0] { GREETING } else { PATIENCE };
        if now - self.held_since < patience {
            return None;
        }
        // Unanswered commands may be a blocking one, whose reply will tell.
        let may_learn_more =
            path.heard == [true; 2] && !self.opening.saw_handshake && self.sides.answered_client().is_none();
        self.guess(servers).filter(|&content| content != Content::Replication && !may_learn_more)
    }

    /// What the evidence says without a reply to go by.
    pub fn guess(&self, servers: &Servers) -> Option<Content> {
        let is_known = |side: Side| servers.include(self.opening.ends[side]);
        let Some(server) = self.sure_server(servers) else {
            let by_port = 1 - self.likely_server();
            let is_ephemeral = self.opening.ends.map(|end| end.port >= FIRST_EPHEMERAL_PORT);
            let by_range = (is_ephemeral[0] != is_ephemeral[1]).then_some(by_port);
            let client = self.sides.answered_client().or(self.sides.only_client(by_range));
            return client.or(by_range.filter(|_| self.sides.read_both_ways())).map(Content::Client);
        };
        if self.sent_arrays[1 - server] || self.sent_lines[1 - server] && is_known(server) {
            return Some(Content::Client(1 - server));
        }
        (self.sent_arrays[server] && is_known(server)).then_some(Content::Replication)
    }

    pub fn last_guess(&self, path: Path, servers: &Servers) -> Content {
        let is_accepted =
            self.opening.saw_handshake && path.heard == [true; 2] && self.held.len() > 1 && !path.was_refused;
        let is_refused = self.opening.saw_handshake && path.was_refused;
        let unheard_client = (0..2).find(|&side| !path.heard[side] && self.sent_replies[1 - side]);
        self.guess(servers).or(unheard_client.map(Content::Client)).unwrap_or(match self.bytes {
            0 if is_accepted && servers.include(self.opening.ends[1]) => Content::Client(0),
            0 if is_refused && servers.include(self.opening.ends[1]) => Content::Refused,
            0 => Content::Silent,
            _ => self.resembles.unwrap_or(Content::Other),
        })
    }

    pub fn likely_server(&self) -> Side {
        Side::from(self.opening.saw_handshake || self.opening.ends[1].port < self.opening.ends[0].port)
    }

    /// Goes on as if the connection had been joined here.
    pub fn forget(&mut self) {
        *self = Probe {
            bytes: self.bytes,
            is_redirected: self.is_redirected,
            sent_replies: self.sent_replies,
            ..Probe::new(Opening { saw_handshake: false, ..self.opening }, Nanos::MAX)
        };
    }

    /// The pieces so far, without a PROXY header.
    pub fn replay(&self, mut out: impl FnMut(Side, Piece<&[u8]>)) {
        let mut header = self.proxy_header;
        for (side, piece) in &self.held {
            match piece.map(|bytes| bytes) {
                Piece::Data { offset, bytes, stamp } if *side == 0 && header > 0 => {
                    let skipped = header.min(bytes.len() as u64);
                    header -= skipped;
                    out(0, Piece::Data { offset: offset + skipped, bytes: &bytes[skipped as usize..], stamp });
                }
                piece => out(*side, piece),
            }
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.sent_arrays != [false; 2] || self.sent_lines != [false; 2]
    }

    pub fn footprint(&self) -> usize {
        size_of::<Probe>() + self.held_bytes + self.heads.iter().flatten().map(Vec::capacity).sum::<usize>()
    }
}

/// A replica opens with `PING` and perhaps `AUTH`, as clients do, and gives itself away after them.
fn after_greeting(requests: &[u8], first: &[u8], table: &CommandTable) -> Option<Content> {
    let starts = std::iter::successors(Some(0), |at| resp::find_request(requests, at + 1, table));
    let mut commands = starts.filter_map(|at| resp::starts_request(&requests[at..], table));
    match commands.find(|command| !matches!(&*command.name, "PING" | "AUTH")) {
        Some(next) if next.role == Role::Replication => Some(Content::Replication),
        None if first == b"PING" && requests.len() < 256 => None,
        _ => Some(Content::Client(0)),
    }
}

fn signature(bytes: &[u8]) -> Option<Content> {
    match *bytes {
        _ if tls::starts_record(bytes) => Some(Content::Tls),
        [b'R', b'C', b'm', b'b', 0, ..] => Some(Content::Gossip),
        _ if is_http(bytes) => Some(Content::Other),
        _ => None,
    }
}

fn is_http(bytes: &[u8]) -> bool {
    let line = bytes.split(|&byte| byte == b'\r').next().unwrap_or_default();
    let methods = ["GET /", "POST /", "PUT /", "HEAD /", "DELETE /", "PATCH /", "PRI *"];
    let is_request = methods.iter().any(|method| line.starts_with(method.as_bytes()));
    line.starts_with(b"HTTP/1.")
        || is_request && line.rsplit(|&byte| byte == b' ').next().is_some_and(|last| last.starts_with(b"HTTP/"))
}

/// Pub/sub deliveries and the `MONITOR` feed, which flow without any request.
fn is_feed(bytes: &[u8]) -> bool {
    let messages: [&[u8]; 3] = [b"3\r\n$7\r\nmessage\r\n", b"4\r\n$8\r\npmessage\r\n", b"3\r\n$8\r\nsmessage\r\n"];
    match bytes {
        [b'*' | b'>', rest @ ..] => messages.iter().any(|message| rest.starts_with(message)),
        [b'+', b'0'..=b'9', ..] => resp::may_start_reply(bytes),
        _ => false,
    }
}
