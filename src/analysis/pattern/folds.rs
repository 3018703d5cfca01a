//! Learns which parts of keys take many values, such as user names, although they look like words.

use super::shape::{is_joiner, is_separator};
use super::structure::Divided;
use std::collections::{BTreeMap, BTreeSet};

/// A value with more keys under it than this looks like a namespace.
const FEW_KEYS: u64 = 8;
/// A part varies if it takes this many values with few keys each, or [`MANY_NAMESPACES`] of any kind.
const MANY_VALUES: usize = 16;
const MANY_NAMESPACES: usize = 100;
/// A key's first part is nearly always a namespace, so it takes more to fold it.
const FIRST_PART_FACTOR: usize = 4;
/// `shard1` to `shard4` are `shard*`.
const MANY_NUMBERED: usize = 4;
const MOST_PARTS: usize = 16;
const MOST_FOLDS: usize = 4096;

/// Folds by place. A place is the text before a part, a line feed, and the separators after it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folds(pub BTreeMap<String, Fold>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fold {
    /// Every value folds, except these.
    pub all_but: Option<BTreeSet<String>>,
    /// These words fold when a number follows them.
    pub stems: BTreeSet<String>,
    /// Values that are no plain words fold.
    pub identifiers: bool,
    /// They also do behind these starts, such as `session-`.
    pub prefixes: BTreeSet<String>,
}

/// A pattern, split into parts and the separator after each but the last.
struct Parts {
    parts: Vec<String>,
    separators: String,
}

impl Parts {
    fn of(pattern: &str) -> Self {
        let divides = if pattern.bytes().any(is_separator) { is_separator } else { is_joiner };
        let divides = |character: char| character.is_ascii() && divides(character as u8);
        let parts: Vec<_> = pattern.splitn(MOST_PARTS, divides).map(str::to_owned).collect();
        Parts { separators: pattern.matches(divides).take(parts.len() - 1).collect(), parts }
    }

    fn text_before(&self, index: usize) -> String {
        let separator = |at: usize| self.separators.get(at..=at).unwrap_or_default();
        self.parts[..index].iter().enumerate().flat_map(|(at, part)| [part.as_str(), separator(at)]).collect()
    }

    fn place(&self, index: usize) -> String {
        format!("{}\n{}", self.text_before(index), &self.separators[index..])
    }
}

impl Folds {
    pub fn apply(&self, pattern: &str) -> String {
        if self.0.is_empty() {
            return pattern.to_owned();
        }
        let mut parts = Parts::of(pattern);
        (0..parts.parts.len()).for_each(|index| self.fold(&mut parts, index));
        parts.text_before(parts.parts.len())
    }

    pub fn learn(&mut self, patterns: Vec<(&str, u64)>) {
        let mut patterns: Vec<_> = patterns.iter().map(|(pattern, keys)| (Parts::of(pattern), *keys)).collect();
        for index in 0..MOST_PARTS {
            patterns.retain(|(parts, _)| index < parts.parts.len());
            let mut places: BTreeMap<String, BTreeMap<&str, u64>> = BTreeMap::new();
            for (parts, keys) in &patterns {
                *places.entry(parts.place(index)).or_default().entry(&parts.parts[index]).or_default() += keys;
            }
            for (place, values) in places {
                let fold = Fold::learn(&values, if index == 0 { FIRST_PART_FACTOR } else { 1 });
                if fold != Fold::default() && self.0.len() < MOST_FOLDS {
                    self.0.entry(place).or_default().absorb(&fold);
                }
            }
            patterns.iter_mut().for_each(|(parts, _)| self.fold(parts, index));
        }
    }

    /// The pattern with `**` for each part that folds whatever it is. [`selects`] needs no folds for that.
    pub fn selector(&self, pattern: &str) -> String {
        let mut parts = Parts::of(pattern);
        let is_open = |&index: &usize| {
            parts.parts[index] == "*" && self.0.get(&parts.place(index)).is_some_and(|fold| fold.all_but.is_some())
        };
        let open: Vec<_> = (0..parts.parts.len()).filter(is_open).collect();
        open.into_iter().for_each(|index| parts.parts[index] = "**".into());
        parts.text_before(parts.parts.len())
    }

    pub fn absorb(&mut self, other: &Folds) {
        other.0.iter().for_each(|(place, fold)| self.0.entry(place.clone()).or_default().absorb(fold));
    }

    fn fold(&self, parts: &mut Parts, index: usize) {
        if let Some(folded) = self.0.get(&parts.place(index)).and_then(|fold| fold.apply(&parts.parts[index])) {
            parts.parts[index] = folded;
        }
    }
}

