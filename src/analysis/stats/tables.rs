//! All tables, fed batch by batch.

use super::access::{Access, Place};
use super::chunk::{Chunk, Item, MOST_ACCESSES, Names, Observer};
use super::flows::FlowTable;
use super::keys::KeyTable;
use super::patterns::Patterns;
use super::peers::{Peers, ServerId};
use super::rarities::Rarities;
use super::slots::Slots;
use super::tally::{Class, Latency, Mark, Tally};
use super::timeline::Timeline;
use crate::analysis::pattern::Rules;
use crate::analysis::summary::{LEAST_KEYS, Proxy, Summary};
use crate::decode::command::{Command, Role};
use crate::decode::session::{Event, Exchange};
use crate::decode::{Batch, fast_paths, push_with};
use crate::memory::Budget;
use crate::pool::side_by_side;
use crate::printable;
use crate::time::{Nanos, Span};
use std::collections::BTreeMap;

/// The events of a chunk, and those between two steps of loading their keys into the cache.
const CHUNK: usize = 128;
const LOOK_AHEAD: usize = 8;

pub struct Stats {
    budget: Budget,
    /// The parts that are kept in their final form.
    summary: Summary,
    /// By [`Grade`](crate::decode::session::Grade).
    grades: [u64; 3],
    /// By [`Command::id`].
    commands: Vec<Option<Box<(&'static Command, Tally<2>)>>>,
    peers: Peers,
    proxies: BTreeMap<ServerId, Proxy>,
    timeline: Timeline,
    keys: KeyTable,
    patterns: Patterns,
    flows: FlowTable,
    slots: Slots,
    rarities: Rarities,
}

impl Stats {
    /// With a `selection`, which describes the filters before it, sizes and times to live are kept too.
    pub fn new(rules: Rules, budget: Budget, selection: Option<String>) -> Self {
        Stats {
            budget,
            rarities: Rarities::new(Rules::new(rules.given.clone()), budget, selection.is_some()),
            summary: Summary { selection, ..Summary::default() },
            grades: [0; 3],
            commands: Vec::new(),
            peers: Peers::new(budget),
            proxies: BTreeMap::new(),
            timeline: Timeline::default(),
            keys: KeyTable::default(),
            patterns: Patterns::new(rules, budget),
            flows: FlowTable::new(budget),
            slots: Slots::new(budget),
        }
    }

    /// Of all but the key table.
    pub fn footprint(&self) -> usize {
        self.peers.footprint() + self.patterns.footprint() + self.flows.footprint() + self.slots.footprint()
    }

    /// The key table makes way for `fixed_bytes`: the footprint of these tables, and of any that grow beside them.
    pub fn add(&mut self, batch: &Batch, fixed_bytes: usize, observe: Observer) {
        self.summary.quality.absorb(&batch.quality);
        batch.span.into_iter().for_each(|(start, end)| self.summary.spans.add(Span { start, end }));
        let key_budget = self.budget.keys(batch.footprint, fixed_bytes);
        self.keys.keep_within(key_budget);
        let mut accesses = Vec::with_capacity(2 * CHUNK);
        let mut items = Vec::with_capacity(CHUNK);
        let mut rest = &batch.events[..];
        while !rest.is_empty() {
            accesses.clear();
            items.clear();
            let (latest, is_usual) = self.add_events(&rest[..rest.len().min(CHUNK)], &mut items, &mut accesses);
            rest = &rest[items.len()..];
            self.add_accesses(&mut accesses, key_budget);
            observe(&Chunk { items: &items, latest, is_usual, ..self.chunk(&accesses) });
            if accesses.len() == MOST_ACCESSES {
                self.add_remaining_keys(&mut accesses, key_budget, observe);
            }
        }
    }

    /// Stops early if their keys are too many. Returns the latest time that one became known, and whether all are usual.
    #[inline(never)]
    fn add_events<'a>(
        &mut self,
        events: &'a [Event],
        items: &mut Vec<Item<'a>>,
        accesses: &mut Vec<Access<'a>>,
    ) -> (Nanos, bool) {
        let (mut latest, mut are_usual) = (Nanos::MIN, true);
        for events in events.chunks(LOOK_AHEAD) {
            for event in events {
                // Another core may have written it.
                crate::decode::prefetch_all(std::ptr::from_ref(event).wrapping_add(8));
                if let Event::Exchange(exchange) = event {
                    push_with(
                        items,
                        #[inline(always)]
                        || self.add_exchange(event, exchange, accesses),
                    );
                } else {
                    items.push(self.add_other(event, accesses.len() as u16));
                }
                latest = latest.max(event.known_at());
                are_usual &= items.last().is_some_and(|item| item.is_usual);
                if accesses.len() == MOST_ACCESSES {
                    return (latest, are_usual);
                }
            }
            self.keys.look_ahead(accesses);
        }
        (latest, are_usual)
    }

