//! Follows load to its new name: a key that was striped, or a pattern that got another hash tag.

use super::rows::{Measure, Row};
use super::significance::Trend;
use crate::analysis::summary::Summary;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Move {
    pub from: String,
    pub to_pattern: String,
    pub rate_lost: f64,
    pub rate_gained: f64,
    pub keys: u64,
}

/// The fixed words of a name, which a stripe's suffix and a tag's braces leave alone.
fn words(name: &str) -> Vec<&str> {
    let words = name.split(|character: char| !character.is_alphanumeric() && character != '~');
    words.filter(|word| word.chars().any(char::is_alphabetic) && !word.starts_with('~')).collect()
}

pub(super) fn find(keys: &[Row], patterns: &[Row], after: &Summary) -> Vec<Move> {
    let with = |trend| move |row: &&Row| row.changes.get(&Measure::Rate) == Some(&trend);
    let to = |target: &Row| {
        let gained = target.rate_change();
        let target_words = words(&target.name);
        let is_kin = |name: &str| {
            !words(name).is_empty()
                && words(name).iter().all(|word| target_words.contains(word))
                && target_words.len() <= words(name).len() + 1
        };
        let is_source = |row: &&Row| {
            row.name != target.name && (0.5..=2.0).contains(&(-row.rate_change() / gained)) && is_kin(&row.name)
        };
        let source = keys.iter().chain(patterns).filter(with(Trend::Fell)).find(is_source)?;
        let keys = after.patterns.get(&target.name)?.keys.count();
        Some(Move {
            from: source.name.clone(),
            to_pattern: target.name.clone(),
            rate_lost: -source.rate_change(),
            rate_gained: gained,
            keys,
        })
    };
    patterns.iter().filter(with(Trend::Rose)).filter_map(to).collect()
}
