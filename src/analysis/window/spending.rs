//! What each server's time went into.

use crate::analysis::stats::{Access, Chunk, Item, ServerId};
use crate::analysis::summary::{Counted, RowsByName, Top};
use crate::decode::Host;
use crate::decode::command::Command;
use crate::decode::session::{Event, Exchange, Work};
use crate::time::{Nanos, Span};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// A call is costly from this running time on: that of forty small commands.
const COSTLY_NS: u64 = 15_000;
const MOST_SPENDERS: usize = 256;
const MOST_NAMES: usize = 64;
/// Between two calls whose keys are looked at, about this fraction of their spender's time may pass.
const KEY_SAMPLES: u64 = 128;
/// The first so many requests of a second are kept for a replay.
const MOST_REQUESTS: usize = 1 << 15;

#[derive(Default)]
pub struct Spending {
    /// By [`ServerId`].
    pub servers: Vec<ServerSpending>,
    /// By server, command id and a hash of the script.
    pub spenders: RowsByName<(ServerId, usize, u64), Spender>,
    pub requests: Vec<Request>,
    /// The spender of the latest exchange, whose keys may go on in the next chunk.
    unfinished: Option<usize>,
}

pub struct ServerSpending {
    pub span: Span,
    pub commands: Top<usize, Named>,
    pub hosts: Top<Host, HostSpending>,
    /// Round trips, and the time that went into their reads and writes.
    pub trips: u64,
    pub overhead_ns: u64,
    /// The round trips if each host sent all that waits in one.
    pub shared_trips: u64,
    /// Where the rows were last, by command and by route.
    command_places: [usize; MOST_NAMES],
    host_places: [usize; MOST_NAMES],
}

#[derive(Default)]
pub struct Named {
    pub name: &'static str,
    pub nanos: u64,
}

#[derive(Default)]
pub struct HostSpending {
    pub nanos: u64,
    waits_until: Nanos,
}

/// The costly calls of one command or script. Its tables count nanoseconds.
pub struct Spender {
    pub server: ServerId,
    pub command: &'static Command,
    pub script: Option<Vec<u8>>,
    pub span: Span,
    /// By the power of two of their time.
    calls: [u32; 48],
    pub nanos: u64,
    pub unsure_ns: u64,
    pub hosts: Top<Host, u64>,
    pub keys: Top<Vec<u8>, u64>,
    pub patterns: Top<Arc<str>, u64>,
    /// The time of the calls whose keys were passed over, and what the keys of the latest call are multiplied by.
    passed_ns: u64,
    weight: f64,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub server: ServerId,
    /// Its place in [`Spending::spenders`], if it was costly.
    pub spender: Option<u16>,
    pub sent: Nanos,
    pub latency: f32,
    pub work: Work,
}

impl Counted for Named {
    fn count(&self) -> u64 {
        self.nanos
    }
}

impl Counted for HostSpending {
    fn count(&self) -> u64 {
        self.nanos
    }
}

impl Default for ServerSpending {
    fn default() -> Self {
        ServerSpending {
            span: Span::default(),
            commands: Top::new(MOST_NAMES),
            hosts: Top::new(MOST_NAMES),
            trips: 0,
            overhead_ns: 0,
            shared_trips: 0,
            command_places: [0; MOST_NAMES],
            host_places: [0; MOST_NAMES],
        }
    }
}

impl Spending {
    pub fn add(&mut self, chunk: &Chunk) {
        if chunk.items.is_empty() {
            self.unfinished.into_iter().for_each(|spender| self.spenders[spender].add_keys(chunk.accesses, chunk));
        }
        for item @ &Item { event, server, .. } in chunk.items {
            let Event::Exchange(exchange @ Exchange { work: Ok(work), answer: Some(answer), .. }) = event else {
                continue;
            };
            if self.servers.len() <= server.into() {
                self.servers.resize_with(usize::from(server) + 1, ServerSpending::default);
            }
            let sent = exchange.request.sent.unwrap_or(answer.time);
            self.servers[usize::from(server)].add(item, exchange, *work, Span { start: sent, end: answer.time });
            let is_costly = item.server_ns >= COSTLY_NS + u64::from(work.overhead);
            self.unfinished = is_costly.then(|| self.add_costly(item, exchange, *work, chunk)).flatten();
            if self.requests.len() < MOST_REQUESTS {
                // What waits on purpose comes to the server when it is served.
                let sent = if exchange.request.blocking { work.start } else { sent };
                let latency = (answer.time - sent) as f32;
                let spender = self.unfinished.map(|place| place as u16);
                self.requests.push(Request { server, spender, sent, latency, work: *work });
            }
        }
    }

