//! What the detectors of wasted attempts share.

use super::evidence::Figure;
use super::incident::Incident;
use super::subject::Subject;
use crate::analysis::window::{Tried, Window};

/// Beside the incident's amount, which is the failed attempts.
pub const WON: Figure = Figure::Sum("won");
pub const REPEATED: Figure = Figure::Sum("repeated");
pub const IN_TRANSACTIONS: Figure = Figure::Sum("in_transactions");
pub const RELEASES: Figure = Figure::Sum("releases");
pub const COUNTS: Figure = Figure::Sum("counts");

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
