//! What counting has learned of a batch. With that, another thread can show it to the detectors without the tables.

use super::access::{Access, KeyFacts, Place};
use super::chunk::{Chunk, Item};
use super::patterns::{NewPatterns, PatternName};
use super::tally::{Latency, Mark};
use crate::decode::session::{Event, Exchange};
use crate::decode::{Batch, fast_paths, prefetch_all, push_with};
use crate::time::Nanos;

/// A command with more keys goes on in the next chunks.
pub(super) const MOST_ACCESSES: usize = 4096;

#[derive(Default)]
pub struct Labels {
    /// Of each event, and of each key.
    pub(super) places: Vec<Place>,
    pub(super) facts: Vec<KeyFacts>,
    /// For each chunk, the number of its events and how it changed the patterns.
    pub(super) chunks: Vec<(usize, NewPatterns)>,
    pub(super) new_servers: Vec<String>,
}

impl Labels {
    pub(super) fn with_room_for(events: usize) -> Labels {
        Labels { places: Vec::with_capacity(events), facts: Vec::with_capacity(events), ..Labels::default() }
    }

    pub(super) fn add_chunk(&mut self, events: usize, accesses: &[Access], patterns: NewPatterns) {
        self.facts.extend(accesses.iter().map(|access| access.facts));
        self.chunks.push((events, patterns));
    }
}

/// The names behind the numbers in the labels of one set of tables. It must read all of them, in their order.
#[derive(Default)]
pub struct Legend {
    servers: Vec<String>,
    patterns: Vec<PatternName>,
}

impl Legend {
    pub fn read(&mut self, batch: &Batch, labels: Labels, mut observe: impl FnMut(&Chunk)) {
        self.servers.extend(labels.new_servers);
        let mut events = batch.events.iter().zip(labels.places);
        let mut facts = labels.facts.into_iter();
        let mut items = Vec::with_capacity(labels.chunks.first().map_or(0, |&(count, _)| count));
        let mut accesses = Vec::with_capacity(2 * items.capacity());
        let mut further_keys = None;
        for (count, NewPatterns { kept, added }) in labels.chunks {
            self.patterns.splice(kept.., added);
            items.clear();
            accesses.clear();
            accesses.extend(further_keys.iter_mut().flatten().take(MOST_ACCESSES));
            let (mut latest, mut is_usual) = (Nanos::MIN, true);
            for (event, place) in events.by_ref().take(count) {
                // Another core may have written it.
                prefetch_all(std::ptr::from_ref(event).wrapping_add(8));
                let first_key = accesses.len() as u16;
                if let Event::Exchange(exchange) = event {
                    add_accesses(exchange, place, &mut accesses, |keys| further_keys = Some(keys));
                }
                let item = Item::new(event, place, [first_key, accesses.len() as u16]);
                latest = latest.max(event.known_at());
                is_usual &= item.is_usual;
                push_with(&mut items, || item);
            }
            accesses.iter_mut().zip(&mut facts).for_each(|(access, facts)| access.facts = facts);
            let Legend { servers, patterns } = self;
            observe(&Chunk { items: &items, accesses: &accesses, latest, is_usual, first_key: 0, servers, patterns });
        }
    }
}

type Keys<'a> = Box<dyn Iterator<Item = Access<'a>> + 'a>;

/// Without their latency, which no detector takes from them. Those that do not fit are left to `keep`.
#[inline(always)]
fn add_accesses<'a>(exchange: &'a Exchange, place: Place, accesses: &mut Vec<Access<'a>>, keep: impl FnOnce(Keys<'a>)) {
    match exchange.request.names.only_key() {
        Some((name, writes)) if fast_paths::are_on() => {
            let mark = Mark::with_latency(exchange, Some(writes), Latency::default());
            push_with(accesses, || Access::new(exchange, name, mark, place));
        }
        _ => add_several(exchange, place, accesses, keep),
    }
}

#[inline(never)]
fn add_several<'a>(exchange: &'a Exchange, place: Place, accesses: &mut Vec<Access<'a>>, keep: impl FnOnce(Keys<'a>)) {
    let mut keys = Access::all(exchange, Latency::default(), place);
    let room = MOST_ACCESSES - accesses.len();
    if exchange.request.names.key_count() as usize <= room {
        return keys.for_each(|access| push_with(accesses, || access));
    }
    accesses.extend(keys.by_ref().take(room));
    keep(Box::new(keys));
}
