//! The keys that take a tenth of their server's second.

use super::traffic::ServerTraffic;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::summary::{RowsByName, index_near};
use crate::capture::counters;
use crate::decode::command::Purpose;
use crate::decode::{Host, prefetch};
use crate::time::{MILLISECOND, Nanos, SECOND, Span};
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

const VOTES: usize = 4096;
/// A key is watched once it has this many votes and this fraction of the server's commands. Earlier uses are added then.
const WATCH_USES: u16 = 16;
const WATCH_FRACTION: u64 = 10;
/// The votes of a key go no higher, so a fraction of more than this many uses is out of reach.
const MOST_COMPARED: u64 = 600_000;
const MOST_WATCHED: usize = 512;
const MOST_HOSTS: usize = 4096;
/// Hundreds of keys can each be in every command, if those are long.
const MOST_HOSTS_AMONG_OTHERS: usize = 64;
const MOST_TAKEN: usize = 32;
const BRIEF: Nanos = 100 * MILLISECOND;

pub struct BusyKey {
    pub name: Vec<u8>,
    pub server: ServerId,
    pub pattern: Arc<str>,
    pub span: Span,
    /// With the uses before it was watched, which `uses` and `hosts` lack.
    pub count: u64,
    pub uses: Uses,
    pub hosts: Vec<(Host, u64)>,
    pub commands: BTreeMap<&'static str, u64>,
}

counters! {
    Uses {
        reads,
        writes,
        in_vain,
        server_ns,
        /// By all its commands together.
        keys_named,
        /// The uses by the hosts that were followed.
        followed,
        /// The reads that a cache in each host would have served, and the increments that it could have added up.
        cached_100ms,
        cached_1s,
        batched,
    }
}

pub struct BusyKeys {
    votes: Box<[Vote; VOTES]>,
    watched: Vec<Watched>,
    server_uses: Vec<u64>,
}

/// Counts by majority vote: another key that shares the place wears the count down, and takes the place at zero.
#[derive(Clone, Copy, Default)]
struct Vote {
    identity: u32,
    uses: u16,
    /// The number of its entry in `watched`, plus one.
    watched: u16,
}

struct Watched {
    name: Vec<u8>,
    server: ServerId,
    place: usize,
    pattern: Arc<str>,
    span: Span,
    earlier: u64,
    uses: Uses,
    hosts: RowsByName<Host, Sender>,
    latest_host: usize,
    commands: Vec<(&'static str, u64)>,
}

/// A client host, with a cache of the key for each TTL, and a batch of its writes.
#[derive(Default)]
struct Sender {
    uses: u64,
    cached_until: [Nanos; 2],
    batched_until: Nanos,
}

impl Default for BusyKeys {
    fn default() -> Self {
        BusyKeys { votes: Box::new([Vote::default(); VOTES]), watched: Vec::new(), server_uses: Vec::new() }
    }
}

impl BusyKeys {
    #[inline(always)]
    pub fn prefetch(&self, access: &Access) {
        prefetch(&self.votes[access.identity() as usize % VOTES]);
    }

    pub fn add(&mut self, chunk: &Chunk, servers: &ServerTraffic) {
        servers.fit(&mut self.server_uses);
        for access in chunk.accesses {
            self.server_uses[usize::from(access.server)] += u64::from(access.is_first);
            let identity = access.identity();
            let place = identity as usize % VOTES;
            let vote = &mut self.votes[place];
            let is_same = vote.identity == identity || vote.uses == 0;
            vote.identity = if is_same { identity } else { vote.identity };
            vote.uses = if is_same { vote.uses.saturating_add(1) } else { vote.uses - 1 };
            if vote.watched != 0 || vote.uses >= WATCH_USES {
                self.consider(place, access, chunk);
            }
        }
    }

    /// A key that stays busy stays watched, so that its hosts' caches carry on.
    pub fn take(&mut self, servers: &ServerTraffic) -> Vec<BusyKey> {
        let mut busy = Vec::<BusyKey>::new();
        self.watched.retain_mut(|watched| {
            let key = watched.take();
            let stays = key.count >= WATCH_USES.into() && key.count * WATCH_FRACTION >= servers.of(key.server).commands;
            busy.extend(stays.then_some(key));
            stays
        });
        busy.sort_by(|a, b| (a.server, b.count, &a.name).cmp(&(b.server, a.count, &b.name)));
        let mut ranks = HashMap::<ServerId, usize>::new();
        busy.retain(|key| *ranks.entry(key.server).and_modify(|rank| *rank += 1).or_default() < MOST_TAKEN);
        self.votes.fill(Vote::default());
        self.server_uses.clear();
        self.watched.iter().zip(1..).for_each(|(key, number)| self.votes[key.place].watched = number);
        busy
    }

