//! All tables, fed batch by batch.

use super::access::{Access, KeyFacts};
use super::chunk::Chunk;
use super::keys::KeyTable;
use super::patterns::Patterns;
use super::peers::{Peers, RouteId, ServerId};
use super::rarities::Rarities;
use super::slots::Slots;
use super::tally::{Class, Latency, Mark, Tally};
use super::timeline::Timeline;
use crate::analysis::pattern::Rules;
use crate::analysis::summary::Summary;
use crate::decode::command::{Command, Role};
use crate::decode::session::{Event, Exchange};
use crate::decode::{Batch, fast_paths};
use crate::memory::Budget;
use crate::printable;

/// Keys are looked up this many at a time, so that their cache misses overlap.
const LOOK_UPS: usize = 64;

pub struct Stats {
    budget: Budget,
    /// The parts that are kept in their final form.
    summary: Summary,
    /// By [`Grade`](crate::decode::session::Grade).
    grades: [u64; 3],
    /// By [`Command::id`].
    commands: Vec<Option<Box<(&'static Command, Tally<2>)>>>,
    peers: Peers,
    timeline: Timeline,
    keys: KeyTable,
    patterns: Patterns,
    slots: Slots,
    rarities: Rarities,
}

impl Stats {
    /// With a `selection`, which describes the filters before it, sizes and times to live are kept too.
    pub fn new(rules: Rules, budget: Budget, selection: Option<String>) -> Self {
        Stats {
            budget,
            rarities: Rarities::new(selection.is_some()),
            summary: Summary { selection, ..Summary::default() },
            grades: [0; 3],
            commands: Vec::new(),
            peers: Peers::default(),
            timeline: Timeline::default(),
            keys: KeyTable::default(),
            patterns: Patterns::new(rules),
            slots: Slots::default(),
        }
    }

    pub fn add(&mut self, batch: &Batch, mut observe: impl FnMut(&Chunk)) {
        self.summary.quality.absorb(&batch.quality);
        if let Some((start, end)) = batch.span {
            let (first, last) = self.summary.span().unwrap_or((start, end));
            self.summary.spans = vec![(first.min(start), last.max(end))];
        }
        let key_budget = self.budget.keys(batch.footprint, self.peers.footprint() + self.patterns.footprint());
        let mut accesses = Vec::with_capacity(4 * LOOK_UPS);
        let mut servers = [0; LOOK_UPS];
        for events in batch.events.chunks(LOOK_UPS) {
            accesses.clear();
            if let Some(renumbering) = self.patterns.learn_if_due() {
                self.keys.renumber_patterns(&renumbering);
            }
            for ((event, server), place) in events.iter().zip(&mut servers).zip(0..) {
                // The decoder's core wrote it.
                crate::decode::prefetch_all(std::ptr::from_ref(event).wrapping_add(8));
                *server = self.add_event(event, place, &mut accesses);
            }
            for accesses in accesses.chunks_mut(4 * LOOK_UPS) {
                self.keys.keep_within(key_budget);
                self.keys.add(accesses, &mut self.patterns);
                for access in &*accesses {
                    self.patterns.add(access.facts.pattern, &access.mark);
                    self.slots.add(access);
                }
            }
            observe(&Chunk {
                events,
                servers: &servers[..events.len()],
                accesses: &accesses,
                first: 0,
                peers: &self.peers,
                patterns: &self.patterns,
            });
        }
    }

    pub fn rules(&self) -> &Rules {
        self.patterns.rules()
    }

    /// The tables so far, with the top `keys` of each ranking.
    pub fn summary(&self, keys: usize) -> Summary {
        let [exact, inferred, unpaired] = self.grades;
        let mut summary = Summary {
            grades: crate::analysis::summary::Grades { exact, inferred, unpaired },
            commands: self.commands.iter().flatten().map(|row| (row.0.name.clone(), row.1.usage())).collect(),
            servers: self.peers.servers(|id| self.commands[id].as_ref().map_or("", |row| &row.0.name)),
            clients: self.peers.clients(),
            keys: self.keys.rows(keys.max(crate::analysis::summary::LEAST_KEYS), &self.peers, &self.patterns),
            patterns: self.patterns.rows(&self.keys.top_by_pattern(self.patterns.len()), self.keys.has_evicted()),
            rules: self.patterns.rules().clone(),
            slots: self.slots.by_server(self.keys.by_slot(), &self.peers),
            cross_slot: self.slots.crossing.iter().map(|(name, &count)| (name.to_string(), count)).collect(),
            tags: self.slots.tags.renamed(|name| printable::text(name).into_owned()),
            ..self.summary.clone()
        };
        self.timeline.fill_in(&mut summary);
        self.rarities.fill_in(&mut summary);
        summary
    }

