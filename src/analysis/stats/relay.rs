//! Takes the chunks of a batch to another thread. They borrow from the batch and the tables, so what the tables gave
//! them is packed, and the rest is read from the batch again.

use super::access::{Access, KeyFacts, Place};
use super::chunk::{Chunk, Item, MOST_ACCESSES, Names, Observer};
use super::patterns::PatternName;
use super::peers::{RouteId, ServerId};
use super::tally::{Latency, Mark};
use crate::decode::session::{Event, Exchange};
use crate::decode::{Batch, fast_paths, prefetch_all, push_with};
use crate::time::Nanos;

/// A chunk that borrows nothing.
pub struct Packed {
    items: Vec<PackedItem>,
    facts: Vec<KeyFacts>,
    latest: Nanos,
    is_usual: bool,
    new_servers: Vec<String>,
    /// So many patterns stay as they were, and the new ones follow.
    kept_patterns: usize,
    new_patterns: Vec<PatternName>,
}

struct PackedItem {
    server: ServerId,
    is_usual: bool,
    route: RouteId,
    bytes: u64,
    server_ns: u64,
    keys: [u16; 2],
}

/// It knows how many names it has sent, and after how many lessons.
#[derive(Default)]
pub struct Packer {
    servers: usize,
    patterns: usize,
    lessons: usize,
}

/// It must get all that one [`Packer`] has packed, in its order.
#[derive(Default)]
pub struct Unpacker {
    servers: Vec<String>,
    patterns: Vec<PatternName>,
}

impl Packer {
    pub fn pack(&mut self, chunk: &Chunk) -> Packed {
        let Names { servers, patterns, lessons } = chunk.names;
        let sent = std::mem::replace(self, Packer { servers: servers.len(), patterns: patterns.len(), lessons });
        let kept_patterns = if sent.lessons == lessons { sent.patterns } else { 0 };
        let pack = |&Item { event: _, server, is_usual, route, bytes, server_ns, keys }| PackedItem {
            server,
            is_usual,
            route,
            bytes,
            server_ns,
            keys,
        };
        Packed {
            items: chunk.items.iter().map(pack).collect(),
            facts: chunk.accesses.iter().map(|access| access.facts).collect(),
            latest: chunk.latest,
            is_usual: chunk.is_usual,
            new_servers: servers[sent.servers..].to_vec(),
            kept_patterns,
            new_patterns: patterns[kept_patterns..].to_vec(),
        }
    }
}

impl Unpacker {
    pub fn unpack(&mut self, batch: &Batch, chunks: Vec<Packed>, observe: Observer) {
        let mut events = batch.events.iter();
        let (mut items, mut accesses) = (Vec::new(), Vec::new());
        let mut further_keys = None;
        for Packed { items: packed, facts, latest, is_usual, new_servers, kept_patterns, new_patterns } in chunks {
            self.servers.extend(new_servers);
            self.patterns.splice(kept_patterns.., new_patterns);
            items.clear();
            accesses.clear();
            accesses.extend(further_keys.iter_mut().flatten().take(MOST_ACCESSES));
            for (PackedItem { server, is_usual, route, bytes, server_ns, keys }, event) in
                packed.into_iter().zip(&mut events)
            {
                // Another core has written it.
                prefetch_all(std::ptr::from_ref(event).wrapping_add(8));
                push_with(&mut items, || Item { event, server, is_usual, route, bytes, server_ns, keys });
                if let Event::Exchange(exchange) = event {
                    add_accesses(exchange, (route, server), &mut accesses, &mut further_keys);
                }
            }
            accesses.iter_mut().zip(facts).for_each(|(access, facts)| access.facts = facts);
            let names = Names { servers: &self.servers, patterns: &self.patterns, lessons: 0 };
            observe(&Chunk { items: &items, accesses: &accesses, latest, is_usual, first_key: 0, names });
        }
    }
}

type Keys<'a> = Box<dyn Iterator<Item = Access<'a>> + 'a>;

/// Without their latency, which is only for the tables. Those that do not fit are left in `rest`.
#[inline(always)]
fn add_accesses<'a>(exchange: &'a Exchange, place: Place, accesses: &mut Vec<Access<'a>>, rest: &mut Option<Keys<'a>>) {
    let names = &exchange.request.names;
    if let Some((name, writes)) = names.only_key().filter(|_| fast_paths::are_on()) {
        let mark = Mark::with_latency(exchange, Some(writes), Latency::default());
        return push_with(accesses, || Access::new(exchange, name, mark, place));
    }
    let mut keys = Access::all(exchange, Latency::default(), place);
    accesses.extend(keys.by_ref().take(MOST_ACCESSES - accesses.len()));
    if accesses.len() == MOST_ACCESSES {
        *rest = Some(Box::new(keys));
    }
}
