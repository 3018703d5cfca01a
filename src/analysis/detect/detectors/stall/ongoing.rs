//! A silence that has not ended: what shows of it is requests that go on waiting, and clients that give up.

use super::record::Stall;
use super::silence::{SAME_TURN, STALLED_CONNECTIONS, STALLED_SENDS};
use super::suspect::Suspect;
use crate::decode::Host;
use crate::decode::session::Link;
use crate::time::{Nanos, SECOND, Span};
use std::collections::BTreeMap;

const SHORTEST: Nanos = SECOND / 2;
const MOST_LINKS: usize = 1024;

#[derive(Default)]
pub struct OngoingStall {
    /// The server's last reply.
    pub after: Nanos,
    /// From the first request that waits to the latest sign of waiting.
    span: Span,
    links: BTreeMap<u32, Host>,
    has_many_sends: bool,
    culprit: Option<(Nanos, Host, Box<Suspect>)>,
    /// It has grown since it was last noted.
    is_new: bool,
}

impl OngoingStall {
    pub fn new(after: Nanos) -> Self {
        OngoingStall { after, ..OngoingStall::default() }
    }

    pub fn add(&mut self, link: &Link, waited: Span, sends: u32, suspect: Option<Box<Suspect>>) {
        // A request that others have overtaken waits for a reason of its own.
        if waited.start < self.after - SAME_TURN {
            return;
        }
        self.span.join(Span { start: waited.start.max(self.after), end: waited.end });
        if self.links.len() < MOST_LINKS {
            self.links.insert(link.id, link.client.host);
        }
        self.has_many_sends |= sends as usize >= STALLED_SENDS && link.is_near_server != Some(false);
        if self.culprit.as_ref().is_none_or(|(sent, ..)| waited.start < *sent) {
            self.culprit = suspect.map(|it| (waited.start, link.client.host, it)).or(self.culprit.take());
        }
        self.is_new = true;
    }

    pub fn take_stall(&mut self) -> Option<Stall<'_>> {
        let is_new = std::mem::take(&mut self.is_new);
        let culprit = self.culprit.as_ref().filter(|(sent, ..)| *sent <= self.span.start + SAME_TURN);
        let has_victims =
            self.links.len() + usize::from(culprit.is_some()) >= STALLED_CONNECTIONS || self.has_many_sends;
        (is_new && has_victims && self.span.end - self.span.start >= SHORTEST).then(|| Stall {
            span: self.span,
            culprits: culprit.iter().map(|(.., suspect)| &**suspect).collect(),
            possible: Vec::new(),
            is_by_crowd: false,
            hosts: culprit.map_or_else(|| self.links.values().copied().collect(), |&(_, host, _)| vec![host]),
            victims: 0,
            lost: 0,
            connections: self.links.len(),
            is_by_script: false,
            has_ended: false,
        })
    }
}
