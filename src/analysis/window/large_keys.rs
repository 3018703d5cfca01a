//! The keys with large values, and the long collections that are read whole.

use super::senders::Senders;
use crate::analysis::stats::{Access, Chunk, ServerId};
use crate::analysis::summary::{Counted, Top};
use crate::time::Span;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A smaller value fits a few packets.
const LARGE_BYTES: u64 = 10_000;
/// Redis itself stops packing a collection at 128 or 512 elements; twice that is no small record any more.
const MANY_ELEMENTS: u32 = 1000;
/// No collection of that many elements is smaller.
const LEAST_BYTES: u64 = 4 * MANY_ELEMENTS as u64;
const MOST_KEYS: usize = 512;

/// Of its large uses only.
#[derive(Default)]
pub struct LargeKey {
    pub pattern: Arc<str>,
    pub span: Span,
    pub bytes: u64,
    pub uses: u64,
    pub whole_reads: u64,
    pub largest_bytes: u64,
    pub most_elements: u64,
    pub senders: Senders,
    pub bytes_by_command: BTreeMap<&'static str, u64>,
}

impl Counted for LargeKey {
    fn count(&self) -> u64 {
        self.bytes
    }
}

/// By server and name.
pub struct LargeKeys(pub Top<(ServerId, Vec<u8>), LargeKey>);

impl Default for LargeKeys {
    fn default() -> Self {
        LargeKeys(Top::new(MOST_KEYS))
    }
}

impl LargeKeys {
    pub fn add(&mut self, chunk: &Chunk) {
        for access in chunk.accesses.iter().filter(|access| access.bytes() >= LEAST_BYTES) {
            self.consider(access, chunk);
        }
    }

    fn consider(&mut self, access: &Access, chunk: &Chunk) {
        let request = &access.exchange.request;
        let elements = access.exchange.answer.and_then(|answer| answer.elements);
        let elements = elements.filter(|_| request.names.key_count() == 1).unwrap_or(0);
        // A hash is sent as its fields and their values.
        let elements = if request.command.name == "HGETALL" { elements / 2 } else { elements };
        let is_whole_read = request.reads_whole_collection() && elements >= MANY_ELEMENTS;
        if access.size() < LARGE_BYTES && !is_whole_read {
            return;
        }
        let key = self.0.row(&(access.server, access.name.to_vec()));
        key.pattern = chunk.pattern(access).text.clone();
        key.span.add(request.time);
        key.bytes += access.bytes();
        key.uses += 1;
        key.whole_reads += u64::from(is_whole_read);
        key.largest_bytes = key.largest_bytes.max(access.size());
        key.most_elements = key.most_elements.max(elements.into());
        key.senders.add(access.host());
        *key.bytes_by_command.entry(&request.command.name).or_default() += access.bytes();
    }
}
