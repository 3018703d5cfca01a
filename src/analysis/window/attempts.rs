//! The keys that clients try for: locks, watched keys, and queues that they pop without blocking.

use super::senders::Senders;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::summary::{Counted, Top};
use crate::decode::command::{Purpose, Role};
use crate::decode::session::{Event, Exchange};
use crate::time::Span;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_KEYS: usize = 512;
const MOST_WATCHERS: usize = 4096;
const MOST_WATCHED: usize = 4;
const LINKS: usize = 256;

#[derive(Default)]
pub struct Tried {
    pub key: Named,
    /// The attempts that came to nothing, with their time, senders and commands.
    pub failed: u64,
    pub span: Span,
    pub senders: Senders,
    pub commands: BTreeMap<&'static str, u64>,
    pub won: u64,
    pub server_ns: u64,
    /// The attempts that were their connection's next use of a key after a failed one.
    pub repeated: u64,
    /// The attempts inside a transaction, where nothing can wait.
    pub in_transactions: u64,
    /// Other writes: those that may release a lock, and those that count.
    pub releases: u64,
    pub counts: u64,
}

#[derive(Clone, Default)]
pub struct Named {
    pub name: Vec<u8>,
    pub pattern: Arc<str>,
    pub server: ServerId,
}

impl Counted for Tried {
    fn count(&self) -> u64 {
        self.failed
    }
}

pub struct Attempts {
    /// By the key's identity.
    keys: Top<u32, Tried>,
    /// By connection, the keys that it watches.
    watchers: HashMap<u32, Vec<(u32, Named)>>,
    /// By connection, the key that it has just failed to get.
    last_failed: [u32; LINKS],
    /// None of those holds anything, so a usual command changes nothing.
    is_idle: bool,
}

impl Default for Attempts {
    fn default() -> Self {
        Attempts { keys: Top::new(MOST_KEYS), watchers: HashMap::new(), last_failed: [0; LINKS], is_idle: true }
    }
}

impl Attempts {
    pub fn add(&mut self, chunk: &Chunk) {
        if chunk.is_usual && self.is_idle {
            return;
        }
        for item in chunk.items {
            let (event, accesses) = (item.event, chunk.keys(item));
            let Event::Exchange(exchange @ Exchange { answer: Some(_), link, request, .. }) = event else { continue };
            let Some(first) = accesses.first() else {
                self.check_for_end_of_watch(exchange);
                continue;
            };
            // A look at the key between two attempts is a part of trying.
            let place = &mut self.last_failed[link.id as usize % LINKS];
            *place = if *place == first.identity() { *place } else { 0 };
            let last_failed = *place;
            match request.purpose() {
                Purpose::Claim | Purpose::Pop if !request.blocking && !first.is_error() => {
                    self.attempt(first, last_failed, chunk)
                }
                Purpose::Watch => self.watch(accesses, chunk),
                _ if self.keys.is_empty() || !first.writes() => {}
                purpose => {
                    let Some(tried) = self.keys.get_mut(&first.identity()) else { continue };
                    let releases =
                        matches!(purpose, Purpose::Delete | Purpose::Script) || request.command.name == "HDEL";
                    tried.releases += u64::from(releases);
                    tried.counts += u64::from(purpose == Purpose::Count);
                }
            }
        }
    }

    pub fn take(&mut self) -> Top<u32, Tried> {
        self.is_idle = self.watchers.is_empty() && self.last_failed == [0; LINKS];
        std::mem::replace(&mut self.keys, Top::new(MOST_KEYS))
    }

    fn attempt(&mut self, access: &Access, last_failed: u32, chunk: &Chunk) {
        self.is_idle = false;
        let exchange = access.exchange;
        let tried = self.keys.row(&access.identity());
        if tried.key.name != access.name {
            tried.key = Named::of(access, chunk);
        }
        tried.add(exchange);
        tried.repeated += u64::from(last_failed == access.identity());
        tried.in_transactions += u64::from(exchange.request.ran_in_exec);
        self.last_failed[exchange.link.id as usize % LINKS] = if access.is_vain() { access.identity() } else { 0 };
    }

    fn watch(&mut self, accesses: &[Access], chunk: &Chunk) {
        self.is_idle = false;
        if self.watchers.len() >= MOST_WATCHERS {
            self.watchers.clear();
        }
        let watched = self.watchers.entry(accesses[0].exchange.link.id).or_default();
        watched.retain(|(identity, _)| accesses.iter().all(|access| access.identity() != *identity));
        watched.extend(accesses.iter().take(MOST_WATCHED).map(|access| (access.identity(), Named::of(access, chunk))));
        watched.drain(..watched.len().saturating_sub(MOST_WATCHED));
    }

    #[inline]
    fn check_for_end_of_watch(&mut self, exchange: &Exchange) {
        let command = exchange.request.command;
        if self.watchers.is_empty() || !matches!(command.role, Role::Exec | Role::Discard) && command.name != "UNWATCH"
        {
            return;
        }
        let watched = self.watchers.remove(&exchange.link.id).filter(|_| command.role == Role::Exec);
        for (identity, key) in watched.into_iter().flatten().filter(|_| exchange.error().is_none()) {
            let tried = self.keys.row(&identity);
            tried.key = key;
            tried.add(exchange);
        }
    }
}

impl Named {
    fn of(access: &Access, chunk: &Chunk) -> Named {
        Named { name: access.name.to_vec(), pattern: chunk.pattern(access).text.clone(), server: access.server }
    }
}

impl Tried {
    fn add(&mut self, exchange: &Exchange) {
        self.server_ns += exchange.server_ns();
        if exchange.vain().is_none() {
            self.won += 1;
            return;
        }
        self.failed += 1;
        self.span.add(exchange.request.time);
        self.senders.add(exchange.link.client.host);
        *self.commands.entry(exchange.request.verb()).or_default() += 1;
    }
}
