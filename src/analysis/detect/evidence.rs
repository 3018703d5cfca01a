//! What backs an incident. It has few forms, so that merging, redaction and saving need not know any detector.

use super::subject::Subject;
use crate::analysis::summary::{Distinct, Merge, Series, Spans};
use crate::time::Span;
use std::borrow::Cow;
use std::collections::BTreeMap;

const MOST_NAMES: usize = 32;
const MOST_KEY_SETS: usize = 32;
pub const MOST_SPANS: usize = 256;

/// A detector's own word, or one that was read from a file. Saved files hold it, so it never changes.
pub type Term = Cow<'static, str>;

/// A number, and how it merges.
#[derive(Clone, Copy)]
pub enum Figure {
    Sum(&'static str),
    Peak(&'static str),
}

/// A list of subjects, each with how much it was involved.
#[derive(Clone, Copy)]
pub struct List(pub &'static str);

pub const CLIENTS: List = List("clients");
pub const COMMANDS: List = List("commands");
pub const KEYS: List = List("keys");
pub const PATTERNS: List = List("patterns");
pub const SCRIPTS: List = List("scripts");
pub const SERVERS: List = List("servers");
pub const SLOTS_INVOLVED: List = List("slots");

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub sums: BTreeMap<Term, u64>,
    pub peaks: BTreeMap<Term, u64>,
    pub lists: BTreeMap<Term, BTreeMap<Subject, u64>>,
    /// Under numbers of the detector's choosing. The busiest stay.
    pub key_sets: BTreeMap<i64, KeySet>,
    /// When it was under way, where that is known more finely than by windows.
    pub under_way: Spans,
    /// Its amount over time, for what shows only beside other servers.
    pub course: Series<u64>,
    /// Other amounts over the same steps.
    pub parts: BTreeMap<Term, Series<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct KeySet {
    pub keys: Distinct,
    pub uses: u64,
    pub span: Span,
}

impl Evidence {
    /// None if one is unknown, as in a file from before a detector had it.
    pub fn figures<const N: usize>(&self, figures: [Figure; N]) -> Option<[u64; N]> {
        let known = figures.map(|figure| match figure {
            Figure::Sum(name) => self.sums.get(name).copied(),
            Figure::Peak(name) => self.peaks.get(name).copied(),
        });
        known.iter().all(Option::is_some).then(|| known.map(Option::unwrap_or_default))
    }

    /// In the subjects' own order.
    pub fn list(&self, list: List) -> impl Iterator<Item = (&Subject, u64)> + Clone {
        self.lists.get(list.0).into_iter().flatten().map(|(subject, &count)| (subject, count))
    }

    pub fn busiest(&self, list: List) -> Vec<(&Subject, u64)> {
        let mut subjects: Vec<_> = self.list(list).collect();
        subjects.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        subjects
    }

    pub fn first(&self, list: List) -> Option<&Subject> {
        self.busiest(list).first().map(|&(subject, _)| subject)
    }

    pub fn footprint(&self) -> usize {
        let names: usize = self.lists.values().flatten().map(|(subject, _)| 100 + subject.name().len()).sum();
        let tree_nodes = 500 * (3 + self.lists.len());
        tree_nodes
            + names
            + 1200 * self.key_sets.len()
            + 16 * (self.under_way.iter().len() + (1 + self.parts.len()) * self.course.buckets().len())
    }

    pub fn trim(&mut self) {
        self.under_way.compact(MOST_SPANS);
        // Slots have a bound of their own.
        let is_long =
            |list: &BTreeMap<Subject, u64>| list.len() > MOST_NAMES && list.keys().any(|it| it.as_slot().is_none());
        for list in self.lists.values_mut().filter(|list| is_long(list)) {
            let mut subjects: Vec<_> = std::mem::take(list).into_iter().collect();
            subjects.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            list.extend(subjects.into_iter().take(MOST_NAMES));
        }
        while self.key_sets.len() > MOST_KEY_SETS
            && let Some((&least, _)) = self.key_sets.iter().min_by_key(|(_, set)| set.uses)
        {
            self.key_sets.remove(&least);
        }
    }
}

impl Merge for KeySet {
    fn absorb(&mut self, other: &KeySet) {
        self.keys.add_all(&other.keys);
        self.uses += other.uses;
        self.span.join(other.span);
    }
}

impl Merge for Evidence {
    /// A figure that one side lacks is unknown for both.
    fn absorb(&mut self, other: &Evidence) {
        self.sums.retain(|name, sum| other.sums.get(name).map(|more| *sum += more).is_some());
        self.peaks.retain(|name, peak| other.peaks.get(name).map(|&other| *peak = other.max(*peak)).is_some());
        self.lists.absorb(&other.lists);
        self.key_sets.absorb(&other.key_sets);
        self.under_way.absorb(&other.under_way);
        self.course.absorb(&other.course);
        self.parts.absorb(&other.parts);
        self.trim();
    }
}
