//! The tables that most commands pass by: scripts, channels, errors, the slowest requests, and sizes.

use super::tally::{Mark, Tally};
use crate::analysis::pattern::{OTHER, Rules};
use crate::analysis::summary::{Channel, Errors, SLOWEST, Sizes, Slow, Summary, Top};
use crate::decode::command::Role;
use crate::decode::resp::ErrorCode;
use crate::decode::session::{Exchange, Label};
use crate::memory::Budget;
use crate::printable;
use hashbrown::HashMap;

const MOST_SCRIPTS: usize = 1024;
const MOST_CHANNELS: usize = 2048;
const MOST_ERROR_CODES: usize = 256;

pub struct Rarities {
    scripts: Top<Vec<u8>, Tally<1>>,
    channels: Top<Vec<u8>, Channel>,
    channel_shapes: HashMap<String, Channel>,
    rules: Rules,
    errors: Top<ErrorCode, Errors>,
    slowest: Vec<Slow>,
    /// A request must be at least this slow to be among the slowest.
    slow_us: u64,
    sizes: Option<Sizes>,
}

impl Rarities {
    pub fn new(rules: Rules, budget: Budget, with_sizes: bool) -> Self {
        Rarities {
            scripts: Top::new(budget.capacity(MOST_SCRIPTS)),
            channels: Top::new(budget.capacity(MOST_CHANNELS)),
            channel_shapes: HashMap::new(),
            rules,
            errors: Top::new(MOST_ERROR_CODES),
            slowest: Vec::new(),
            slow_us: 0,
            sizes: with_sizes.then(Sizes::default),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, exchange: &Exchange, mark: &Mark) {
        let role = exchange.request.command.role;
        let has_label =
            matches!(role, Role::Eval | Role::EvalSha | Role::Function | Role::Publish | Role::Subscribe(_));
        if has_label || mark.class.is_error() || mark.time_us >= self.slow_us || self.sizes.is_some() {
            self.add_rare(exchange, *mark);
        }
    }

    #[inline(never)]
    fn add_rare(&mut self, exchange: &Exchange, mark: Mark) {
        let request = &exchange.request;
        if let Some(script) = request.script() {
            self.scripts.row(script).add(&mark);
        }
        if matches!(request.command.role, Role::Publish | Role::Subscribe(_)) {
            let publishes = u64::from(request.command.role == Role::Publish);
            for name in request.names.labels(Label::Channel) {
                let bytes = publishes * request.bytes;
                self.add_channel(
                    name,
                    Channel { publishes, subscribes: 1 - publishes, bytes, followed: 1, ..Channel::default() },
                );
            }
        }
        if let Some(code) = exchange.error() {
            *self.errors.row(&code).0.entry(request.command.name.clone()).or_default() += 1;
        }
        if let Some(latency_us) = mark.latency.micros().filter(|&latency| latency >= self.slow_us) {
            self.add_slow(exchange, latency_us);
        }
        if let Some(sizes) = &mut self.sizes {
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

    pub fn add_delivery(&mut self, channel: &[u8], bytes: u64) {
        self.add_channel(channel, Channel { deliveries: 1, delivered_bytes: bytes, ..Channel::default() });
    }

    fn add_channel(&mut self, name: &[u8], more: Channel) {
        *self.channels.row(name) += more;
        let shape = self.rules.pattern(name);
        let has_room = self.channel_shapes.len() < self.channels.capacity() || self.channel_shapes.contains_key(&shape);
        *self.channel_shapes.entry(if has_room { shape } else { OTHER.into() }).or_default() += more;
    }

    fn add_slow(&mut self, exchange: &Exchange, latency_us: u64) {
        let slowest = &mut self.slowest;
        let request = &exchange.request;
        let ties_later = |last: &Slow| latency_us == last.latency_us && request.time > last.time;
        if slowest.get(SLOWEST - 1).is_some_and(|last| latency_us == self.slow_us && ties_later(last)) {
            return;
        }
        slowest.push(Slow {
            latency_us,
            time: request.time,
            client: exchange.link.client.to_string(),
            server: exchange.link.server.with_site(),
            command: request.command.name.clone(),
            key: exchange.keys().next().map(|key| printable::text(key.name).into_owned()),
            key_count: request.names.key_count(),
            request_bytes: request.bytes,
            reply_bytes: exchange.answer.map_or(0, |answer| answer.bytes),
        });
        if slowest.len() == 2 * SLOWEST {
            Slow::keep_slowest(slowest);
            self.slow_us = slowest[SLOWEST - 1].latency_us;
        }
    }

    pub fn fill_in(&self, summary: &mut Summary) {
        summary.scripts = self.scripts.map(|name, tally| (printable::text(name).into_owned(), tally.usage()));
        summary.channels = self.channels.renamed(|name| printable::text(name).into_owned());
        summary.channel_shapes = self.channel_shapes.clone().into_iter().collect();
        summary.errors = self.errors.renamed(ErrorCode::to_string);
        summary.sizes = self.sizes.clone();
        summary.slowest = self.slowest.clone();
        Slow::keep_slowest(&mut summary.slowest);
    }
}