    #[inline]
    fn consider(&mut self, place: usize, access: &Access, chunk: &Chunk) {
        let vote = self.votes[place];
        match self.watched.get_mut(usize::from(vote.watched).wrapping_sub(1)) {
            Some(key) if key.server == access.server && key.name == access.name => key.add(access),
            _ if vote.identity == access.identity()
                && u64::from(vote.uses) * WATCH_FRACTION
                    >= self.server_uses[usize::from(access.server)].min(MOST_COMPARED) =>
            {
                self.watch(place, access, chunk);
            }
            _ => {}
        }
    }

    #[cold]
    fn watch(&mut self, place: usize, access: &Access, chunk: &Chunk) {
        let vote = &mut self.votes[place];
        if self.watched.len() >= MOST_WATCHED || vote.uses < WATCH_USES {
            return;
        }
        let mut key = Watched {
            name: access.name.to_vec(),
            server: access.server,
            place,
            pattern: chunk.pattern(access).text.clone(),
            span: Span::default(),
            earlier: if access.is_redirect() { 0 } else { u64::from(vote.uses) - 1 },
            uses: Uses::default(),
            hosts: RowsByName::default(),
            latest_host: 0,
            commands: Vec::new(),
        };
        key.add(access);
        self.watched.push(key);
        vote.watched = self.watched.len() as u16;
        vote.uses = 0;
    }
}

impl Watched {
    fn add(&mut self, access: &Access) {
        if access.is_redirect() {
            return;
        }
        let time = access.time();
        self.span.add(time);
        self.uses.writes += u64::from(access.writes());
        self.uses.reads += u64::from(!access.writes());
        let request = &access.exchange.request;
        self.uses.in_vain += u64::from(access.is_vain());
        self.uses.server_ns += access.server_ns();
        self.uses.keys_named += u64::from(request.names.key_count());
        match self.commands.iter_mut().find(|(verb, _)| std::ptr::eq(*verb, request.verb()) || *verb == request.verb())
        {
            Some((_, count)) => *count += 1,
            None => self.commands.push((request.verb(), 1)),
        }
        let most_hosts = if access.is_alone() { MOST_HOSTS } else { MOST_HOSTS_AMONG_OTHERS };
        let sender = match index_near(&self.hosts, &mut self.latest_host, &access.host()) {
            Some(index) => &mut self.hosts[index],
            None if self.hosts.len() < most_hosts => self.hosts.entry(access.host()).or_default(),
            None => return,
        };
        self.uses.followed += 1;
        sender.uses += 1;
        let is_saved = |until: &mut Nanos, ttl: Nanos| {
            let is_fresh = time < *until;
            *until = if is_fresh { *until } else { time + ttl };
            u64::from(is_fresh)
        };
        if request.command.purpose == Purpose::Count {
            self.uses.batched += is_saved(&mut sender.batched_until, BRIEF);
        } else if !access.writes() {
            self.uses.cached_100ms += is_saved(&mut sender.cached_until[0], BRIEF);
            self.uses.cached_1s += is_saved(&mut sender.cached_until[1], SECOND);
        }
    }

    fn take(&mut self) -> BusyKey {
        self.hosts.retain(|_, sender| sender.uses > 0);
        let mut uses = std::mem::take(&mut self.uses);
        let (all, followed) = (uses.reads + uses.writes, uses.followed.max(1));
        for saved in [&mut uses.cached_100ms, &mut uses.cached_1s, &mut uses.batched] {
            *saved = *saved * all / followed;
        }
        let mut commands = BTreeMap::new();
        self.commands.drain(..).for_each(|(verb, count)| *commands.entry(verb).or_default() += count);
        BusyKey {
            name: self.name.clone(),
            server: self.server,
            pattern: self.pattern.clone(),
            span: std::mem::take(&mut self.span),
            count: std::mem::take(&mut self.earlier) + uses.reads + uses.writes,
            uses,
            commands,
            hosts: self.hosts.iter_mut().map(|(&host, sender)| (host, std::mem::take(&mut sender.uses))).collect(),
        }
    }
}
