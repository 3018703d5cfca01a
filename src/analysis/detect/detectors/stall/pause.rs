//! `CLIENT PAUSE` holds some commands or all, so it may leave no silence.

use super::record::{STALL, Stall};
use super::suspect::Suspect;
use crate::decode::Host;
use crate::decode::session::Exchange;
use crate::time::{Nanos, SECOND, Span};
use std::collections::HashSet;

/// The server looks ten times a second whether a pause is over, and then works off what it held.
const OVERRUN: Nanos = SECOND / 2;
const MOST_LINKS: usize = 4096;

pub struct Pause {
    command: Box<Suspect>,
    host: Host,
    /// From the command to the last reply that it held.
    span: Span,
    pub until: Nanos,
    victims: u64,
    lost: Nanos,
    links: HashSet<u32>,
}

impl Pause {
    pub fn new(exchange: &Exchange) -> Self {
        let start = exchange.request.time;
        Pause {
            command: Suspect::proven(exchange),
            host: exchange.link.client.host,
            span: Span { start, end: start },
            until: start,
            victims: 0,
            lost: 0,
            links: HashSet::new(),
        }
    }

    /// Says whether the pause held a request that waited for this time.
    pub fn holds(&mut self, link: u32, waited: Span) -> bool {
        let is_held = (self.span.start..self.until).contains(&waited.start) && waited.end - waited.start >= STALL;
        if is_held {
            self.span.add(waited.end);
            self.victims += 1;
            self.lost += waited.end - waited.start;
            if self.links.len() < MOST_LINKS {
                self.links.insert(link);
            }
        }
        is_held
    }

    pub fn is_over(&self, now: Nanos) -> bool {
        now - self.until >= OVERRUN
    }

    pub fn stall(&self) -> Option<Stall<'_>> {
        (self.victims > 0).then(|| Stall {
            span: self.span,
            culprits: vec![&self.command],
            possible: Vec::new(),
            is_by_crowd: false,
            hosts: vec![self.host],
            victims: self.victims,
            lost: self.lost,
            connections: self.links.len(),
            is_by_script: false,
            has_ended: true,
        })
    }
}
