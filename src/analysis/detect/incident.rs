//! What detectors note. Names stand in the common fields and only numbers in the evidence, so redaction has one place.

use super::window::{Span, Window};
use super::{
    big_value, churn, expiry, hot_key, imbalance, redirects, retry_storm, slot_watch, stall, stampede, write_burst,
};
use crate::analysis::summary::Merge;
use crate::time::Nanos;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_OF_A_KIND: usize = 64;
const MOST_NAMES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Stall,
    RetryStorm,
    HotReadKey,
    HotWriteKey,
    BigValue,
    Stampede,
    HotHashTag,
    HotSlot,
    NodeImbalance,
    Redirects,
    ConnectionChurn,
    SynchronizedExpiry,
    WriteBurst,
}

impl Kind {
    pub const ALL: [Kind; 13] = {
        use Kind::*;
        [
            Stall,
            RetryStorm,
            HotReadKey,
            HotWriteKey,
            BigValue,
            Stampede,
            HotHashTag,
            HotSlot,
            NodeImbalance,
            Redirects,
            ConnectionChurn,
            SynchronizedExpiry,
            WriteBurst,
        ]
    };

    pub fn is_about_a_key(self) -> bool {
        matches!(self, Kind::HotReadKey | Kind::HotWriteKey | Kind::BigValue | Kind::Stampede)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

macro_rules! evidence {
    ($($variant:ident($evidence:ty),)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Evidence { $($variant($evidence),)* }

        impl Merge for Evidence {
            fn absorb(&mut self, other: &Evidence) {
                match (self, other) {
                    $((Evidence::$variant(ours), Evidence::$variant(theirs)) => ours.absorb(theirs),)*
                    _ => {}
                }
            }
        }
    };
}

evidence! {
    HotKey(hot_key::Heat),
    BigValue(big_value::Bulk),
    Stampede(stampede::Herds),
    Expiry(expiry::Deadlines),
    WriteBurst(write_burst::Burst),
    Stall(stall::Silences),
    RetryStorm(retry_storm::Retries),
    Churn(churn::Connections),
    HotSlot(slot_watch::SlotHeat),
    Imbalance(imbalance::Loads),
    Redirects(redirects::Detours),
}

impl Evidence {
    /// Hides the bits of keys' checksums and hashes that it holds.
    pub fn conceal(&mut self, alias: &dyn Fn(u16) -> u16, register_order: &[u16]) {
        match self {
            Evidence::HotKey(heat) => heat.conceal(alias),
            Evidence::Expiry(deadlines) => deadlines.conceal(register_order),
            Evidence::HotSlot(heat) => heat.conceal(alias, register_order),
            Evidence::Imbalance(loads) => loads.conceal(alias),
            Evidence::Redirects(detours) => detours.conceal(alias),
            Evidence::BigValue(_)
            | Evidence::Stampede(_)
            | Evidence::WriteBurst(_)
            | Evidence::Stall(_)
            | Evidence::RetryStorm(_)
            | Evidence::Churn(_) => {}
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub kind: Kind,
    pub subject: String,
    pub server: Option<String>,
    pub start: Nanos,
    pub end: Nanos,
    /// The length of the windows in which it was seen.
    pub seconds: f64,
    /// How much of it there was, in its kind's own unit: uses, bytes, refills and so on.
    pub amount: u64,
    /// What was involved, and how much.
    pub clients: BTreeMap<String, u64>,
    pub commands: BTreeMap<String, u64>,
    pub keys: BTreeMap<String, u64>,
    pub patterns: BTreeMap<String, u64>,
    pub evidence: Evidence,
}

impl Incident {
    pub(super) fn new(
        kind: Kind,
        subject: impl Into<String>,
        window: &Window,
        span: Span,
        amount: u64,
        evidence: Evidence,
    ) -> Self {
        let [clients, commands, keys, patterns] = Default::default();
        let subject = subject.into();
        let start = span.0;
        let end = span.1;
        let seconds = window.seconds();
        Incident {
            kind,
            subject,
            server: None,
            start,
            end,
            seconds,
            amount,
            clients,
            commands,
            keys,
            patterns,
            evidence,
        }
    }

    /// The time that rates are taken over: its windows, less the parts of the first and last that it did not reach.
    pub fn duration(&self) -> f64 {
        self.seconds.min(crate::time::seconds(self.end - self.start)).max(0.001)
    }

    pub fn rate(&self) -> f64 {
        self.amount as f64 / self.duration()
    }

    fn trim(&mut self) {
        for names in [&mut self.clients, &mut self.commands, &mut self.keys, &mut self.patterns] {
            if names.len() > MOST_NAMES {
                *names =
                    busiest(names).into_iter().take(MOST_NAMES).map(|(name, count)| (name.to_owned(), count)).collect();
            }
        }
    }
}

pub(super) fn busiest(names: &BTreeMap<String, u64>) -> Vec<(&str, u64)> {
    let mut names: Vec<_> = names.iter().map(|(name, &count)| (name.as_str(), count)).collect();
    names.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    names
}

impl Merge for Incident {
    fn absorb(&mut self, other: &Incident) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        self.seconds += other.seconds;
        self.amount += other.amount;
        self.clients.absorb(&other.clients);
        self.commands.absorb(&other.commands);
        self.keys.absorb(&other.keys);
        self.patterns.absorb(&other.patterns);
        self.evidence.absorb(&other.evidence);
        self.trim();
    }
}

/// One incident for each kind, subject and server, in that order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Incidents(Vec<Incident>);

impl Incidents {
    pub fn add(&mut self, mut incident: Incident) {
        match self.0.binary_search_by(|it| {
            (it.kind, &it.subject, &it.server).cmp(&(incident.kind, &incident.subject, &incident.server))
        }) {
            Ok(index) => self.0[index].absorb(&incident),
            Err(index) => {
                let kind = incident.kind;
                incident.trim();
                self.0.insert(index, incident);
                let of_kind = self.0.iter().enumerate().filter(|(_, it)| it.kind == kind);
                if let Some((least, _)) =
                    of_kind.clone().min_by_key(|(_, it)| it.amount).filter(|_| of_kind.count() > MOST_OF_A_KIND)
                {
                    self.0.remove(least);
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Incident> + Clone {
        self.0.iter()
    }
}

impl Merge for Incidents {
    fn absorb(&mut self, other: &Incidents) {
        other.iter().for_each(|incident| self.add(incident.clone()));
    }
}

impl FromIterator<Incident> for Incidents {
    fn from_iter<I: IntoIterator<Item = Incident>>(incidents: I) -> Self {
        let mut all = Incidents::default();
        incidents.into_iter().for_each(|incident| all.add(incident));
        all
    }
}