    fn add_accesses(&mut self, accesses: &mut [Access], key_budget: usize) {
        if let Some(renumbering) = self.patterns.learn_if_due() {
            self.keys.renumber_patterns(&renumbering);
            self.flows.renumber_patterns(&renumbering);
        }
        for accesses in accesses.chunks_mut(4 * CHUNK) {
            self.keys.keep_within(key_budget);
            self.keys.add(accesses, &mut self.patterns);
            accesses.iter().for_each(|access| self.slots.prefetch(access));
            for access in accesses {
                self.patterns.add(access);
                self.flows.add(access);
                self.slots.add(access);
            }
        }
    }

    /// Goes on with the command that the last of `accesses` belongs to.
    #[cold]
    fn add_remaining_keys(&mut self, accesses: &mut Vec<Access>, key_budget: usize, observe: Observer) {
        let last = accesses[accesses.len() - 1];
        let done = accesses.iter().rev().take_while(|access| !access.is_first).count() + 1;
        let mut keys = Access::all(last.exchange, last.mark.latency, (last.route, last.server)).skip(done).peekable();
        while keys.peek().is_some() {
            accesses.clear();
            accesses.extend(keys.by_ref().take(MOST_ACCESSES));
            self.add_accesses(accesses, key_budget);
            observe(&self.chunk(accesses));
        }
    }

