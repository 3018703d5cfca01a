//! The reads and writes of each pattern, in steps fine enough to show a batch's own rate.

use super::senders::Senders;
use crate::analysis::stats::{Access, Chunk, PatternName, ServerId};
use crate::analysis::summary::{RowsByName, index_near};
use crate::decode::scatter;
use crate::time::{MILLISECOND, Nanos, SECOND};
use std::sync::Arc;

pub const STEP: Nanos = 20 * MILLISECOND;
const STEPS: usize = (SECOND / STEP) as usize;
/// Patterns that have been folded away pile up. Past this many, those with fewer uses than `FEW` go.
const MOST_PATTERNS: usize = 2048;
const FEW: u64 = 100;
const PLACES: usize = 1024;

pub struct PatternUses {
    pub pattern: Arc<str>,
    pub server: ServerId,
    pub reads: Flow,
    pub writes: Flow,
    pub hits: u64,
    pub misses: u64,
}

pub struct Flow {
    pub count: u64,
    pub server_ns: u64,
    /// From the start of the whole second.
    pub steps: [u32; STEPS],
    /// Of one use in eight.
    pub senders: Senders,
}

impl Default for Flow {
    fn default() -> Self {
        Flow { count: 0, server_ns: 0, steps: [0; STEPS], senders: Senders::default() }
    }
}

pub struct Patterns {
    /// By the hash of the pattern, and the server.
    rows: RowsByName<(u64, ServerId), Box<PatternUses>>,
    /// By a part of that, where its row was last.
    places: Box<[usize; PLACES]>,
}

impl Default for Patterns {
    fn default() -> Self {
        Patterns { rows: RowsByName::default(), places: Box::new([0; PLACES]) }
    }
}

impl Patterns {
    pub fn add(&mut self, chunk: &Chunk, start: Nanos) {
        if self.rows.len() > MOST_PATTERNS {
            self.rows.retain(|_, uses| uses.reads.count + uses.writes.count >= FEW);
        }
        for access in chunk.accesses {
            let (pattern, server) = (chunk.pattern(access), access.server);
            let place = &mut self.places[(pattern.hash as usize ^ usize::from(server)) % PLACES];
            let index = index_near(&self.rows, place, &(pattern.hash, server));
            let index = index.unwrap_or_else(|| self.insert(pattern, server));
            self.rows[index].add(access, start);
        }
    }

    #[cold]
    fn insert(&mut self, pattern: &PatternName, server: ServerId) -> usize {
        let [reads, writes] = Default::default();
        let uses = PatternUses { pattern: pattern.text.clone(), server, reads, writes, hits: 0, misses: 0 };
        self.rows.insert_full((pattern.hash, server), Box::new(uses)).0
    }

    /// In order of server and pattern.
    pub fn take(&mut self) -> Vec<PatternUses> {
        let mut all: Vec<_> = self.rows.drain(..).map(|(_, uses)| *uses).collect();
        all.sort_unstable_by(|a, b| (a.server, &a.pattern).cmp(&(b.server, &b.pattern)));
        all
    }
}

impl PatternUses {
    #[inline(always)]
    fn add(&mut self, access: &Access, start: Nanos) {
        self.hits += u64::from(access.is_hit());
        self.misses += u64::from(access.is_miss());
        let flow = if access.writes() { &mut self.writes } else { &mut self.reads };
        // A use that is reported late belongs to a window that has been judged.
        let Some(step) = flow.steps.get_mut(((access.time() - start) / STEP) as usize) else { return };
        *step += 1;
        flow.count += 1;
        flow.server_ns += access.server_ns();
        // Hosts that take turns are all seen.
        if scatter(flow.count, 8) == 0 {
            flow.senders.add(access.host());
        }
    }
}
