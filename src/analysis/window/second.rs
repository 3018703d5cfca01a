//! One second of the capture: first open, and then closed for the detectors to read.

use super::attempts::{Attempts, Tried};
use super::busy_keys::{BusyKey, BusyKeys};
use super::busy_slot::BusySlot;
use super::busy_slots::BusySlots;
use super::channels::Channels;
use super::failures::Failures;
use super::hosts::Hosts;
use super::large_keys::LargeKeys;
use super::pattern_uses::{PatternUses, Patterns};
use super::spending::Spending;
use super::traffic::{ServerTraffic, Traffic};
use crate::analysis::stats::{Chunk, ServerId};
use crate::analysis::summary::Top;
use crate::time::{Nanos, SECOND, Span};

#[derive(Default)]
pub struct Window {
    /// Between whole seconds, so that the windows of different hosts line up, except at the capture's ends.
    pub span: Span,
    /// The start of the whole second.
    pub second: Nanos,
    /// Of the window before.
    pub before: Span,
    pub is_last: bool,
    /// By [`ServerId`].
    pub servers: Vec<Traffic>,
    pub busy_keys: Vec<BusyKey>,
    pub large_keys: LargeKeys,
    pub busy_slots: Vec<BusySlot>,
    pub patterns: Vec<PatternUses>,
    pub attempts: Top<u32, Tried>,
    pub channels: Channels,
    pub failures: Failures,
    pub hosts: Hosts,
    pub spending: Spending,
}

impl Window {
    pub fn server(&self, id: ServerId) -> &Traffic {
        &self.servers[usize::from(id)]
    }

    pub fn seconds(&self) -> f64 {
        self.span.seconds().max(0.001)
    }
}

#[derive(Default)]
pub struct OpenWindow {
    before: Span,
    servers: ServerTraffic,
    busy_keys: BusyKeys,
    large_keys: LargeKeys,
    slots: BusySlots,
    patterns: Patterns,
    attempts: Attempts,
    channels: Channels,
    failures: Failures,
    hosts: Hosts,
    spending: Spending,
}

impl OpenWindow {
    pub fn add(&mut self, chunk: &Chunk, span: Span) {
        for access in chunk.accesses {
            self.busy_keys.prefetch(access);
            self.slots.prefetch(access);
        }
        self.servers.add(chunk);
        self.busy_keys.add(chunk, &self.servers);
        self.large_keys.add(chunk);
        self.slots.add(chunk, &self.servers);
        self.patterns.add(chunk, span.end - SECOND);
        self.attempts.add(chunk);
        self.channels.add(chunk);
        self.failures.add(chunk);
        self.hosts.add(chunk, self.before);
        self.spending.add(chunk);
    }

    /// Leaves it ready for the next second.
    pub fn close(&mut self, span: Span, is_last: bool) -> Window {
        let busy_keys = self.busy_keys.take(&self.servers);
        let busy_slots = self.slots.take(&mut self.servers);
        Window {
            span,
            second: span.start - span.start.rem_euclid(SECOND),
            before: std::mem::replace(&mut self.before, span),
            is_last,
            servers: self.servers.take(),
            busy_keys,
            large_keys: std::mem::take(&mut self.large_keys),
            busy_slots,
            patterns: self.patterns.take(),
            attempts: self.attempts.take(),
            channels: std::mem::take(&mut self.channels),
            failures: std::mem::take(&mut self.failures),
            hosts: std::mem::take(&mut self.hosts),
            spending: std::mem::take(&mut self.spending),
        }
    }
}