    fn chunk<'a>(&'a self, accesses: &'a [Access<'a>]) -> Chunk<'a> {
        let names = Names {
            servers: self.peers.server_names(),
            patterns: self.patterns.names(),
            lessons: self.patterns.lessons,
        };
        Chunk { items: &[], accesses, latest: Nanos::MIN, is_usual: true, first_key: 0, names }
    }

    pub fn rules(&self) -> &Rules {
        self.patterns.rules()
    }

    /// The tables so far, with the top `keys` of each ranking.
    pub fn summary(&self, keys: usize) -> Summary {
        let names: Vec<_> = self.commands.iter().map(|row| row.as_ref().map_or("", |row| &row.0.name)).collect();
        let (keys, summary) = side_by_side(
            || self.keys.rows(keys.max(LEAST_KEYS), self.budget.rows(keys), &self.peers, &self.patterns, &names),
            || self.summary_without_keys(&names),
        );
        Summary { keys, ..summary }
    }

    /// `names` holds that of each command id.
    fn summary_without_keys(&self, names: &[&str]) -> Summary {
        let [exact, inferred, unpaired] = self.grades;
        let top_keys = self.keys.top_by_pattern(self.patterns.len());
        let mut summary = Summary {
            grades: crate::analysis::summary::Grades { exact, inferred, unpaired },
            commands: self.commands.iter().flatten().map(|row| (row.0.name.clone(), row.1.usage())).collect(),
            servers: self.peers.servers(&self.summary.spans, |id| names[id]),
            proxies: self.proxies.iter().map(|(&id, row)| (self.peers.server_name(id).into(), row.clone())).collect(),
            clients: self.peers.clients(),
            patterns: self.patterns.rows(&top_keys, self.keys.has_evicted()),
            rules: self.patterns.rules().clone(),
            flows: self.flows.by_name(&self.peers, &self.patterns, names),
            slots: self.slots.by_server(self.keys.by_slot(), &self.peers),
            tags: self.slots.tags.renamed(|name| printable::text(name).into_owned()),
            ..self.summary.clone()
        };
        self.timeline.fill_in(&mut summary);
        self.rarities.fill_in(&mut summary);
        self.slots.refusals.fill_in(&mut summary);
        summary
    }

    /// For any event but an exchange, after so many `keys`.
    #[inline(never)]
    fn add_other<'a>(&mut self, event: &'a Event, keys: u16) -> Item<'a> {
        let server = match *event {
            Event::Relayed { ref outer, added } => {
                let id = self.peers.server(outer.link.server);
                self.proxies.entry(id).or_default().add(added);
                id
            }
            Event::UnpairedReplies { ref link, time, bytes, command, ref keys } => {
                if let Some(command) = command {
                    tally_of(&mut self.commands, command).add_unpaired_replies(bytes);
                }
                self.patterns.add_unpaired_replies(keys, bytes);
                self.timeline.add_bytes(time, bytes);
                self.peers.add_unpaired_replies(link, bytes)
            }
            Event::Opened { ref link, .. } => self.peers.open(link),
            Event::Refused { ref link, .. } => self.peers.refuse(link),
            Event::Delivered { ref link, ref channel, bytes, .. } => {
                self.rarities.add_delivery(channel, bytes);
                self.peers.server(link.server)
            }
            Event::Exchange(Exchange { ref link, .. })
            | Event::Closed { ref link, .. }
            | Event::GaveUp { ref link, .. }
            | Event::Stuck { ref link, .. }
            | Event::CutOff { ref link, .. } => self.peers.server(link.server),
            Event::Overdue { ref oldest, .. } => self.peers.server(oldest.link.server),
            Event::Doubted { server, .. } => self.peers.server(server),
            Event::SlotOwner { slot, owner, time } => {
                self.summary.owners.insert(slot, (time, owner.to_string()));
                0
            }
        };
        Item { event, server, is_usual: false, route: 0, bytes: 0, server_ns: 0, keys: [keys; 2] }
    }

    #[inline(always)]
    fn add_exchange<'a>(
        &mut self,
        event: &'a Event,
        exchange: &'a Exchange,
        accesses: &mut Vec<Access<'a>>,
    ) -> Item<'a> {
        let first_key = accesses.len() as u16;
        let request = &exchange.request;
        let command = exchange.request.command;
        let (route, server) = self.peers.route(exchange);
        let (mark, lookups) = match request.names.only_key() {
            // The command's mark is its key's.
            Some((name, writes)) if fast_paths::are_on() => {
                let mark = Mark::of(exchange, Some(writes));
                push_with(accesses, || Access::new(exchange, name, mark, (route, server)));
                (mark, None)
            }
            _ => {
                let (mark, lookups) = add_keys(exchange, (route, server), accesses);
                if request.names.key_count() == 0 {
                    self.flows.add_keyless(exchange, route, &mark);
                }
                exchange.channel_slot().into_iter().for_each(|slot| self.slots.add_channel(server, slot, &mark));
                (mark, lookups)
            }
        };
        let tally = tally_of(&mut self.commands, command);
        match request.blocking {
            true => tally.add(&Mark { latency: Latency::new(exchange.latency_us()), ..mark }),
            false => tally.add(&mark),
        }
        lookups.into_iter().for_each(|lookups| tally.add_lookups(lookups));
        self.peers.add(exchange, &mark, lookups);
        self.grades[exchange.grade as usize] += 1;
        self.summary.keys_lost += u64::from(request.keys_lost);
        self.timeline.add(request.time, &mark);
        self.rarities.add(exchange, &mark);
        if request.fails_in_cluster {
            self.slots.refusals.add_unsupported(&command.name, exchange.link.client.host);
        }
        let is_usual = command.is_usual && !request.is_claim() && !mark.class.is_error();
        let keys = [first_key, accesses.len() as u16];
        Item { event, server, is_usual, route, bytes: mark.bytes(), server_ns: mark.server_ns, keys }
    }
}

#[inline(always)]
fn tally_of<'a>(
    commands: &'a mut Vec<Option<Box<(&'static Command, Tally<2>)>>>,
    command: &'static Command,
) -> &'a mut Tally<2> {
    if commands.len() <= command.id {
        commands.resize(command.id + 1, None);
    }
    &mut commands[command.id].get_or_insert_with(|| Box::new((command, Tally::default()))).1
}

/// A command is what it does to its keys. Without any, it is a write if the server calls it one.
#[inline(always)]
fn command_writes(command: &Command, keys_written: Option<bool>) -> Option<bool> {
    keys_written.or(command.writes.then_some(true))
}

/// For a command with no key or several. Returns its own mark, and the hits and misses of an `MGET`.
fn add_keys<'a>(exchange: &'a Exchange, place: Place, accesses: &mut Vec<Access<'a>>) -> (Mark, Option<[u64; 2]>) {
    let whole = Mark::of(exchange, None);
    let command = exchange.request.command;
    let mut writes = None;
    let mut lookups = [0; 2];
    Access::all(exchange, whole.latency, place).for_each(|access| {
        writes = writes.max(Some(access.writes()));
        lookups = [lookups[0] + u64::from(access.is_hit()), lookups[1] + u64::from(access.is_miss())];
        if accesses.len() < MOST_ACCESSES {
            accesses.push(access);
        }
    });
    let class =
        Class::new(exchange.answer.map(|answer| answer.outcome), exchange.grade, command_writes(command, writes));
    (Mark { class, ..whole }, (command.role == Role::MultiGet).then_some(lookups))
}
