//! Holds batches back for the few milliseconds in which their rounds end, and fills in each exchange's work and blame.

use super::costs::Costs;
use super::event_loop::EventLoop;
use super::job::Place;
use crate::analysis::summary::MOST_SERVERS;
use crate::decode::session::{Blame, Doubt, Event, Exchange, Work};
use crate::decode::{Batch, Endpoint, prefetch_all};
use crate::memory::Budget;
use crate::time::{MILLISECOND, Nanos, Span};
use hashbrown::HashMap;
use std::collections::VecDeque;

/// Most replies have ended by then, and so are known.
const HORIZON: Nanos = 2 * MILLISECOND;
/// Past this, rounds are settled as they stand.
const MOST_HELD_BYTES: usize = 3 << 20;

#[derive(Default)]
pub struct Meter {
    /// Each with the number of its exchanges that wait for their rounds.
    held: VecDeque<(Batch, usize)>,
    /// The number of the first of them.
    first: u32,
    held_bytes: usize,
    servers: Vec<Server>,
    most_servers: usize,
    ids: HashMap<View, usize>,
    latest_id: usize,
    /// The servers with jobs that wait.
    active: Vec<usize>,
    costs: Costs,
    is_sampled: bool,
    /// By their source, which names a few at most.
    doubted: Vec<(Endpoint, Doubt)>,
}

/// A server as one side sees it. Times from the clients' side must not mix with those from its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct View {
    address: Endpoint,
    is_from_client: bool,
}

struct Server {
    view: View,
    hash: u64,
    event_loop: EventLoop,
}

impl Meter {
    pub fn new(budget: Budget) -> Self {
        Meter { most_servers: budget.servers(MOST_SERVERS), ..Meter::default() }
    }

    pub fn add(&mut self, mut batch: Batch) {
        self.is_sampled |= batch.quality.sample.is_some();
        let number = self.first.wrapping_add(self.held.len() as u32);
        let mut waiting = 0;
        for (event, index) in batch.events.iter_mut().zip(0..) {
            // Another core may have written it.
            prefetch_all(std::ptr::from_ref(event).wrapping_add(8));
            waiting += usize::from(self.admit(event, (number, index)));
        }
        self.held_bytes += batch.bytes();
        let follows_on = |earlier: &Batch| earlier.span.zip(batch.span).is_none_or(|(it, next)| it.1 == next.0);
        let has_jumped = !self.held.back().is_none_or(|(earlier, _)| follows_on(earlier));
        let now = batch.span.map(|(_, end)| end);
        let is_too_much = batch.is_oversized || self.held_bytes > MOST_HELD_BYTES;
        self.held.push_back((batch, waiting));
        match now {
            Some(now) if !is_too_much && !has_jumped => self.settle(now - HORIZON),
            _ => self.finish(),
        }
    }

    /// Settles all that is held.
    pub fn finish(&mut self) {
        self.settle(Nanos::MAX);
    }

    /// The batches come back in their order, each with the meter in its footprint.
    pub fn next_settled(&mut self) -> Option<Batch> {
        self.held.front().filter(|(_, waiting)| *waiting == 0)?;
        let (mut batch, _) = self.held.pop_front()?;
        batch.footprint += self.footprint();
        self.first = self.first.wrapping_add(1);
        self.held_bytes -= batch.bytes();
        Some(batch)
    }

    pub fn footprint(&self) -> usize {
        self.servers.len() * (12 << 10)
    }

    /// Says whether the event now waits for its round.
    #[inline(always)]
    fn admit(&mut self, event: &mut Event, place: Place) -> bool {
        let exchange = match event {
            Event::Exchange(exchange) => exchange,
            &mut Event::Doubted { server, doubt, .. } => {
                self.doubted.push((server, doubt));
                return false;
            }
            Event::Overdue { oldest, .. } => oldest,
            _ => return false,
        };
        let Some(id) = self.server_of(exchange) else {
            exchange.work = Err(Doubt::TooManyServers);
            return false;
        };
        // Where the time is in doubt, the order of the replies still tells who is to blame for a stall.
        if let Some(doubt) = self.doubt(exchange) {
            exchange.work = Err(doubt);
        }
        let Some((answer, latency)) = exchange.answer.zip(exchange.latency()) else {
            exchange.blame = self.servers[id].event_loop.blame_unanswered(exchange);
            return false;
        };
        let sent = answer.time - latency;
        let Server { hash, event_loop, .. } = &mut self.servers[id];
        if let Some(work) = event_loop.overlong_script(exchange, Span { start: sent, end: answer.time }) {
            fill_in(exchange, Ok(work), Blame::Sure);
            return false;
        }
        if event_loop.is_idle() {
            self.active.push(id);
        }
        event_loop.push(exchange, answer, sent, *hash, place);
        true
    }

    #[inline(always)]
    fn doubt(&self, exchange: &Exchange) -> Option<Doubt> {
        if self.is_sampled {
            return Some(Doubt::Sampled);
        }
        if let Some(&(_, doubt)) = self.doubted.iter().find(|(server, _)| *server == exchange.link.server) {
            return Some(doubt);
        }
        let is_proxy = matches!(exchange.work, Err(Doubt::Proxy));
        (!is_proxy && exchange.link.is_near_server == Some(false)).then_some(Doubt::ClientSide)
    }

    #[inline(always)]
    fn server_of(&mut self, exchange: &Exchange) -> Option<usize> {
        let view = View { address: exchange.link.server, is_from_client: exchange.link.is_near_server == Some(false) };
        if self.servers.get(self.latest_id).is_none_or(|server| server.view != view) {
            self.latest_id = self.ids.get(&view).copied().or_else(|| self.add_server(view))?;
        }
        Some(self.latest_id)
    }

    #[cold]
    fn add_server(&mut self, view: View) -> Option<usize> {
        if self.servers.len() == self.most_servers {
            return None;
        }
        let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&view.address.host.octets(), view.address.port.into());
        self.ids.insert(view, self.servers.len());
        self.servers.push(Server { view, hash, event_loop: EventLoop::default() });
        Some(self.servers.len() - 1)
    }

    fn settle(&mut self, until: Nanos) {
        let (held, first) = (self.held.make_contiguous(), self.first);
        self.active.retain(|&id| {
            let event_loop = &mut self.servers[id].event_loop;
            event_loop.settle(
                until,
                &mut self.costs,
                #[inline(always)]
                |(number, index), work, blame| {
                    let (batch, waiting) = &mut held[number.wrapping_sub(first) as usize];
                    *waiting -= 1;
                    if let Event::Exchange(exchange) = &mut batch.events[index as usize] {
                        fill_in(exchange, work, blame);
                    }
                },
            );
            !event_loop.is_idle()
        });
    }
}

/// A doubt that was known beforehand stays.
#[inline]
fn fill_in(exchange: &mut Exchange, work: Result<Work, Doubt>, blame: Blame) {
    if matches!(exchange.work, Err(Doubt::Unpaired)) {
        exchange.work = work;
    }
    exchange.blame = blame;
}
