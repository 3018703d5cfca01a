//! A stall, as it is noted.

use super::suspect::Suspect;
use crate::analysis::detect::evidence::{Figure, KEYS, SCRIPTS};
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::window::Window;
use crate::decode::Host;
use crate::time::{MILLISECOND, Nanos, Span};

pub const KIND: &str = "stall";
pub const STALLS: Figure = Figure::Sum("stalls");
pub const VICTIMS: Figure = Figure::Sum("victims");
pub const LOST_US: Figure = Figure::Sum("lost_us");
/// The stalls in which the server answered `BUSY`.
pub const BY_SCRIPTS: Figure = Figure::Sum("by_scripts");
pub const LONGEST_US: Figure = Figure::Peak("longest_us");
pub const MOST_CONNECTIONS: Figure = Figure::Peak("most_connections");

/// Two and a half times Redis's own default for a slow command, and beyond a scheduler's hiccup.
pub const STALL: Nanos = 25 * MILLISECOND;

pub struct Stall<'a> {
    pub span: Span,
    pub culprit: Option<&'a Suspect>,
    /// The culprit's, or else the victims'.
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
        let culprit = self.culprit;
        let subject = culprit.map_or(Subject::Server(server.into()), |it| Subject::Command(it.command.name.clone()));
        Incident::new(KIND, subject, window, self.span, length_us * u64::from(self.has_ended))
            .on(server)
            .under_way(self.span.into())
            .by(self.hosts.iter().map(|&host| (host, 1)))
            .listing(KEYS, culprit.and_then(|it| it.key.clone()).map(|key| (key, 1)))
            .listing(SCRIPTS, culprit.and_then(|it| it.script.clone()).map(|script| (script, 1)))
            .with(STALLS, self.has_ended.into())
            .with(VICTIMS, self.victims)
            .with(LOST_US, self.lost.max(0) as u64 / 1000)
            .with(BY_SCRIPTS, self.is_by_script.into())
            .with(LONGEST_US, length_us)
            .with(MOST_CONNECTIONS, self.connections as u64)
    }
}
