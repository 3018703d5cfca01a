//! Counts events in bounded memory, and gives a [`Summary`] of them at any time.

mod index;
mod keys;
mod patterns;
mod peers;
mod slots;

pub use patterns::{PatternId, Patterns};
pub use peers::ServerId;

use crate::command::{Command, Role};
use crate::decoder::Batch;
use crate::key;
use crate::memory::Budget;
use crate::pattern::Rules;
use crate::resp::ErrorCode;
use crate::session::{Event, Exchange, Grade, KeyUse, Label, Outcome};
use crate::summary::{Channel, Coarse, Counts, Errors, Fine, SLOWEST, Series, Sizes, Slow, Summary, Top, Usage};
use crate::time::{MILLISECOND, SECOND};
use keys::KeyTable;
use peers::{Peers, RouteId};
use slots::Slots;

const MOST_SCRIPTS: usize = 1024;
const MOST_CHANNELS: usize = 2048;
const MOST_ERROR_CODES: usize = 256;
const TIMELINE_BUCKETS: i64 = 1000;
/// A day of single seconds.
const SECOND_BUCKETS: i64 = 86_400;
/// Keys are looked up this many at a time, so that their cache misses overlap.
const LOOK_UPS: usize = 128;

/// One use of a key, with what the tables know about that key.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub exchange: &'a Exchange,
    pub key: KeyUse<'a>,
    pub server: ServerId,
    pub facts: KeyFacts,
    route: RouteId,
}

/// Worked out once for each distinct key.
#[derive(Clone, Copy, Default)]
pub struct KeyFacts {
    pub slot: u16,
    pub pattern: PatternId,
    /// A hash that is the same in every run.
    pub fingerprint: u16,
    pub has_tag: bool,
}

/// Sees each event after it is counted, with the keys that it used.
pub trait Observer {
    fn observe(&mut self, event: &Event, server: ServerId, accesses: &[Access], patterns: &Patterns);
}

impl Observer for () {
    fn observe(&mut self, _: &Event, _: ServerId, _: &[Access], _: &Patterns) {}
}

pub struct Stats {
    budget: Budget,
    /// The tables that are kept in their final form.
    summary: Summary,
    /// By [`Command::id`].
    commands: Vec<Option<(&'static Command, Usage<Fine>)>>,
    peers: Peers,
    keys: KeyTable,
    patterns: Patterns,
    slots: Slots,
    scripts: Top<Vec<u8>, Usage<Coarse>>,
    channels: Top<Vec<u8>, Channel>,
    errors: Top<ErrorCode, Errors>,
    /// A request must be at least this slow to be among the slowest.
    slow_us: u64,
}

impl Stats {
    /// With a `selection`, which describes the filters before it, sizes and times to live are kept too.
    pub fn new(rules: Rules, budget: Budget, selection: Option<String>) -> Self {
        Stats {
            budget,
            summary: Summary {
                sizes: selection.as_ref().map(|_| Sizes::default()),
                selection,
                timeline: Series::new(MILLISECOND, TIMELINE_BUCKETS),
                seconds: Series::new(SECOND, SECOND_BUCKETS),
                ..Summary::default()
            },
            commands: Vec::new(),
            peers: Peers::default(),
            keys: KeyTable::default(),
            patterns: Patterns::new(rules),
            slots: Slots::default(),
            scripts: Top::new(MOST_SCRIPTS),
            channels: Top::new(MOST_CHANNELS),
            errors: Top::new(MOST_ERROR_CODES),
            slow_us: 0,
        }
    }