    #[inline(never)]
    fn add_costly(&mut self, item: &Item, exchange: &Exchange, work: Work, chunk: &Chunk) -> Option<usize> {
        let server = item.server;
        let command = exchange.request.command;
        let script = exchange.request.script();
        let identity = (server, command.id, script.map_or(0, xxh3_64));
        if self.spenders.len() >= MOST_SPENDERS && !self.spenders.contains_key(&identity) {
            return None;
        }
        let entry = self.spenders.entry(identity);
        let index = entry.index();
        let spender = entry.or_insert_with(|| Spender::new(server, command, script));
        spender.span.join(work.span());
        spender.calls[work.nanos().ilog2().min(47) as usize] += 1;
        spender.nanos += work.nanos();
        spender.unsure_ns += work.unsure_nanos();
        *spender.hosts.row(&exchange.link.client.host) += work.nanos();
        spender.weigh(work.nanos());
        spender.add_keys(chunk.keys(item), chunk);
        Some(index)
    }
}

impl ServerSpending {
    #[inline(always)]
    fn add(&mut self, item: &Item, exchange: &Exchange, work: Work, waiting: Span) {
        let command = exchange.request.command;
        self.span.join(Span { start: work.start, end: work.start + item.server_ns as Nanos });
        let row = self.commands.row_near(&mut self.command_places[command.id % MOST_NAMES], &command.id);
        *row = Named { name: &command.name, nanos: row.nanos + item.server_ns };
        let place = &mut self.host_places[usize::from(item.route) % MOST_NAMES];
        let host = self.hosts.row_near(place, &exchange.link.client.host);
        host.nanos += item.server_ns;
        self.overhead_ns += u64::from(work.overhead);
        self.trips += u64::from(work.opens_trip);
        if work.opens_trip && waiting.start >= host.waits_until {
            host.waits_until = waiting.end;
            self.shared_trips += 1;
        }
    }
}

impl Spender {
    fn new(server: ServerId, command: &'static Command, script: Option<&[u8]>) -> Self {
        Spender {
            server,
            command,
            script: script.map(<[u8]>::to_vec),
            span: Span::default(),
            calls: [0; 48],
            nanos: 0,
            unsure_ns: 0,
            hosts: Top::new(MOST_NAMES),
            keys: Top::new(MOST_NAMES / 4),
            patterns: Top::new(MOST_NAMES / 4),
            passed_ns: 0,
            weight: 0.0,
        }
    }

    /// Those of the size that most of its time went into. Far smaller ones are cheap calls that took a share of noise.
    pub fn calls(&self) -> u64 {
        let times = self.calls.iter().zip(0..).map(|(&calls, power)| f64::from(calls) * 2_f64.powi(power));
        let mut left = times.clone().sum::<f64>() / 2.0;
        let median = times.take_while(|time| {
            left -= time;
            left > 0.0
        });
        self.calls[median.count().saturating_sub(3)..].iter().map(|&calls| u64::from(calls)).sum()
    }

    /// Once it has more keys than are kept, those of some calls stand for those of the calls before them.
    fn weigh(&mut self, nanos: u64) {
        self.passed_ns += nanos;
        // A fixed stride would fall into step with a client that takes its keys in turn.
        let stride = xxh3_64(&(self.nanos - self.passed_ns).to_le_bytes())
            % (1 + 2 * (self.nanos - self.passed_ns) / KEY_SAMPLES);
        let is_due = self.keys.floor() == 0 || self.passed_ns >= stride;
        self.weight = if is_due { std::mem::take(&mut self.passed_ns) as f64 / nanos as f64 } else { 0.0 };
    }

    fn add_keys(&mut self, accesses: &[Access], chunk: &Chunk) {
        for access in accesses.iter().take_while(|_| self.weight > 0.0) {
            let nanos = (self.weight * access.server_ns() as f64) as u64;
            *self.keys.row(access.name) += nanos;
            *self.patterns.row(&chunk.pattern(access).text) += nanos;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::command::CommandTable;

    /// The largest error in a key's share if so many are taken in turn, and the number of calls that were looked at.
    fn sampled(keys: usize, is_crowded: bool) -> (f64, usize) {
        let mut spender = Spender::new(0, CommandTable::default().find(b"EVAL"), None);
        (0..100_u8).filter(|_| is_crowded).for_each(|name| *spender.keys.row(&[name][..]) += 1);
        let (mut errors, mut looks) = (vec![0.0; keys], 0);
        for call in 1..=2000 {
            let nanos = if call % 900 == 0 { 20_000_000 } else { 50_000 };
            spender.nanos += nanos;
            spender.weigh(nanos);
            assert!(spender.weight >= 1.0 || nanos == 50_000, "a large call is looked at");
            errors[call % keys] += (spender.weight - 1.0) * nanos as f64;
            looks += usize::from(spender.weight > 0.0);
        }
        (errors.into_iter().map(f64::abs).fold(0.0, f64::max) / spender.nanos as f64, looks)
    }

    #[test]
    fn few_keys_are_exact_and_many_are_sampled_in_step_with_no_rotation() {
        assert_eq!(sampled(6, false), (0.0, 2000));
        for keys in 2..=12 {
            let (error, looks) = sampled(keys, true);
            assert!(error < 0.08 && looks < 600, "{keys}: {error} {looks}");
        }
    }
}