    #[inline(always)]
    fn add_event<'a>(&mut self, event: &'a Event, place: u16, accesses: &mut Vec<Access<'a>>) -> ServerId {
        match *event {
            Event::Exchange(ref exchange) => self.add_exchange(exchange, place, accesses),
            Event::Opened { ref link, .. } => self.peers.open(link),
            Event::Refused { ref link, .. } => self.peers.refuse(link),
            Event::Closed { ref link, .. } | Event::GaveUp { ref link, .. } => self.peers.server(link.server),
            Event::SlotOwner { slot, owner, time } => {
                self.summary.owners.insert(slot, (time, owner.to_string()));
                0
            }
        }
    }

    #[inline(always)]
    fn add_exchange<'a>(&mut self, exchange: &'a Exchange, event: u16, accesses: &mut Vec<Access<'a>>) -> ServerId {
        let request = &exchange.request;
        let command = exchange.request.command;
        let (route, server) = self.peers.route(exchange);
        let (mark, lookups) = match request.names.only_key() {
            // The command's mark is its key's, if both are reads or both writes.
            Some((name, writes))
                if command.role != Role::MultiGet
                    && command_writes(command, Some(writes)) == Some(writes)
                    && fast_paths::are_on() =>
            {
                let mark = Mark::of(exchange, Some(writes));
                accesses.push(Access { exchange, name, mark, server, event, route, facts: KeyFacts::default() });
                (mark, None)
            }
            _ => add_keys(exchange, event, server, route, accesses),
        };
        let tally = match self.commands.get_mut(command.id) {
            Some(Some(row)) => &mut row.1,
            _ => first_tally(&mut self.commands, command),
        };
        match request.blocking {
            true => tally.add(&Mark { latency: Latency::new(exchange.latency_us()), ..mark }),
            false => tally.add(&mark),
        }
        lookups.into_iter().for_each(|lookups| tally.add_lookups(lookups));
        self.peers.add(exchange, &mark, lookups);
        self.grades[exchange.grade as usize] += 1;
        self.timeline.add(request.time, &mark);
        self.rarities.add(exchange, &mark);
        server
    }
}

#[cold]
fn first_tally<'a>(
    commands: &'a mut Vec<Option<Box<(&'static Command, Tally<2>)>>>,
    command: &'static Command,
) -> &'a mut Tally<2> {
    commands.resize(commands.len().max(command.id + 1), None);
    &mut commands[command.id].insert(Box::new((command, Tally::default()))).1
}

/// A command is a write if the server calls it one, or it writes a key. It is a read if it only reads keys.
#[inline(always)]
fn command_writes(command: &Command, keys_written: Option<bool>) -> Option<bool> {
    if command.writes { Some(true) } else { keys_written }
}

/// For a command with no key or several. Returns its own mark, and the hits and misses of an `MGET`.
fn add_keys<'a>(
    exchange: &'a Exchange,
    event: u16,
    server: ServerId,
    route: RouteId,
    accesses: &mut Vec<Access<'a>>,
) -> (Mark, Option<[u64; 2]>) {
    let whole = Mark::of(exchange, None);
    let command = exchange.request.command;
    let mut writes = None;
    let mut lookups = [0; 2];
    for key in exchange.keys() {
        let class = Class::new(key.outcome, exchange.grade, Some(key.writes));
        let mark = Mark {
            request_bytes: key.request_bytes,
            reply_bytes: key.reply_bytes.unwrap_or(0),
            time_us: key.time_us,
            class,
            ..whole
        };
        accesses.push(Access { exchange, name: key.name, mark, server, event, route, facts: KeyFacts::default() });
        writes = writes.max(Some(key.writes));
        lookups = [lookups[0] + u64::from(class.is_hit()), lookups[1] + u64::from(class.is_miss())];
    }
    let class =
        Class::new(exchange.answer.map(|answer| answer.outcome), exchange.grade, command_writes(command, writes));
    (Mark { class, ..whole }, (command.role == Role::MultiGet).then_some(lookups))
}