    pub fn add(&mut self, batch: &Batch, observer: &mut impl Observer) {
        self.summary.quality.absorb(&batch.quality);
        if let Some((start, end)) = batch.span {
            let (first, last) = self.summary.span().unwrap_or((start, end));
            self.summary.spans = vec![(first.min(start), last.max(end))];
        }
        let (mut accesses, mut ends) = (Vec::with_capacity(2 * LOOK_UPS), Vec::with_capacity(LOOK_UPS));
        for events in batch.events.chunks(LOOK_UPS) {
            accesses.clear();
            ends.clear();
            if let Some(renumbering) = self.patterns.learn_if_due() {
                self.keys.renumber_patterns(&renumbering);
            }
            for event in events {
                let server = self.add_event(event, &mut accesses);
                ends.push((server, accesses.len()));
            }
            for accesses in accesses.chunks_mut(2 * LOOK_UPS) {
                self.keys.keep_within(self.budget.keys(batch.footprint));
                self.keys.add(accesses, &mut self.patterns);
                for access in &*accesses {
                    self.patterns.add(access);
                    self.slots.add(access);
                }
            }
            let mut start = 0;
            for (event, &(server, end)) in events.iter().zip(&ends) {
                observer.observe(event, server, &accesses[start..end], &self.patterns);
                start = end;
            }
        }
    }

    /// The tables so far, with the top `keys` of each ranking.
    pub fn summary(&self, keys: usize) -> Summary {
        let text = |name: &Vec<u8>| key::text(name).into_owned();
        let mut summary = Summary {
            commands: self
                .commands
                .iter()
                .flatten()
                .map(|(command, usage)| (command.name.clone(), usage.clone()))
                .collect(),
            servers: self.peers.servers(|id| self.commands[id].as_ref().map_or("", |(command, _)| &command.name)),
            clients: self.peers.clients(),
            keys: self.keys.rows(keys, &self.peers, &self.patterns),
            patterns: self.patterns.rows(&self.keys.top_by_pattern(), self.keys.has_evicted()),
            rules: self.patterns.rules().clone(),
            slots: self.slots.by_server(&self.peers),
            tags: self.slots.tags.renamed(text),
            scripts: self.scripts.renamed(text),
            channels: self.channels.renamed(text),
            errors: self.errors.renamed(ErrorCode::to_string),
            ..self.summary.clone()
        };
        Slow::keep_slowest(&mut summary.slowest);
        summary
    }

    #[inline]
    fn add_event<'a>(&mut self, event: &'a Event, accesses: &mut Vec<Access<'a>>) -> ServerId {
        match *event {
            Event::Exchange(ref exchange) => self.add_exchange(exchange, accesses),
            Event::Opened { ref link, .. } => self.peers.open(link),
            Event::Refused { ref link, .. } => self.peers.refuse(link),
            Event::Closed { ref link, .. } | Event::GaveUp { ref link, .. } => self.peers.server(link.server),
            Event::SlotOwner { slot, owner, time } => {
                self.summary.owners.insert(slot, (time, owner.to_string()));
                0
            }
        }
    }

    #[inline]
    fn add_exchange<'a>(&mut self, exchange: &'a Exchange, accesses: &mut Vec<Access<'a>>) -> ServerId {
        let (request, latency) = (&exchange.request, exchange.prompt_latency_us());
        let (route, server) = self.peers.route(exchange);
        let mut one = Counts {
            request_bytes: request.bytes,
            reply_bytes: exchange.answer.map_or(0, |answer| answer.bytes),
            time_us: latency.unwrap_or(0),
            hits: 0,
            misses: 0,
            ..Counts::one(exchange.answer.map(|answer| answer.outcome), exchange.grade == Grade::Unpaired)
        };
        let mut writes = request.command.writes;
        for key in exchange.keys() {
            writes |= key.writes;
            one.hits += u64::from(key.outcome == Some(Outcome::Hit));
            one.misses += u64::from(key.outcome == Some(Outcome::Miss));
            accesses.push(Access { exchange, key, server, route, facts: KeyFacts::default() });
        }
        (one.writes, one.reads) = (writes.into(), (!writes && request.names.key_count() > 0).into());

        if self.commands.len() <= request.command.id {
            self.commands.resize(request.command.id + 1, None);
        }
        let (_, usage) = self.commands[request.command.id].get_or_insert_with(|| (request.command, Usage::default()));
        usage.add(&one, exchange.latency_us());
        self.peers.add(exchange, server, &one, latency);

