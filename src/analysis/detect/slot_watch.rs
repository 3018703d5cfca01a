//! Counts each window's slots, and looks into the busy ones. `hot_slot`, `hot_tag` and `imbalance` judge what it sees.

use super::detector::Detector;
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{self, EXPLAINS, WIDE_TAG_KEYS};
use super::window::{Senders, Span, Window};
use super::{hot_tag, imbalance};
use crate::analysis::stats::{Access, Chunk, Names, ServerId};
use crate::analysis::summary::{Distinct, Merge, Top};
use crate::decode::key::{self, SLOTS};
use crate::decode::session::Together;
use crate::units::share;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A slot is looked into once it has this many uses and this fraction of its server's.
const WATCH_USES: u32 = 16;
const WATCH_FRACTION: u64 = 8;
const MOST_WATCHED: usize = 128;

pub struct SlotWatch {
    cells: Box<[Cell; SLOTS]>,
    watched: Vec<Watched>,
    is_used: bool,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    uses: u32,
    server: ServerId,
    /// The number of its entry in `watched`, plus one.
    watched: u16,
}

struct Watched {
    server: ServerId,
    uses: u64,
    span: Span,
    senders: Senders,
    keys: Top<Vec<u8>, u64>,
    key_place: usize,
    tags: Top<Vec<u8>, u64>,
    patterns: BTreeMap<Arc<str>, u64>,
    crossing_commands: BTreeMap<&'static str, u64>,
    together: Together,
    heat: SlotHeat,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SlotHeat {
    pub slot: u16,
    pub server_operations: u64,
    pub keys: Distinct,
    /// Where the uses would go under a narrower tag.
    pub narrowed: BTreeMap<u16, u64>,
}

impl SlotHeat {
    pub(super) fn conceal(&mut self, alias: &dyn Fn(u16) -> u16, register_order: &[u16]) {
        self.slot = alias(self.slot);
        self.keys.reorder(register_order);
        self.narrowed = self.narrowed.iter().map(|(&slot, &uses)| (alias(slot), uses)).collect();
    }
}

impl Merge for SlotHeat {
    fn absorb(&mut self, other: &SlotHeat) {
        self.server_operations += other.server_operations;
        self.keys.add_all(&other.keys);
        self.narrowed.absorb(&other.narrowed);
    }
}

impl Default for SlotWatch {
    fn default() -> Self {
        SlotWatch { cells: Box::new([Cell::default(); SLOTS]), watched: Vec::new(), is_used: false }
    }
}

impl Detector for SlotWatch {
    fn observe(&mut self, counted: &Chunk, window: &Window) {
        self.is_used |= !counted.accesses.is_empty();
        for access in counted.accesses.iter().filter(|access| !access.mark.class.is_redirect()) {
            let cell = &mut self.cells[usize::from(access.facts.slot) % SLOTS];
            cell.uses = cell.uses.saturating_add(1);
            cell.server = access.server;
            if cell.watched == 0
                && cell.uses >= WATCH_USES
                && u64::from(cell.uses) * WATCH_FRACTION >= window.of(access.server).operations()
                && self.watched.len() < MOST_WATCHED
            {
                self.watched.push(Watched::new(access.server, access.facts.slot));
                cell.watched = self.watched.len() as u16;
            }
            if let Some(slot) = self.watched.get_mut(usize::from(cell.watched).wrapping_sub(1)) {
                slot.add(access, counted.names);
            }
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        if !std::mem::take(&mut self.is_used) {
            return;
        }
        for slot in self.watched.drain(..) {
            let uses = self.cells[usize::from(slot.heat.slot)].uses.into();
            slot.incident(uses, window, names).into_iter().for_each(|incident| found.add(incident));
        }
        let used = self
            .cells
            .iter()
            .zip(0..)
            .filter(|(cell, _)| cell.uses > 0)
            .map(|(cell, slot)| (cell.server, slot, cell.uses.into()));
        imbalance::in_window(used, window, names).into_iter().for_each(|incident| found.add(incident));
        self.cells.fill(Cell::default());
    }
}

impl Watched {
    fn new(server: ServerId, slot: u16) -> Self {
        let mut heat = SlotHeat { slot, ..SlotHeat::default() };
        heat.keys.is_estimate = true;
        let (span, senders, patterns, crossing_commands, together) = Default::default();
        Watched {
            server,
            uses: 0,
            span,
            senders,
            keys: Top::new(64),
            key_place: 0,
            tags: Top::new(16),
            patterns,
            crossing_commands,
            together,
            heat,
        }
    }

    fn add(&mut self, access: &Access, names: Names) {
        self.uses += 1;
        self.span.add(access.exchange.request.time);
        self.senders.add(access.exchange.link.client.host);
        let uses = self.keys.row_near(&mut self.key_place, access.name);
        if *uses == 0 {
            self.heat.keys.add(xxhash_rust::xxh3::xxh3_64(access.name));
        }
        *uses += 1;
        let pattern = names.pattern(access.facts.pattern);
        match self.patterns.get_mut(pattern) {
            Some(uses) => *uses += 1,
            None => drop(self.patterns.insert(pattern.clone(), 1)),
        }
        if access.facts.has_tag
            && let Some(tag) = key::tag(access.name)
        {
            *self.tags.row(tag) += 1;
            let slot = hot_tag::narrowed_slot(access.name, pattern);
            *self.heat.narrowed.entry(slot).or_default() += 1;
            if let Some(command) = self.together.crosses(access.exchange, slot) {
                *self.crossing_commands.entry(command).or_default() += 1;
            }
        }
    }

    fn incident(mut self, uses: u64, window: &Window, names: Names) -> Option<Incident> {
        self.heat.server_operations = window.of(self.server).operations();
        let keys = self.keys.ranked();
        let tags = self.tags.ranked();
        let explains = |(_, count, missed): &(&Vec<u8>, &u64, u64)| share(**count + missed, self.uses) >= EXPLAINS;
        if !thresholds::is_hot(uses, self.heat.server_operations, window.seconds()) || keys.first().is_none_or(explains)
        {
            return None;
        }
        let (kind, subject) = match tags.first().filter(|tag| explains(tag) && self.heat.keys.count() >= WIDE_TAG_KEYS)
        {
            Some((tag, ..)) => (Kind::HotHashTag, key::text(tag).into_owned()),
            None => (Kind::HotSlot, self.heat.slot.to_string()),
        };
        Some(Incident {
            server: Some(names.server(self.server).into()),
            clients: self.senders.counts(),
            commands: self.crossing_commands.iter().map(|(name, &count)| (name.to_string(), count)).collect(),
            keys: keys.iter().map(|(name, count, _)| (key::text(name).into_owned(), **count)).collect(),
            patterns: self.patterns.iter().map(|(name, &count)| (name.to_string(), count)).collect(),
            ..Incident::new(kind, subject, window, self.span, uses, Evidence::HotSlot(self.heat.clone()))
        })
    }
}
