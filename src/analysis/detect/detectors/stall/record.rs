//! A stall, as it is noted.

use super::suspect::Suspect;
use crate::analysis::detect::busy::BY_CROWDS_US;
use crate::analysis::detect::evidence::{COMMANDS, Figure, KEYS, SCRIPTS};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::decode::session::Blame;
use crate::time::{MILLISECOND, Nanos, Span};

pub const KIND: &str = "stall";
pub const STALLS: Figure = Figure::Sum("stalls");
pub const VICTIMS: Figure = Figure::Sum("victims");
pub const LOST_US: Figure = Figure::Sum("lost_us");
/// The stalls in which the server answered `BUSY`.
pub const BY_SCRIPTS: Figure = Figure::Sum("by_scripts");
/// The stalls that the host cannot have caused.
pub const SURE: Figure = Figure::Sum("sure");
pub const LONGEST_US: Figure = Figure::Peak("longest_us");
pub const MOST_CONNECTIONS: Figure = Figure::Peak("most_connections");

/// Two and a half times Redis's own default for a slow command, and beyond a scheduler's hiccup.
pub const STALL: Nanos = 25 * MILLISECOND;

pub struct Stall<'a> {
    pub span: Span,
    /// The calls of one command that are to blame. Without any, the host is.
    pub culprits: Vec<&'a Suspect>,
    /// Less likely causes.
    pub possible: Vec<&'a Suspect>,
    /// The culprits are on several connections.
    pub is_by_crowd: bool,
    /// The culprits', or else the victims'.
    pub hosts: Vec<Host>,
    pub victims: u64,
    pub lost: Nanos,
    pub connections: usize,
    pub is_by_script: bool,
    /// Otherwise it is noted each second, and adds to no sum before its end.
    pub has_ended: bool,
}

impl Stall<'_> {
    pub fn incident(&self, server: &str, window: &Window) -> Incident {
        let length_us = (self.span.end - self.span.start) as u64 / 1000;
        let amount = length_us * u64::from(self.has_ended);
        let culprit = self.culprits.first();
        // Of a transaction with several commands that can be slow, the packets give only the sum.
        let is_transaction = culprit.is_some_and(|it| it.ran_in_exec) && self.possible.iter().any(|it| it.ran_in_exec);
        let subject = match culprit {
            _ if is_transaction => Subject::Command("EXEC".into()),
            Some(culprit) => Subject::Command(culprit.command.name.clone()),
            None => Subject::Server(server.into()),
        };
        let named = if culprit.is_some() { &self.culprits } else { &self.possible };
        let common = |name: fn(&Suspect) -> &Option<Subject>| {
            let first = name(named.first()?).clone()?;
            (!is_transaction && named.iter().all(|it| name(it).as_ref() == Some(&first))).then_some((first, 1))
        };
        let others = self.possible.iter().chain(culprit.filter(|_| is_transaction));
        Incident::new(KIND, subject, window, self.span, amount)
            .on(server)
            .under_way(self.span.into())
            .by(self.hosts.iter().map(|&host| (host, 1)))
            .listing(KEYS, culprit.and(common(|it| &it.key)))
            .listing(SCRIPTS, common(|it| &it.script))
            .listing(COMMANDS, others.map(|it| (Subject::Command(it.command.name.clone()), 1)))
            .with(STALLS, self.has_ended.into())
            .with(VICTIMS, self.victims)
            .with(LOST_US, self.lost.max(0) as u64 / 1000)
            .with(BY_SCRIPTS, self.is_by_script.into())
            .with(SURE, (self.is_by_script || culprit.is_some_and(|it| it.blame == Blame::Sure)).into())
            .with(BY_CROWDS_US, if self.is_by_crowd { amount } else { 0 })
            .with(LONGEST_US, length_us)
            .with(MOST_CONNECTIONS, self.connections as u64)
    }
}
