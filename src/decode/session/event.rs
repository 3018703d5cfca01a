//! What the decoder hands on. Nothing here can hold a value, a password or an error's text.

use super::application::Application;
use super::names::Label;
use super::outcome::Outcome;
use super::request::Request;
use super::work::{Blame, Doubt, Work};
use crate::capture::Quality;
use crate::decode::command::{Command, Role, Topic, Vain};
use crate::decode::endpoint::Endpoint;
use crate::decode::resp::{ErrorCode, Owner};
use crate::time::Nanos;

/// A client connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// Tells connections apart that reuse their ports.
    pub id: u32,
    /// The id of the connection that reached the server. Behind a proxy it is another.
    pub last_hop: u32,
    pub client: Endpoint,
    pub server: Endpoint,
    /// Whether it was captured on the server's host or on the client's, if the packets show that.
    pub is_near_server: Option<bool>,
    /// The client's host turned its packets to another address than `server`.
    pub is_redirected: bool,
    pub is_tls: bool,
    pub application: Application,
}

impl Link {
    pub fn new(id: u32, client: Endpoint, server: Endpoint) -> Self {
        Link {
            id,
            last_hop: id,
            client,
            server,
            is_near_server: None,
            is_redirected: false,
            is_tls: false,
            application: Application::default(),
        }
    }
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all events are exchanges")]
pub enum Event {
    Exchange(Exchange),
    /// A proxy passed this on, and the server's exchange counts in its place. The proxy added so much time.
    Relayed {
        outer: Box<Exchange>,
        added: Option<Nanos>,
    },
    /// The server sent so many bytes of replies whose requests are unknown.
    UnpairedReplies {
        link: Link,
        time: Nanos,
        bytes: u64,
        /// That of all the requests that waited, if they had one; and then their keys, if each had some.
        command: Option<&'static Command>,
        keys: Vec<Box<[u8]>>,
    },
    /// A connection that began in the capture.
    Opened {
        link: Link,
        time: Nanos,
    },
    /// A connection that began and ended in the capture.
    Closed {
        link: Link,
        time: Nanos,
        lifetime: Nanos,
        commands: u64,
    },
    /// The client hung up while it waited for the reply to a request with this `Request::identity`.
    GaveUp {
        link: Link,
        time: Nanos,
        waited: Nanos,
        request: u64,
    },
    /// The oldest of so many separate sends still waits for its reply, although it does not block.
    Overdue {
        oldest: Box<Exchange>,
        sends: u32,
        time: Nanos,
    },
    /// The server turned a connection away, or its port is closed.
    Refused {
        link: Link,
        time: Nanos,
        code: ErrorCode,
    },
    /// A subscriber was sent a message.
    Delivered {
        link: Link,
        time: Nanos,
        channel: Box<[u8]>,
        bytes: u64,
    },
    /// The client has had no room for more bytes since `since`. What lies before `told` was in an earlier event.
    Stuck {
        link: Link,
        since: Nanos,
        told: Nanos,
        time: Nanos,
    },
    /// The server closed the connection of a client that had been stuck.
    CutOff {
        link: Link,
        time: Nanos,
    },
    /// From here on, the source knows that it cannot tell this server's time.
    Doubted {
        server: Endpoint,
        doubt: Doubt,
        time: Nanos,
    },
    /// `MOVED` named a slot's owner.
    SlotOwner {
        slot: u16,
        owner: Owner,
        time: Nanos,
    },
}

/// A request, and its reply if that is known.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub link: Link,
    /// Tells the commands of a connection apart, but is the same for all that one `EXEC` ran.
    pub unit: u32,
    pub request: Request,
    pub answer: Option<Answer>,
    pub grade: Grade,
    /// Unknown after a late start or lost requests.
    pub db: Option<u32>,
    /// These three are left for the analysis to fill in.
    pub work: Result<Work, Doubt>,
    pub blame: Blame,
    pub ran_on_module_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grade {
    /// Framing is unbroken since the connection began. Without an answer, the server sent none.
    Exact,
    /// Framing or pairing had to be found again.
    Inferred,
    Unpaired,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer {
    /// When its first byte passed.
    pub time: Nanos,
    pub bytes: u64,
    pub elements: Option<u32>,
    pub outcome: Outcome,
}

/// One key's part in an exchange.
#[derive(Clone, Copy, Debug)]
pub struct KeyUse<'a> {
    pub name: &'a [u8],
    pub writes: bool,
    pub request_bytes: u64,
    pub reply_bytes: Option<u64>,
    pub outcome: Option<Outcome>,
    /// Its share of the latency in microseconds, so that rankings by time add up.
    pub time_us: u64,
    /// Its share of the server's time, or zero if that is unknown.
    pub server_ns: u64,
}

impl Event {
    pub fn time(&self) -> Nanos {
        match *self {
            Event::Exchange(ref exchange) => exchange.request.time,
            Event::Relayed { ref outer, .. } => outer.request.time,
            Event::Opened { time, .. }
            | Event::UnpairedReplies { time, .. }
            | Event::Closed { time, .. }
            | Event::GaveUp { time, .. }
            | Event::Overdue { time, .. }
            | Event::Refused { time, .. }
            | Event::Delivered { time, .. }
            | Event::Stuck { time, .. }
            | Event::CutOff { time, .. }
            | Event::Doubted { time, .. }
            | Event::SlotOwner { time, .. } => time,
        }
    }

