//! One second of the capture, and what each server did in it.

use crate::analysis::stats::{Chunk, ServerId};
use crate::analysis::summary::Top;
use crate::decode::Host;
use crate::decode::session::Event;
use crate::time::{Nanos, SECOND, seconds};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub commands: u64,
    pub bytes: u64,
    pub key_uses: u64,
}

impl Traffic {
    /// What a key's share is taken of: a command counts once for each key that it names.
    pub fn operations(&self) -> u64 {
        self.commands.max(self.key_uses)
    }
}

#[derive(Default)]
pub struct Window {
    pub start: Nanos,
    pub end: Nanos,
    pub latest: Nanos,
    pub is_last: bool,
    /// By [`ServerId`].
    pub servers: Vec<Traffic>,
}

impl Window {
    /// Windows lie between whole seconds, so those of different hosts line up. The first starts with the capture.
    pub fn open(&mut self, now: Nanos) {
        let second = now - now.rem_euclid(SECOND);
        (self.start, self.end) = (if self.end == 0 { now } else { second }, second + SECOND);
        self.servers.fill(Traffic::default());
    }

    pub fn count(&mut self, counted: &Chunk) {
        let servers = usize::from(counted.servers.iter().copied().max().unwrap_or(0)) + 1;
        self.servers.resize(self.servers.len().max(servers), Traffic::default());
        for (event, &server) in counted.events.iter().zip(counted.servers) {
            if let Event::Exchange(exchange) = event {
                let traffic = &mut self.servers[usize::from(server)];
                traffic.commands += 1;
                traffic.bytes += exchange.request.bytes + exchange.answer.map_or(0, |answer| answer.bytes);
                traffic.key_uses += u64::from(exchange.request.names.key_count());
            }
        }
        self.latest = counted.events.last().map_or(self.latest, |event| settled(event).max(self.latest));
    }

    #[inline]
    pub fn of(&self, server: ServerId) -> Traffic {
        self.servers.get(usize::from(server)).copied().unwrap_or_default()
    }

    pub fn seconds(&self) -> f64 {
        seconds(self.end - self.start).max(0.001)
    }
}

/// The hosts behind something, in bounded memory.
pub struct Senders {
    hosts: Top<Host, u64>,
    place: usize,
}

impl Default for Senders {
    fn default() -> Self {
        Senders { hosts: Top::new(256), place: 0 }
    }
}

impl Senders {
    #[inline]
    pub fn add(&mut self, host: Host) {
        *self.hosts.row_near(&mut self.place, &host) += 1;
    }

    pub fn includes(&self, host: Host) -> bool {
        self.hosts.get(&host).is_some()
    }

    pub fn counts(&self) -> BTreeMap<String, u64> {
        self.hosts.ranked().into_iter().map(|(host, &count, _)| (host.to_string(), count)).collect()
    }
}

/// The first and the last time that something happened.
#[derive(Clone, Copy)]
pub struct Span(pub Nanos, pub Nanos);

impl Default for Span {
    fn default() -> Self {
        Span(Nanos::MAX, Nanos::MIN)
    }
}

impl Span {
    #[inline]
    pub fn add(&mut self, time: Nanos) {
        *self = Span(self.0.min(time), self.1.max(time));
    }
}

/// When an event became known. An exchange that waited long belongs to the window of its reply.
#[inline]
pub fn settled(event: &Event) -> Nanos {
    match event {
        Event::Exchange(exchange) => exchange.answer.map_or(exchange.request.time, |answer| answer.time),
        _ => event.time(),
    }
}
