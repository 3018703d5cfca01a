//! Each connection's session: first a probe, and then what that has found.

use super::conversation::{Conversation, Tools};
use super::event::{Event, Link, Output};
use super::probe::{Content, Probe};
use super::servers::Servers;
use crate::capture::{Circumstance, Limit, Ports, Quality, Tls};
use crate::decode::command::CommandTable;
use crate::decode::endpoint::Endpoint;
use crate::decode::resp::{ErrorCode, ReplyDecoder, Scratch};
use crate::decode::stream::{Deliver, Opening, Path, Piece, Protocol, Side};
use crate::decode::tls::{Keyring, Tunnel};
use crate::time::Nanos;

const MOST_OTHER_PORTS: usize = 16;

#[allow(
    clippy::large_enum_variant,
    reason = "nearly all sessions are conversations, and a box costs each packet a cache miss"
)]
pub enum Session {
    Unsure(Box<Probe>),
    Client(Conversation),
    Encrypted(Box<Encrypted>),
    Replication,
    Ignored,
}

pub struct Encrypted {
    tunnel: Tunnel,
    inner: Session,
}

pub struct Redis {
    pub output: Output,
    tools: Tools,
    pub servers: Servers,
    pub keyring: Keyring,
    next_link: u32,
    capture_start: Option<Nanos>,
}

impl Redis {
    pub fn new(table: CommandTable, ports: Ports) -> Self {
        let tools = Tools {
            table,
            request_scratch: Scratch::default(),
            spare_reply: ReplyDecoder::default(),
            scripts: Default::default(),
        };
        Redis {
            output: Output::default(),
            tools,
            servers: Servers::new(ports),
            keyring: Keyring::default(),
            next_link: 0,
            capture_start: None,
        }
    }

    #[cold]
    fn probe(&mut self, session: &mut Session, side: Side, piece: Piece<&[u8]>) {
        if let Session::Unsure(probe) = session
            && let Some(content) = probe.piece(side, piece, &self.tools.table, &self.servers)
        {
            self.settle(session, content);
        }
    }

    /// Takes a step of the tunnel, whose plaintext goes to the session inside it.
    #[inline(never)]
    fn decrypt(&mut self, session: &mut Session, step: impl FnOnce(&mut Tunnel, &mut Keyring, &mut dyn Deliver)) {
        let Session::Encrypted(encrypted) = session else { return };
        let Encrypted { tunnel, inner } = &mut **encrypted;
        let mut keyring = std::mem::take(&mut self.keyring);
        step(tunnel, &mut keyring, &mut |side, piece: Piece<&[u8]>| self.piece(inner, side, piece));
        self.keyring = keyring;
        if let Some(verdict) = tunnel.take_verdict() {
            self.output.quality.note_tls(verdict);
            if verdict == Tls::NoKey && self.keyring.has_forgotten {
                self.output.quality.pass(Limit::TlsKeys);
            }
            if verdict == Tls::NoKey && self.keyring.has_lost_a_log() {
                self.output.quality.circumstances.insert(Circumstance::KeyLogLost);
            }
        }
        if tunnel.is_unreadable() || matches!(inner, Session::Ignored) {
            *session = Session::Ignored;
        }
    }

    #[cold]
    fn replicate(&mut self, session: &mut Session, bytes: u64) {
        self.output.quality.counters.replication_connections += 1;
        self.output.quality.counters.replication_bytes += bytes;
        *session = Session::Replication;
    }

    /// Acts on what a probe has found, and replays the pieces that it held.
    #[cold]
    fn settle(&mut self, session: &mut Session, content: Content) {
        let Session::Unsure(probe) = std::mem::replace(session, Session::Ignored) else { return };
        let quality = &mut self.output.quality;
        match content {
            Content::Client(side) => {
                let client = probe.proxied_client.unwrap_or(probe.opening.ends[side]);
                let server = probe.opening.ends[1 - side];
                self.servers.remember(server);
                self.next_link = self.next_link.wrapping_add(1);
                let opened = probe.opening.saw_handshake.then_some(probe.opening.time);
                let link = Link::new(self.next_link, client.at_site(0), server);
                let link = Link { is_redirected: probe.is_redirected, is_tls: probe.opening.is_tls, ..link };
                *session = Session::Client(Conversation::new(link, side, opened, probe.quiet_since, &mut self.output));
                probe.replay(|side, piece| self.piece(session, side, piece));
            }
            Content::Replication => self.replicate(session, probe.bytes),
            Content::Tls => {
                let inner = Session::Unsure(Box::new(probe.for_plaintext()));
                *session = Session::Encrypted(Box::new(Encrypted { tunnel: Tunnel::new(probe.opening.time), inner }));
                probe.replay(|side, piece| self.piece(session, side, piece));
            }
            Content::Gossip => quality.counters.gossip_connections += 1,
            Content::Other => {
                quality.counters.other_connections += 1;
                if quality.other_ports.len() < MOST_OTHER_PORTS {
                    quality.other_ports.insert(probe.opening.ends[probe.likely_server()].port);
                }
            }
            Content::Refused => {
                let Opening { ends: [client, server], time, .. } = probe.opening;
                let link = Link::new(0, client, server);
                self.output.events.push(Event::Refused { link, time, code: ErrorCode::CLOSED });
            }
            Content::Silent => {}
        }
    }
}

