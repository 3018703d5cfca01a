//! The reads and writes of each pattern, in steps fine enough to show a batch's own rate.

use super::senders::Senders;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::time::{MILLISECOND, Nanos, SECOND};
use hashbrown::HashMap;
use std::sync::Arc;

pub const STEP: Nanos = 20 * MILLISECOND;
const STEPS: usize = (SECOND / STEP) as usize;
/// Patterns that have been folded away pile up. Past this many, those with fewer uses than `FEW` go.
const MOST_PATTERNS: usize = 2048;
const FEW: u64 = 100;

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

/// By the hash of the pattern, and the server.
#[derive(Default)]
pub struct Patterns(HashMap<(u64, ServerId), Box<PatternUses>>);

impl Patterns {
    pub fn add(&mut self, chunk: &Chunk, start: Nanos) {
        if self.0.len() > MOST_PATTERNS {
            self.0.retain(|_, uses| uses.reads.count + uses.writes.count >= FEW);
        }
        for alike in chunk.accesses.chunk_by(Access::shares_pattern_and_server) {
            let (pattern, server) = (chunk.pattern(&alike[0]), alike[0].server);
            let uses = self.0.entry((pattern.hash, server)).or_insert_with(|| {
                let [reads, writes] = Default::default();
                Box::new(PatternUses { pattern: pattern.text.clone(), server, reads, writes, hits: 0, misses: 0 })
            });
            alike.iter().for_each(|access| uses.add(access, start));
        }
    }

    /// In order of server and pattern.
    pub fn take(&mut self) -> Vec<PatternUses> {
        let mut all: Vec<_> = self.0.drain().map(|(_, uses)| *uses).collect();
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
        // By the golden ratio, so that hosts which take turns are all seen.
        if flow.count.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61 == 0 {
            flow.senders.add(access.host());
        }
    }
}
