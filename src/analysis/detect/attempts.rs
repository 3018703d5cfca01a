//! What the detectors of wasted attempts share.

use super::evidence::Figure;
use super::incident::Incident;
use super::subject::Subject;
use crate::analysis::window::{Tried, Window};
use crate::time::Span;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Beside the incident's amount, which is the failed attempts.
pub const WON: Figure = Figure::Sum("won");
pub const REPEATED: Figure = Figure::Sum("repeated");
pub const IN_TRANSACTIONS: Figure = Figure::Sum("in_transactions");
pub const RELEASES: Figure = Figure::Sum("releases");
pub const COUNTS: Figure = Figure::Sum("counts");
pub const KEYS_TRIED: Figure = Figure::Peak("keys_tried");

const KEYS_NOTED: usize = 16;

/// Of the keys on which commands that are meant failed.
pub fn note(kind: &'static str, window: &Window, is_meant: fn(&str) -> bool) -> Vec<Incident> {
    let note = |tried: &Tried| {
        Incident::new(kind, Subject::key(&tried.key.name), window, tried.span, tried.failed)
            .straining(window.server(tried.key.server), tried.server_ns)
            .by(tried.senders.counts())
            .of_pattern(&tried.key.pattern)
            .with_commands(&tried.commands)
            .with(WON, tried.won)
            .with(REPEATED, tried.repeated)
            .with(IN_TRANSACTIONS, tried.in_transactions)
            .with(RELEASES, tried.releases)
            .with(COUNTS, tried.counts)
    };
    let keys = window.attempts.ranked().into_iter().map(|(_, tried, _)| tried);
    keys.filter(|tried| tried.commands.keys().any(|name| is_meant(name))).take(KEYS_NOTED).map(note).collect()
}

/// The same of whole patterns, with the number of their keys.
pub fn note_patterns(kind: &'static str, window: &Window, is_meant: fn(&str) -> bool) -> Vec<Incident> {
    let mut patterns = BTreeMap::<_, Vec<&Tried>>::new();
    for (_, tried, _) in window.attempts.ranked() {
        patterns.entry((&tried.key.pattern, tried.key.server)).or_default().push(tried);
    }
    let note = |((pattern, server), keys): ((&Arc<str>, _), Vec<&Tried>)| {
        let sum = |figure: fn(&Tried) -> u64| keys.iter().map(|tried| figure(tried)).sum();
        let mut span = Span::default();
        keys.iter().for_each(|tried| span.join(tried.span));
        Incident::new(kind, Subject::Pattern(pattern.to_string()), window, span, sum(|it| it.failed))
            .straining(window.server(server), sum(|it| it.server_ns))
            .by(keys.iter().flat_map(|tried| tried.senders.counts()))
            .with_commands(keys.iter().flat_map(|tried| &tried.commands))
            .with(WON, sum(|it| it.won))
            .with(IN_TRANSACTIONS, sum(|it| it.in_transactions))
            .with(KEYS_TRIED, keys.len() as u64)
    };
    let is_tried = |keys: &[&Tried]| keys.len() > 1 && keys[0].commands.keys().any(|name| is_meant(name));
    patterns.into_iter().filter(|(_, keys)| is_tried(keys)).take(KEYS_NOTED).map(note).collect()
}
