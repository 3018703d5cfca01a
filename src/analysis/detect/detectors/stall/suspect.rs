//! Which of the commands that waited through a silence could have caused it.

use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::HUGE_BYTES;
use crate::decode::command::{Command, Purpose, Role};
use crate::decode::session::Exchange;
use crate::printable;

/// A command that was this often quick has shown what it costs.
const ROUTINE: u8 = 20;
const CELLS: usize = 4096;

pub struct Suspect {
    pub command: &'static Command,
    pub key: Option<Subject>,
    pub script: Option<Subject>,
    pub grounds: Grounds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Grounds {
    /// It can be slow and was seldom seen, or it moved much data.
    Strong,
    /// It is cheap as a rule, but it can free a large value, or was never seen before.
    Fair,
    /// It was often quick, but it may have met a large key.
    Weak,
    /// It can be slow, and a transaction ran it. It is to blame if that is.
    Queued,
}

/// How often each command or script was answered promptly.
pub struct Precedents {
    cells: Box<[u8; CELLS]>,
    all: u8,
}

impl Default for Precedents {
    fn default() -> Self {
        Precedents { cells: Box::new([0; CELLS]), all: 0 }
    }
}

impl Precedents {
    /// `pattern` is a hash of that of its first key.
    #[inline(always)]
    pub fn add(&mut self, exchange: &Exchange, pattern: u64) {
        let cell = &mut self.cells[cell(exchange, pattern)];
        *cell = cell.saturating_add(1);
        self.all = self.all.saturating_add(1);
    }

    pub fn suspect(&self, exchange: &Exchange, pattern: u64) -> Option<Box<Suspect>> {
        let request = &exchange.request;
        let command = request.command;
        let precedents = self.cells[cell(exchange, pattern)];
        let is_huge = request.bytes + exchange.answer.map_or(0, |answer| answer.bytes) >= HUGE_BYTES;
        let can_free = command.is_usually_quick && command.role != Role::Publish || command.name.ends_with("STORE");
        let is_new = precedents == 0 && self.all >= ROUTINE && request.names.key_count() > 0;
        // At the start of a capture, few precedents say little.
        let is_script = command.purpose == Purpose::Script;
        let grounds = match command.can_be_slow {
            _ if request.ran_in_exec && (command.can_be_slow || is_huge) => Grounds::Queued,
            _ if request.ran_in_exec => return None,
            _ if is_huge => Grounds::Strong,
            true if is_script && self.all < ROUTINE => Grounds::Weak,
            true if is_script && 4 * u16::from(precedents) >= self.all.into() => return None,
            true if precedents < ROUTINE => Grounds::Strong,
            _ if can_free || is_new => Grounds::Fair,
            true if !is_script => Grounds::Weak,
            _ => return None,
        };
        Some(Suspect::of(exchange, grounds))
    }
}

impl Suspect {
    pub fn of(exchange: &Exchange, grounds: Grounds) -> Box<Suspect> {
        let key = exchange.keys().next().map(|key| Subject::key(key.name));
        let script = exchange.request.script().map(|name| Subject::Script(printable::text(name).into()));
        Box::new(Suspect { command: exchange.request.command, key, script, grounds })
    }
}

/// A string that takes the place of a large value frees it, so stores are told apart by their pattern.
#[inline(always)]
fn cell(exchange: &Exchange, pattern: u64) -> usize {
    let command = exchange.request.command;
    let variant = match command.purpose {
        Purpose::Store => pattern,
        Purpose::Script => xxhash_rust::xxh3::xxh3_64(exchange.request.script().unwrap_or_default()),
        _ => 0,
    };
    (command.id ^ variant as usize) % CELLS
}
