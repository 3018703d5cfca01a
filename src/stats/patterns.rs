//! The pattern table. It learns as it fills, so keys with names in them cannot flood it.

use super::Access;
use crate::key;
use crate::pattern::{self, OTHER, Rules};
use crate::summary::{Merge, Pattern};
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

pub type PatternId = u16;

const MOST_PATTERNS: usize = 2048;
/// New patterns between two rounds of learning.
const LESSON: usize = 256;

pub struct Patterns {
    rules: Rules,
    rows: Vec<(Arc<str>, Pattern)>,
    ids: HashMap<Arc<str>, PatternId>,
    next_lesson: usize,
    /// Counts the renumberings, after each of which an id may name another pattern.
    epoch: u64,
    shape: Vec<u8>,
}

impl Patterns {
    pub(super) fn new(rules: Rules) -> Self {
        Patterns { rules, rows: Vec::new(), ids: HashMap::new(), next_lesson: LESSON, epoch: 0, shape: Vec::new() }
    }

    pub fn name(&self, id: PatternId) -> &Arc<str> {
        &self.rows[usize::from(id)].0
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Files a new key under its pattern.
    #[inline]
    pub(super) fn admit(&mut self, name: &[u8], hash: u64) -> PatternId {
        let known = match self.rules.given_for(name) {
            Some(given) => self.ids.get(given),
            None => self.ids.get(&*key::text(pattern::shape(name, &mut self.shape))),
        };
        let id = known.copied().unwrap_or_else(|| self.id(&self.rules.pattern(name)));
        self.rows[usize::from(id)].1.keys.add(hash);
        id
    }

    fn id(&mut self, name: &str) -> PatternId {
        let is_given = || self.rules.given.iter().any(|glob| glob.as_str() == name);
        let name =
            if self.rows.len() < MOST_PATTERNS || self.ids.contains_key(name) || is_given() { name } else { OTHER };
        self.ids.get(name).copied().unwrap_or_else(|| {
            let (name, id) = (Arc::<str>::from(name), self.rows.len() as PatternId);
            self.ids.insert(name.clone(), id);
            self.rows.push((name, Pattern::default()));
            id
        })
    }

    #[inline]
    pub(super) fn add(&mut self, access: &Access) {
        self.rows[usize::from(access.facts.pattern)].1.usage.add(&access.counts(), access.exchange.prompt_latency_us());
    }

    /// Folds patterns if enough new ones have come, and returns the new id of each old one.
    pub(super) fn learn_if_due(&mut self) -> Option<Vec<PatternId>> {
        if self.rows.len() < self.next_lesson {
            return None;
        }
        self.rules.learn(self.rows.iter().map(|(name, row)| (&**name, row.keys.count())));
        self.ids.clear();
        let old_rows = std::mem::take(&mut self.rows);
        let refile = |(name, row): (Arc<str>, Pattern)| {
            let id = self.id(&self.rules.refold(&name));
            self.rows[usize::from(id)].1.absorb(&row);
            id
        };
        let renumbering = old_rows.into_iter().map(refile).collect();
        self.next_lesson = self.rows.len() + LESSON;
        self.epoch += 1;
        Some(renumbering)
    }

    pub(super) fn rows(
        &self,
        top_keys: &HashMap<PatternId, (u64, &[u8])>,
        is_estimate: bool,
    ) -> BTreeMap<String, Pattern> {
        let row = |((name, row), id): (&(Arc<str>, Pattern), PatternId)| {
            let mut row = Pattern {
                top: top_keys.get(&id).map(|&(count, name)| (count, key::text(name).into_owned())),
                ..row.clone()
            };
            row.keys.is_estimate = is_estimate;
            (name.to_string(), row)
        };
        self.rows.iter().zip(0..).map(row).collect()
    }
}
