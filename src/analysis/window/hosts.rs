//! The client hosts that connect briefly, are refused, are sent elsewhere, or do not read.

use crate::analysis::stats::{Chunk, Item, ServerId};
use crate::analysis::summary::{Counted, Top};
use crate::decode::Host;
use crate::decode::resp::ErrorCode;
use crate::decode::session::{Event, Exchange};
use crate::time::{Nanos, SECOND, Span};
use std::collections::BTreeSet;

/// A client library may spend five commands on greeting, so this leaves a handful for work.
const FEW_COMMANDS: u64 = 10;
const SHORT_LIFE: Nanos = 2 * SECOND;
const MOST_CONNECTING: usize = 4096;
const MOST_TROUBLED: usize = 256;

#[derive(Default)]
pub struct Connects {
    pub span: Span,
    /// The connections that ended soon, after few commands, with their commands and lifetimes in all.
    pub short: u64,
    pub commands: u64,
    pub lifetime_us: u64,
    pub refused: u64,
}

#[derive(Default)]
pub struct Detours {
    pub asked: u64,
    /// The `MOVED` and `REDIRECT` replies, with their time, latency and slots.
    pub moved: u64,
    /// The `REDIRECT`s among them, which a replica outside a cluster gives.
    pub sent_to_primary: u64,
    pub span: Span,
    pub wasted_us: u64,
    pub slots: BTreeSet<u16>,
}

/// The time in which a host's connections had no room, in all and in the longest spell.
#[derive(Default)]
pub struct Backlog {
    pub span: Span,
    pub stuck_us: u64,
    pub longest_us: u64,
    pub cut_off: u64,
    /// Of the connection with the longest spell.
    pub port: u16,
}

impl Counted for Backlog {
    fn count(&self) -> u64 {
        self.stuck_us + self.cut_off
    }
}

impl Counted for Connects {
    fn count(&self) -> u64 {
        self.short + self.refused
    }
}

impl Counted for Detours {
    fn count(&self) -> u64 {
        self.moved
    }
}

pub struct Hosts {
    pub connects: Top<Host, Connects>,
    /// A connection's end is reported a little late. These belong to the window before.
    pub late_connects: Top<Host, Connects>,
    pub detours: Top<Host, Detours>,
    pub backlogs: Top<(Host, ServerId), Backlog>,
    /// The connections that found a server's port closed.
    pub knocks: Top<(Host, ServerId), Connects>,
}

impl Default for Hosts {
    fn default() -> Self {
        Hosts {
            connects: Top::new(MOST_CONNECTING),
            late_connects: Top::new(MOST_CONNECTING),
            detours: Top::new(MOST_TROUBLED),
            backlogs: Top::new(MOST_TROUBLED),
            knocks: Top::new(MOST_TROUBLED),
        }
    }
}

impl Hosts {
    pub fn add(&mut self, chunk: &Chunk, before: Span) {
        for &Item { event, server, .. } in chunk.unusual() {
            match *event {
                Event::Exchange(ref exchange) if exchange.error().is_some_and(ErrorCode::is_redirect) => {
                    self.redirect(exchange)
                }
                Event::Closed {
                    link,
                    time,
                    lifetime: lifetime @ 0..SHORT_LIFE,
                    commands: commands @ ..=FEW_COMMANDS,
                } => {
                    let is_late = (before.start..before.end).contains(&time);
                    let connects =
                        if is_late { &mut self.late_connects } else { &mut self.connects }.row(&link.client.host);
                    connects.span.add(time);
                    connects.short += 1;
                    connects.commands += commands;
                    connects.lifetime_us += lifetime as u64 / 1000;
                }
                Event::Refused { link, time, code: ErrorCode::MAXCLIENTS } => {
                    let connects = self.connects.row(&link.client.host);
                    connects.span.add(time);
                    connects.refused += 1;
                }
                Event::Refused { link, time, code: ErrorCode::CLOSED } => {
                    let knocks = self.knocks.row(&(link.client.host, server));
                    knocks.span.add(time);
                    knocks.refused += 1;
                }
                Event::Stuck { link, since, told, time } => {
                    let backlog = self.backlogs.row(&(link.client.host, server));
                    backlog.span.join(Span { start: told, end: time });
                    backlog.stuck_us += (time - told) as u64 / 1000;
                    (backlog.longest_us, backlog.port) =
                        (backlog.longest_us, backlog.port).max(((time - since) as u64 / 1000, link.client.port));
                }
                Event::CutOff { link, time } => {
                    let backlog = self.backlogs.row(&(link.client.host, server));
                    backlog.span.add(time);
                    backlog.cut_off += 1;
                }
                _ => {}
            }
        }
    }

    #[cold]
    fn redirect(&mut self, exchange: &Exchange) {
        let detours = self.detours.row(&exchange.link.client.host);
        if exchange.error() == Some(ErrorCode::ASK) {
            detours.asked += 1;
            return;
        }
        detours.moved += 1;
        detours.span.add(exchange.request.time);
        detours.wasted_us += exchange.prompt_latency_us().unwrap_or(0);
        if exchange.error() == Some(ErrorCode::REDIRECT) {
            detours.sent_to_primary += 1;
        } else if let Some(key) = exchange.keys().next() {
            detours.slots.insert(crate::decode::key::slot(key.name));
        }
    }
}
