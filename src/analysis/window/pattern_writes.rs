//! The writes to each pattern, in steps fine enough to show a batch's own rate.

use super::senders::Senders;
use crate::analysis::stats::{Chunk, ServerId};
use crate::time::{MILLISECOND, Nanos, SECOND};
use hashbrown::HashMap;
use std::sync::Arc;

pub const STEP: Nanos = 20 * MILLISECOND;
const STEPS: usize = (SECOND / STEP) as usize;
/// The senders of one write in so many are noted.
const SAMPLE: u64 = 8;
/// Patterns that have been folded away pile up. Past this many, those with fewer writes than `FEW` go.
const MOST_PATTERNS: usize = 4096;
const FEW: u64 = 100;

pub struct Writes {
    pub pattern: Arc<str>,
    pub server: ServerId,
    pub count: u64,
    /// From the start of the whole second.
    pub steps: [u32; STEPS],
    pub senders: Senders,
}

/// By the hash of the pattern, and the server.
#[derive(Default)]
pub struct PatternWrites(HashMap<(u64, ServerId), Box<Writes>>);

impl PatternWrites {
    pub fn add(&mut self, chunk: &Chunk, start: Nanos) {
        if self.0.len() > MOST_PATTERNS {
            self.0.retain(|_, writes| writes.count >= FEW);
        }
        for access in chunk.accesses.iter().filter(|access| access.writes()) {
            let pattern = chunk.pattern(access);
            let writes = self.0.entry((pattern.hash, access.server)).or_insert_with(|| {
                Box::new(Writes {
                    pattern: pattern.text.clone(),
                    server: access.server,
                    count: 0,
                    steps: [0; STEPS],
                    senders: Senders::default(),
                })
            });
            // A write that is reported late belongs to a window that has been judged.
            let Some(step) = writes.steps.get_mut(((access.time() - start) / STEP) as usize) else { continue };
            *step += 1;
            writes.count += 1;
            if writes.count.is_multiple_of(SAMPLE) {
                writes.senders.add(access.host());
            }
        }
    }

    /// By server, the busiest first.
    pub fn take(&mut self) -> Vec<Writes> {
        let mut all: Vec<_> = self.0.drain().map(|(_, writes)| *writes).collect();
        all.sort_unstable_by(|a, b| (a.server, b.count, &a.pattern).cmp(&(b.server, a.count, &b.pattern)));
        all
    }
}