    /// An exchange that waited long is known only with its reply.
    #[inline]
    pub fn known_at(&self) -> Nanos {
        match self {
            Event::Exchange(Exchange { answer: Some(answer), .. }) => answer.time,
            Event::Relayed { outer, .. } => outer.answer.map_or(outer.request.time, |answer| answer.time),
            _ => self.time(),
        }
    }

    pub fn link(&self) -> Option<&Link> {
        match self {
            Event::Exchange(Exchange { link, .. })
            | Event::Opened { link, .. }
            | Event::UnpairedReplies { link, .. }
            | Event::Closed { link, .. }
            | Event::GaveUp { link, .. }
            | Event::Delivered { link, .. }
            | Event::Stuck { link, .. }
            | Event::CutOff { link, .. }
            | Event::Refused { link, .. } => Some(link),
            Event::Overdue { oldest: exchange, .. } | Event::Relayed { outer: exchange, .. } => Some(&exchange.link),
            Event::Doubted { .. } | Event::SlotOwner { .. } => None,
        }
    }
}

impl Grade {
    pub fn name(self) -> &'static str {
        match self {
            Grade::Exact => "exact",
            Grade::Inferred => "inferred",
            Grade::Unpaired => "unpaired",
        }
    }
}

impl Exchange {
    /// From the request's last byte to the reply's first.
    #[inline]
    pub fn latency(&self) -> Option<Nanos> {
        Some(self.answer?.time - self.request.sent?).filter(|&latency| latency >= 0)
    }

    #[inline]
    pub fn latency_us(&self) -> Option<u64> {
        self.latency().map(|latency| (latency as u64 + 500) / 1000)
    }

    /// The latency, unless the command waits on purpose.
    #[inline]
    pub fn prompt_latency_us(&self) -> Option<u64> {
        self.latency_us().filter(|_| !self.request.blocking)
    }

    /// At least one if it is known, and otherwise zero.
    #[inline]
    pub fn server_ns(&self) -> u64 {
        self.work.map_or(0, Work::nanos)
    }

    #[inline]
    pub fn error(&self) -> Option<ErrorCode> {
        self.answer?.outcome.error()
    }

    #[inline]
    pub fn vain(&self) -> Option<Vain> {
        if let Outcome::Vain(vain) = self.answer?.outcome { Some(vain) } else { None }
    }

    /// The slot of a sharded channel, which is no key and yet lives on one node.
    #[inline]
    pub fn channel_slot(&self) -> Option<u16> {
        let command = self.request.command;
        let is_sharded = match command.role {
            Role::Publish => command.name == "SPUBLISH",
            role => role == Role::Subscribe(Topic::Shard),
        };
        is_sharded.then(|| self.request.names.labels(Label::Channel).next().map(crate::decode::key::slot))?
    }

    pub fn forget_answer(&mut self) {
        self.answer = None;
        self.grade = Grade::Unpaired;
        self.work = Err(Doubt::Unpaired);
        self.request.names.forget_replies();
    }

    /// The keys, each with its own bytes and an even share of the rest.
    #[inline(always)]
    pub fn keys(&self) -> impl Iterator<Item = KeyUse<'_>> {
        let names = &self.request.names;
        let count = u64::from(names.key_count());
        let mut own_request = 0;
        let mut own_reply = 0;
        if matches!(self.request.command.role, Role::MultiGet | Role::MultiSet) {
            names.keys().for_each(|key| {
                own_request += key.request_bytes;
                own_reply += key.reply_bytes;
            });
        }
        let reply_rest = self.answer.map_or(0, |answer| answer.bytes.saturating_sub(own_reply));
        let server_ns = self.server_ns();
        let totals = [
            self.request.bytes.saturating_sub(own_request),
            reply_rest,
            self.prompt_latency_us().unwrap_or(0),
            server_ns,
        ];
        let parts = totals.map(|total| if count <= 1 { (total, 0) } else { (total / count, total % count) });
        names.keys().zip(0..).filter(|(key, _)| !key.hidden).map(
            #[inline(always)]
            move |(key, index)| {
                let share = |figure: usize| parts[figure].0 + u64::from(index < parts[figure].1);
                let [request_share, reply_share, time_us, server_share] = [share(0), share(1), share(2), share(3)];
                KeyUse {
                    name: key.name,
                    writes: key.writes,
                    request_bytes: key.request_bytes + request_share,
                    reply_bytes: self.answer.map(|_| key.reply_bytes + reply_share),
                    outcome: self.answer.map(|answer| key.outcome.unwrap_or(answer.outcome)),
                    time_us,
                    server_ns: server_share.max(server_ns.min(1)),
                }
            },
        )
    }
}

/// Where events and counts go.
#[derive(Default)]
pub struct Output {
    pub events: Vec<Event>,
    /// What the names of those events take beyond the events themselves.
    pub heap_bytes: usize,
    pub quality: Quality,
}
