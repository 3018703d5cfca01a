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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::stats::Stats;
    use crate::decode::testing::feed;
    use crate::lab::pcap::{Frame, Script};
    use crate::lab::troubles::every_trouble;

    /// All that a detector can read of a chunk.
    fn view(chunk: &Chunk) -> String {
        let item = |item @ &Item { event, server, is_usual, route, bytes, server_ns, .. }: &Item| {
            format!(
                "{:?}",
                (event.time(), chunk.server_name(server), is_usual, route, bytes, server_ns, chunk.keys(item).len())
            )
        };
        let access = |it: &Access| {
            let key = (it.name, it.identity(), &chunk.pattern(it).text, it.tag(), it.repeats_slot(), it.is_first);
            format!("{key:?} {:?}", (it.time(), it.bytes(), it.size(), it.server_ns(), it.mark.class.number()))
        };
        let rows: Vec<_> = chunk.items.iter().map(item).chain(chunk.accesses.iter().map(access)).collect();
        format!("{} {} {} {rows:?}", chunk.latest, chunk.is_usual, chunk.server_count())
    }

    /// Returns the number of lessons.
    fn assert_chunks_arrive_as_they_were(frames: &[Frame]) -> usize {
        let mut stats = Stats::new(Default::default(), Default::default(), None);
        let (mut packer, mut unpacker) = (Packer::default(), Unpacker::default());
        feed(frames, |batch| {
            let (mut sent, mut packed, mut arrived) = (Vec::new(), Vec::new(), Vec::new());
            stats.add(batch, 0, &mut |chunk| {
                sent.push(view(chunk));
                packed.push(packer.pack(chunk));
            });
            unpacker.unpack(batch, packed, &mut |chunk| arrived.push(view(chunk)));
            assert!(sent == arrived);
        });
        packer.lessons
    }

    #[test]
    fn every_kind_of_event_arrives_as_it_was() {
        assert_chunks_arrive_as_they_were(&every_trouble(|| "name".into()).frames());
    }

    #[test]
    fn so_do_commands_that_fill_several_chunks_while_patterns_are_learned() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut script = Script { segment: 60_000, ..Script::redis() };
        for count in [MOST_ACCESSES - 1, 1, MOST_ACCESSES, 3, 3 * MOST_ACCESSES + 5, 2 * MOST_ACCESSES, 1] {
            let mut word = || (0..5).map(|_| random.char('g'..='z')).collect::<String>();
            let family = word();
            let keys: Vec<_> = (0..count).map(|_| format!("{family}:{}", word())).collect();
            script.call(&format!("DEL {}", keys.join(" ")), ":1\r\n");
        }
        assert!(assert_chunks_arrive_as_they_were(&script.frames) >= 3);
    }
}