        let summary = &mut self.summary;
        *match exchange.grade {
            Grade::Exact => &mut summary.grades.exact,
            Grade::Inferred => &mut summary.grades.inferred,
            Grade::Unpaired => &mut summary.grades.unpaired,
        } += 1;
        *summary.seconds.at(request.time) += 1;
        let moment = summary.timeline.at(request.time);
        moment.commands += 1;
        moment.bytes += one.bytes();
        moment.errors += one.errors;
        if let Some(latency) = latency {
            moment.latency.record(latency);
        }
        let has_label = !matches!(request.command.role, Role::Plain | Role::TtlOptions(_));
        if has_label || one.errors > 0 || latency >= Some(self.slow_us) || summary.sizes.is_some() {
            self.add_rarities(exchange, &one);
        }
        server
    }

    fn add_rarities(&mut self, exchange: &Exchange, one: &Counts) {
        let (request, latency) = (&exchange.request, exchange.prompt_latency_us());
        if let Some(script) = request.script() {
            self.scripts.row(script).add(one, latency);
        }
        if matches!(request.command.role, Role::Publish | Role::Subscribe(_)) {
            let publishes = u64::from(request.command.role == Role::Publish);
            for name in request.names.labels(Label::Channel) {
                *self.channels.row(name) +=
                    Channel { publishes, subscribes: 1 - publishes, bytes: publishes * request.bytes };
            }
        }
        if let Some(code) = exchange.error() {
            *self.errors.row(&code).0.entry(request.command.name.clone()).or_default() += 1;
        }
        if let Some(latency_us) = latency.filter(|&latency| latency >= self.slow_us) {
            self.add_slow(exchange, latency_us, one);
        }
        if let Some(sizes) = &mut self.summary.sizes {
            sizes.request_bytes.record(request.bytes);
            exchange.answer.iter().for_each(|answer| sizes.reply_bytes.record(answer.bytes));
            exchange
                .answer
                .and_then(|answer| answer.elements)
                .into_iter()
                .for_each(|count| sizes.elements.record(count.into()));
            request.ttl_ms().into_iter().for_each(|ttl| sizes.ttl_ms.record(ttl));
        }
    }

    fn add_slow(&mut self, exchange: &Exchange, latency_us: u64, one: &Counts) {
        let (slowest, request) = (&mut self.summary.slowest, &exchange.request);
        let ties_later = |last: &Slow| latency_us == last.latency_us && request.time > last.time;
        if self.slow_us > 0 && ties_later(&slowest[SLOWEST - 1]) {
            return;
        }
        slowest.push(Slow {
            latency_us,
            time: request.time,
            client: exchange.link.client.to_string(),
            server: exchange.link.server.to_string(),
            command: request.command.name.clone(),
            key: exchange.keys().next().map(|key| key::text(key.name).into_owned()),
            key_count: request.names.key_count(),
            request_bytes: one.request_bytes,
            reply_bytes: one.reply_bytes,
        });
        if slowest.len() == 2 * SLOWEST {
            Slow::keep_slowest(slowest);
            self.slow_us = slowest[SLOWEST - 1].latency_us.max(1);
        }
    }
}

impl Access<'_> {
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.key.request_bytes + self.key.reply_bytes.unwrap_or(0)
    }

    #[inline]
    pub fn is_redirect(&self) -> bool {
        self.key.outcome.is_some_and(Outcome::is_redirect)
    }

    #[inline]
    fn counts(&self) -> Counts {
        Counts {
            reads: (!self.key.writes).into(),
            writes: self.key.writes.into(),
            request_bytes: self.key.request_bytes,
            reply_bytes: self.key.reply_bytes.unwrap_or(0),
            time_us: self.key.time_us,
            ..Counts::one(self.key.outcome, self.exchange.grade == Grade::Unpaired)
        }
    }
}
