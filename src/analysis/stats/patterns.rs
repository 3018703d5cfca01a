//! The pattern table. It learns as it fills, so keys with names in them cannot flood it.

use super::access::{Access, PatternId};
use super::tally::Tally;
use crate::analysis::pattern::{self, OTHER, Rules};
use crate::analysis::summary::{Counted, Merge, Pattern};
use crate::memory::Budget;
use crate::printable;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

const MOST_PATTERNS: usize = 2048;
/// New patterns between two rounds of learning.
const LESSON: usize = 256;
const BARE: usize = 8192;

/// A pattern's text, with a hash of it that is cheaper to compare.
#[derive(Clone)]
pub struct PatternName {
    pub text: Arc<str>,
    pub hash: u64,
}

struct Family {
    tally: Tally<1>,
    /// All of its row but the usage and the top key.
    row: Pattern,
    /// A hash of its first word.
    stem: u64,
    /// The number of the latest command with several keys that named it.
    named_by: u32,
}

impl Family {
    fn join(&mut self, mut other: Family) {
        for family in [&mut *self, &mut other] {
            family.row.usage.counts.count = family.tally.count();
        }
        self.row.join(&other.row);
        self.tally.absorb(&other.tally);
        self.named_by = self.named_by.max(other.named_by);
    }
}

pub struct Patterns {
    rules: Rules,
    rows: Vec<Family>,
    names: Vec<PatternName>,
    /// How often it has learned, and numbered them anew.
    pub lessons: usize,
    ids: HashMap<Arc<str>, PatternId>,
    /// Saves most new keys the way from their shape through the learned folds.
    by_shape: HashMap<Vec<u8>, PatternId>,
    capacity: usize,
    next_lesson: usize,
    shape: Vec<u8>,
    /// The number of the latest command with several keys, and the stem of its latest key.
    command: u32,
    stem: u64,
    /// The identities of the keys that were lately stored without a time to live, which a later command may give them.
    bare: Box<[u32; BARE]>,
}

impl Patterns {
    pub(super) fn new(rules: Rules, budget: Budget) -> Self {
        Patterns {
            rules,
            rows: Vec::new(),
            names: Vec::new(),
            lessons: 0,
            ids: HashMap::new(),
            by_shape: HashMap::new(),
            capacity: budget.capacity(MOST_PATTERNS),
            next_lesson: LESSON,
            shape: Vec::new(),
            command: 0,
            stem: 0,
            bare: Box::new([0; BARE]),
        }
    }

    pub fn name(&self, id: PatternId) -> &PatternName {
        &self.names[usize::from(id)]
    }

    /// By id.
    pub(super) fn names(&self) -> &[PatternName] {
        &self.names
    }

    pub(super) fn footprint(&self) -> usize {
        self.rows.len() * (8 << 10)
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Files a new key under its pattern.
    #[inline]
    pub(super) fn admit(&mut self, name: &[u8], hash: u64) -> PatternId {
        let id = match self.rules.given_for(name) {
            Some(given) => self.ids.get(given).copied().unwrap_or_else(|| self.id(&self.rules.pattern(name))),
            None => self
                .by_shape
                .get(pattern::shape(name, &mut self.shape))
                .copied()
                .unwrap_or_else(|| self.file_shape(name)),
        };
        self.rows[usize::from(id)].row.keys.add(hash);
        id
    }

    #[cold]
    fn file_shape(&mut self, name: &[u8]) -> PatternId {
        let id = self.id(&self.rules.pattern(name));
        if self.by_shape.len() >= 2 * self.capacity {
            self.by_shape.clear();
        }
        *self.by_shape.entry(self.shape.clone()).or_insert(id)
    }

    fn id(&mut self, name: &str) -> PatternId {
        let is_given = || self.rules.given.iter().any(|glob| glob.as_str() == name);
        let name =
            if self.rows.len() < self.capacity || self.ids.contains_key(name) || is_given() { name } else { OTHER };
        self.ids.get(name).copied().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            let id = self.rows.len() as PatternId;
            self.ids.insert(name.clone(), id);
            let word = name.split(|character: char| !character.is_alphanumeric()).find(|word| !word.is_empty());
            let stem = xxhash_rust::xxh3::xxh3_64(word.unwrap_or_default().as_bytes());
            self.names.push(PatternName { hash: xxhash_rust::xxh3::xxh3_64(name.as_bytes()), text: name });
            self.rows.push(Family { tally: Tally::default(), row: Pattern::default(), stem, named_by: 0 });
            id
        })
    }

    #[inline(always)]
    pub(super) fn add(&mut self, access: &Access) {
        let family = &mut self.rows[usize::from(access.facts.pattern)];
        family.tally.add(&access.mark);
        if access.writes() && !access.is_error() && !access.is_vain() {
            let request = &access.exchange.request;
            let bare = &mut self.bare[access.identity() as usize % BARE];
            if request.stores() {
                family.row.stored += 1;
                family.row.stored_with_ttl += u64::from(request.ttl_ms().is_some());
                *bare = if request.ttl_ms().is_some() { 0 } else { access.identity() };
            } else if request.ttl_ms().is_some() && *bare == access.identity() {
                family.row.stored_with_ttl += 1;
                *bare = 0;
            }
        }
        if !access.is_alone() {
            self.command = self.command.wrapping_add(access.is_first.into());
            let is_repeat = std::mem::replace(&mut family.named_by, self.command) == self.command;
            let is_kin = std::mem::replace(&mut self.stem, family.stem) == family.stem && !access.is_first;
            family.row.repeats += u64::from(is_repeat);
            family.row.after_kin += u64::from(is_repeat || is_kin);
        }
    }

    /// They count if all the keys are of one pattern.
    pub(super) fn add_unpaired_replies(&mut self, keys: &[Box<[u8]>], bytes: u64) {
        let Some(first) = keys.first().map(|key| self.rules.pattern(key)) else { return };
        if keys[1..].iter().all(|key| self.rules.pattern(key) == first) {
            let id = self.id(&first);
            self.rows[usize::from(id)].tally.add_unpaired_replies(bytes);
        }
    }

    /// Folds patterns if enough new ones have come, and returns the new id of each old one.
    pub(super) fn learn_if_due(&mut self) -> Option<Vec<PatternId>> {
        if self.rows.len() < self.next_lesson {
            return None;
        }
        self.rules
            .learn(self.names.iter().zip(&self.rows).map(|(name, family)| (&*name.text, family.row.keys.count())));
        self.lessons += 1;
        self.ids.clear();
        self.by_shape.clear();
        let old_rows = std::mem::take(&mut self.names).into_iter().zip(std::mem::take(&mut self.rows));
        let refile = |(name, old): (PatternName, Family)| {
            let id = self.id(&self.rules.refold(&name.text));
            self.rows[usize::from(id)].join(old);
            id
        };
        let renumbering = old_rows.map(refile).collect();
        self.next_lesson = self.rows.len() + LESSON;
        Some(renumbering)
    }

    pub(super) fn rows(&self, top_keys: &[(u64, &[u8])], is_estimate: bool) -> BTreeMap<String, Pattern> {
        let row = |(family, &(count, name)): (&Family, &(u64, &[u8]))| {
            let top = (count > 0).then(|| (count, printable::text(name).into_owned()));
            let mut pattern = Pattern { usage: family.tally.usage(), top, ..family.row.clone() };
            pattern.keys.is_estimate = is_estimate;
            pattern
        };
        self.names.iter().map(|name| name.text.to_string()).zip(self.rows.iter().zip(top_keys).map(row)).collect()
    }
}