impl Fold {
    fn learn(values: &BTreeMap<&str, u64>, factor: usize) -> Fold {
        let mut numbered: BTreeMap<&str, usize> = BTreeMap::new();
        for value in values.keys() {
            if let Some(stem) = stem(value) {
                *numbered.entry(stem).or_default() += if value.ends_with('*') { MANY_NUMBERED } else { 1 };
            }
        }
        let stems: BTreeSet<_> = numbered
            .into_iter()
            .filter(|&(_, count)| count >= MANY_NUMBERED)
            .map(|(stem, _)| stem.to_owned())
            .collect();
        let (numbered, others): (Vec<_>, Vec<_>) =
            values.iter().partition(|(value, _)| stem(value).is_some_and(|stem| stems.contains(stem)));
        let heavy: BTreeSet<_> =
            others.iter().filter(|(_, keys)| **keys > FEW_KEYS).map(|(value, _)| value.to_string()).collect();
        // A job queue has many fixed keys side by side.
        let is_open = |value: &str| !heavy.contains(value) && !Divided::by_vocabulary(value).is_all_structure();
        let light = others.iter().filter(|(value, _)| is_open(value)).count();
        if others.len() >= MANY_NAMESPACES * factor && heavy.len() >= MANY_NAMESPACES
            || light >= MANY_VALUES * factor && light >= heavy.len()
        {
            let keeps_namespaces = factor > 1 && heavy.len() < MANY_NAMESPACES;
            let kept =
                heavy.into_iter().chain(numbered.iter().filter_map(|(value, _)| Some(format!("{}*", stem(value)?))));
            return Fold { all_but: Some(kept.filter(|_| keeps_namespaces).collect()), stems, ..Fold::default() };
        }
        // Among many identifiers that were recognised, a few always are not.
        let has_strays =
            |prefix: &str| others.iter().any(|(value, _)| value.strip_prefix(prefix).is_some_and(is_identifier));
        let common = values.iter().filter(|(_, keys)| **keys >= MANY_VALUES as u64);
        let prefixes = common
            .filter_map(|(value, _)| value.strip_suffix('*'))
            .filter(|it| it.bytes().last().is_none_or(is_joiner));
        let mut prefixes: BTreeSet<_> =
            prefixes.take(MANY_NAMESPACES).filter(|it| has_strays(it)).map(str::to_owned).collect();
        // Release 0.1.0 wrote `*` for Django's version.
        let has_both_forms = values.contains_key("*") && values.keys().any(|value| is_number(value));
        let identifiers = (prefixes.remove("") || has_both_forms) && factor == 1;
        Fold { all_but: None, identifiers, stems, prefixes }
    }

    fn apply(&self, value: &str) -> Option<String> {
        let numbered = stem(value).filter(|stem| self.stems.contains(*stem)).map(|stem| format!("{stem}*"));
        match &self.all_but {
            _ if value.is_empty() => None,
            Some(kept) if !kept.contains(numbered.as_deref().unwrap_or(value)) => Some("*".into()),
            _ if numbered.is_some() => numbered,
            _ => {
                let prefixes = self.prefixes.iter().rev().map(String::as_str).chain(self.identifiers.then_some(""));
                let mut prefixes = prefixes.filter(|prefix| value.strip_prefix(prefix).is_some_and(is_identifier));
                prefixes.next().map(|prefix| format!("{prefix}*"))
            }
        }
    }

    fn absorb(&mut self, other: &Fold) {
        self.all_but = match (self.all_but.take(), &other.all_but) {
            (Some(ours), Some(theirs)) => Some(&ours & theirs),
            (ours, theirs) => ours.or_else(|| theirs.clone()),
        };
        self.stems.extend(other.stems.iter().take(MANY_NAMESPACES.saturating_sub(self.stems.len())).cloned());
        self.prefixes.extend(other.prefixes.iter().take(MANY_NAMESPACES.saturating_sub(self.prefixes.len())).cloned());
        self.identifiers |= other.identifiers;
    }
}

/// Whether a key of this shape is of the pattern that [`Folds::selector`] was given.
pub fn selects(selector: &str, shape: &str) -> bool {
    let fits = |(wanted, part): (&String, &String)| match wanted.strip_suffix('*') {
        _ if wanted == part => true,
        Some("*") => !part.is_empty(),
        Some(start) if start.bytes().last().is_none_or(is_joiner) => {
            part.strip_prefix(start).is_some_and(is_identifier)
        }
        Some(word) => stem(part) == Some(word),
        None => false,
    };
    selector == shape || {
        let [wanted, parts] = [selector, shape].map(Parts::of);
        wanted.separators == parts.separators && wanted.parts.iter().zip(&parts.parts).all(fits)
    }
}

/// The word before a number, as in `shard12` or `shard*`.
fn stem(value: &str) -> Option<&str> {
    let stem =
        value.strip_suffix('*').unwrap_or_else(|| value.trim_end_matches(|character: char| character.is_ascii_digit()));
    (stem.len() < value.len() && !stem.is_empty() && stem.chars().all(char::is_alphabetic)).then_some(stem)
}

fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_identifier(value: &str) -> bool {
    let is_mixed_case =
        value.bytes().filter(u8::is_ascii_uppercase).count() > 2 && value.bytes().any(|byte| byte.is_ascii_lowercase());
    let is_odd = is_mixed_case
        || value.bytes().any(|byte| byte.is_ascii_digit())
        || value.bytes().all(|byte| byte.is_ascii_hexdigit());
    value.len() >= 6 && is_odd || is_number(value)
}
