//! What lies in one busy slot.

use super::senders::Senders;
use crate::analysis::pattern::NarrowerTag;
use crate::analysis::stats::{Access, PatternName, ServerId};
use crate::analysis::summary::{Distinct, RowsByName, Top, index_near};
use crate::decode::command::Purpose;
use crate::decode::scatter;
use crate::decode::session::Together;
use crate::time::Span;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// In a slot with more keys than are kept, one in so many uses can give a key a row, after the first so many.
const STRIDE: u64 = 8;
const UNSAMPLED: u64 = 1024;

/// All but `count` and `server_ns` is of the uses since it was looked into.
pub struct BusySlot {
    pub slot: u16,
    pub server: ServerId,
    /// Of commands, where `uses` is of keys.
    pub count: u64,
    pub server_ns: u64,
    pub uses: u64,
    pub uses_ns: u64,
    pub span: Span,
    pub senders: Senders,
    pub keys: Top<Vec<u8>, u64>,
    pub keys_by_time: Top<Vec<u8>, u64>,
    pub distinct_keys: Distinct,
    pub tags: Top<Vec<u8>, u64>,
    /// Where the uses would go under a narrower tag, and the commands whose keys that would part.
    pub narrowed: HashMap<u16, u64>,
    pub parted_commands: BTreeMap<&'static str, u64>,
    /// By their hashes.
    patterns: RowsByName<u64, SlotPattern>,
    together: Together,
    places: Places,
}

struct SlotPattern {
    text: Arc<str>,
    narrower: NarrowerTag,
    uses: u64,
}

/// Of the latest row in each table.
#[derive(Default)]
struct Places {
    key: usize,
    key_by_time: usize,
    pattern: usize,
    tag: usize,
}

impl BusySlot {
    pub(super) fn new(server: ServerId, slot: u16) -> Self {
        BusySlot {
            slot,
            server,
            count: 0,
            server_ns: 0,
            uses: 0,
            uses_ns: 0,
            span: Span::default(),
            senders: Senders::default(),
            keys: Top::new(64),
            keys_by_time: Top::new(16),
            distinct_keys: Distinct::estimate(),
            tags: Top::new(16),
            narrowed: HashMap::new(),
            parted_commands: BTreeMap::new(),
            patterns: RowsByName::default(),
            together: Together::default(),
            places: Places::default(),
        }
    }

    /// Each with its uses.
    pub fn patterns(&self) -> impl Iterator<Item = (&str, u64)> {
        self.patterns.values().map(|pattern| (&*pattern.text, pattern.uses))
    }

    #[inline(never)]
    pub(super) fn add(&mut self, access: &Access, pattern: &PatternName) {
        self.uses += 1;
        self.uses_ns += access.server_ns();
        self.span.add(access.time());
        self.senders.add(access.host());
        self.add_key(access);
        let index = index_near(&self.patterns, &mut self.places.pattern, &pattern.hash).unwrap_or_else(|| {
            let row = SlotPattern { text: pattern.text.clone(), narrower: NarrowerTag::of(&pattern.text), uses: 0 };
            self.patterns.insert_full(pattern.hash, row).0
        });
        self.patterns[index].uses += 1;
        if let Some(tag) = access.tag() {
            *self.tags.row_near(&mut self.places.tag, tag) += 1;
            self.add_narrowed(access, self.patterns[index].narrower.slot(access.name));
        }
    }

    fn add_key(&mut self, access: &Access) {
        let weight = self.weight(access.server_ns());
        add_sampled(&mut self.keys_by_time, &mut self.places.key_by_time, access.name, access.server_ns(), weight);
        if !add_sampled(&mut self.keys, &mut self.places.key, access.name, 1, weight) {
            self.distinct_keys.add(xxhash_rust::xxh3::xxh3_64(access.name));
        }
    }

    /// How many uses the latest stands for, if its key has no row. One that took far longer than the others is never passed over.
    fn weight(&self, nanos: u64) -> u64 {
        let is_crowded = self.keys.floor() > 0 && self.uses > UNSAMPLED;
        if !is_crowded || nanos / STRIDE > self.uses_ns / self.uses {
            return 1;
        }
        STRIDE * u64::from(scatter(self.uses, STRIDE as usize) == 0)
    }

    fn add_narrowed(&mut self, access: &Access, slot: u16) {
        *self.narrowed.entry(slot).or_default() += 1;
        // A script may reach other keys of its tag without naming them.
        let request = &access.exchange.request;
        let parted = match request.command.purpose {
            Purpose::Script => access.is_first.then_some(&*request.command.name),
            _ => self.together.crosses(access.exchange, slot),
        };
        if let Some(command) = parted {
            *self.parted_commands.entry(command).or_default() += 1;
        }
    }
}

/// A key that has a row is counted exactly. Says whether it had one.
fn add_sampled(table: &mut Top<Vec<u8>, u64>, place: &mut usize, name: &[u8], amount: u64, weight: u64) -> bool {
    let had_a_row = table.get_near(place, name).map(|row| *row += amount).is_some();
    if !had_a_row && weight > 0 {
        *table.row(name) += weight * amount;
    }
    had_a_row
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::stats::Stats;
    use crate::decode::testing::{Conn, Scene};

    /// Of 24,000 uses, the first of every `turn` is of one key, and each other is of a new one.
    fn crowded(turn: i64) -> BusySlot {
        let mut scene = Scene::default();
        for number in 0..24_000 {
            let id = if number % turn == 0 { 0 } else { number };
            scene.call(number, Conn::from(1), &format!("GET {{a}}:{id}"), "$-1\r\n");
        }
        let (mut slot, mut stats) = (BusySlot::new(0, 0), Stats::new(Default::default(), Default::default(), None));
        scene.play(|batch| {
            stats.add(batch, 0, &mut |chunk| chunk.accesses.iter().for_each(|it| slot.add(it, chunk.pattern(it))))
        });
        slot
    }

    #[test]
    fn among_many_keys_a_busy_one_is_counted_exactly_in_any_rotation() {
        for turn in [2, 4, 5, 8] {
            let slot = crowded(turn);
            let (name, &uses, _) = slot.keys.ranked()[0];
            let expected = 24_000 / turn as u64;
            assert!(name == b"{a}:0" && uses == expected, "{turn}: {uses}");
            assert!(slot.distinct_keys.count().abs_diff(24_000 - expected) < (24_000 - expected) / 10);
            assert_eq!(slot.narrowed.values().sum::<u64>(), 24_000);
        }
    }

    #[test]
    fn a_costly_use_stands_for_itself() {
        let mut slot = crowded(2);
        slot.uses_ns = 1000 * slot.uses;
        let weights = (0..80).map(|_| {
            slot.uses += 1;
            [slot.weight(1000), slot.weight(50_000)]
        });
        let (cheap, costly): (Vec<_>, Vec<_>) = weights.map(<(_, _)>::from).unzip();
        assert!(cheap.contains(&0) && cheap.iter().sum::<u64>().abs_diff(80) <= STRIDE && costly == [1; 80]);
    }
}
