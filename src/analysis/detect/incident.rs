//! What a detector notes.

use super::evidence::{CLIENTS, COMMANDS, Evidence, Figure, KeySet, List, MOST_SPANS, PATTERNS, Term};
use super::subject::Subject;
use crate::analysis::summary::{Merge, Spans};
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::time::{SECOND, Span};

#[derive(Clone, Debug)]
pub struct Incident {
    pub kind: Term,
    pub subject: Subject,
    pub server: Option<String>,
    pub span: Span,
    /// The windows in which it was seen.
    pub windows: Spans,
    /// It is one second that falls short by itself, and is kept because other captures may add to it.
    pub is_faint: bool,
    /// How much of it there was, in its kind's own unit: uses, bytes, refills and so on.
    pub amount: u64,
    pub evidence: Evidence,
}

impl Incident {
    pub fn new(kind: &'static str, subject: Subject, window: &Window, span: Span, amount: u64) -> Self {
        let windows = window.span.into();
        Incident {
            kind: kind.into(),
            subject,
            server: None,
            span,
            windows,
            is_faint: false,
            amount,
            evidence: Evidence::default(),
        }
    }

    pub fn on(self, server: &str) -> Self {
        Incident { server: Some(server.into()), ..self }
    }

    /// In other windows than the one it was made with.
    pub fn during(self, windows: Spans) -> Self {
        Incident { windows, ..self }
    }

    pub fn faint_unless(self, stands_out: bool) -> Self {
        Incident { is_faint: !stands_out, ..self }
    }

    pub fn with(mut self, figure: Figure, value: u64) -> Self {
        match figure {
            Figure::Sum(name) => self.evidence.sums.insert(name.into(), value),
            Figure::Peak(name) => self.evidence.peaks.insert(name.into(), value),
        };
        self
    }

    pub fn listing(mut self, list: List, subjects: impl IntoIterator<Item = (Subject, u64)>) -> Self {
        let list = self.evidence.lists.entry(list.0.into()).or_default();
        subjects.into_iter().for_each(|(subject, count)| *list.entry(subject).or_default() += count);
        self
    }

    pub fn by(self, hosts: impl IntoIterator<Item = (Host, u64)>) -> Self {
        self.listing(CLIENTS, hosts.into_iter().map(|(host, count)| (Subject::Host(host.to_string()), count)))
    }

    pub fn of_pattern(self, pattern: &str) -> Self {
        let amount = self.amount;
        self.listing(PATTERNS, [(Subject::Pattern(pattern.into()), amount)])
    }

    pub fn with_commands<'a>(self, commands: impl IntoIterator<Item = (&'a &'static str, &'a u64)>) -> Self {
        self.listing(COMMANDS, commands.into_iter().map(|(&name, &count)| (Subject::Command(name.into()), count)))
    }

    pub fn under_way(mut self, times: Spans) -> Self {
        self.evidence.under_way = times;
        self
    }

    pub fn with_keys(mut self, number: i64, keys: KeySet) -> Self {
        self.evidence.key_sets.insert(number, keys);
        self
    }

    /// The length of its windows.
    pub fn seconds(&self) -> f64 {
        self.windows.seconds().max(0.001)
    }

    /// The time that rates are taken over: its windows, less the parts of the first and last that it did not reach.
    pub fn duration(&self) -> f64 {
        self.seconds().min(self.span.seconds()).max(0.001)
    }

    pub fn rate(&self) -> f64 {
        self.amount as f64 / self.duration()
    }

    /// The whole second that its first window lies in.
    pub fn first_second(&self) -> Span {
        let time = self.windows.hull().map_or(0, |windows| windows.start);
        let start = time - time.rem_euclid(SECOND);
        Span { start, end: start + SECOND }
    }

    pub fn footprint(&self) -> usize {
        4 * size_of::<Incident>()
            + 2 * self.subject.name().len()
            + self.windows.iter().len() * size_of::<Span>()
            + self.evidence.footprint()
    }
}

impl Merge for Incident {
    fn absorb(&mut self, other: &Incident) {
        self.span.join(other.span);
        self.windows.absorb(&other.windows);
        self.windows.compact(MOST_SPANS);
        self.amount += other.amount;
        self.evidence.absorb(&other.evidence);
    }
}