impl Protocol for Redis {
    type Session = Session;

    fn open(&mut self, opening: Opening) -> Session {
        Session::Unsure(Box::new(Probe::new(opening, *self.capture_start.get_or_insert(opening.time))))
    }

    #[inline(always)]
    fn piece(&mut self, session: &mut Session, side: Side, piece: Piece<&[u8]>) {
        match session {
            Session::Client(conversation) => {
                conversation.piece(side, piece, &mut self.tools, &mut self.output);
                if let Some(bytes) = conversation.replicated_bytes() {
                    self.replicate(session, bytes);
                }
            }
            Session::Unsure(_) => self.probe(session, side, piece),
            Session::Encrypted(_) => self.decrypt(session, |tunnel, keys, out| tunnel.piece(side, piece, keys, out)),
            Session::Replication => self.output.quality.counters.replication_bytes += piece.length(),
            Session::Ignored => {}
        }
    }

    fn redirected(&mut self, session: &mut Session, side: Side, meant: Endpoint) {
        match session {
            Session::Unsure(probe) => {
                probe.opening.ends[side] = meant;
                probe.is_redirected = true;
            }
            Session::Client(conversation) => conversation.redirected(meant),
            Session::Encrypted(encrypted) => self.redirected(&mut encrypted.inner, side, meant),
            _ => {}
        }
    }

    fn tick(&mut self, session: &mut Session, now: Nanos, path: Path) {
        if let Session::Unsure(probe) = session
            && let Some(content) = probe.tick(now, path, &self.servers)
        {
            self.settle(session, content);
        }
        self.decrypt(session, |tunnel, keys, out| tunnel.tick(now, keys, out));
        match session {
            Session::Client(conversation) => conversation.tick(now, path, &mut self.output),
            Session::Encrypted(encrypted) => self.tick(&mut encrypted.inner, now, path),
            _ => {}
        }
    }

    fn trim(session: &mut Session) {
        match session {
            Session::Client(conversation) => conversation.trim(),
            Session::Encrypted(encrypted) => Self::trim(&mut encrypted.inner),
            _ => {}
        }
    }

    fn shed(&mut self, session: &mut Session) {
        match session {
            Session::Client(conversation) => conversation.shed(&mut self.tools, &mut self.output),
            Session::Unsure(probe) => match probe.guess(&self.servers) {
                Some(content) => self.settle(session, content),
                None => probe.forget(),
            },
            Session::Encrypted(encrypted) if encrypted.tunnel.is_waiting() => {
                self.decrypt(session, |tunnel, keys, out| tunnel.release(true, keys, out))
            }
            // A tunnel alone is large enough to be asked.
            Session::Encrypted(encrypted) if Self::footprint(&encrypted.inner) > encrypted.tunnel.footprint() => {
                self.shed(&mut encrypted.inner)
            }
            _ => {}
        }
    }

    fn close(&mut self, mut session: Session, now: Nanos, path: Path) {
        if let Session::Unsure(probe) = &session {
            let content = probe.last_guess(path, &self.servers);
            self.settle(&mut session, content);
        }
        self.decrypt(&mut session, Tunnel::close);
        match session {
            Session::Client(conversation) => conversation.close(now, path, &mut self.tools, &mut self.output),
            Session::Encrypted(encrypted) if encrypted.tunnel.has_opened() => self.close(encrypted.inner, now, path),
            _ => {}
        }
    }

    #[inline]
    fn is_waiting(session: &Session) -> bool {
        match session {
            Session::Client(conversation) => conversation.is_waiting(),
            Session::Unsure(probe) => probe.is_waiting(),
            Session::Encrypted(it) => it.tunnel.is_waiting() || Self::is_waiting(&it.inner),
            _ => false,
        }
    }

    #[inline]
    fn footprint(session: &Session) -> usize {
        match session {
            Session::Client(conversation) => conversation.footprint(),
            Session::Unsure(probe) => probe.footprint(),
            Session::Encrypted(it) => size_of::<Encrypted>() + it.tunnel.footprint() + Self::footprint(&it.inner),
            _ => 0,
        }
    }

    fn quality(&mut self) -> &mut Quality {
        &mut self.output.quality
    }
}
