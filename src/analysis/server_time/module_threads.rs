//! Which commands a server leaves to a module's threads. The main thread only hands those over, and goes on.

use super::round::ASLEEP;
use crate::decode::session::Exchange;
use crate::time::{Nanos, Span};
use std::collections::BTreeMap;

/// A command runs on threads once so many of its calls were overtaken.
const ENOUGH: u8 = 3;

#[derive(Default)]
pub struct ModuleThreads {
    /// Two requests that were answered, of which the second was sent after the first one's reply.
    in_turn: [Option<Span>; 2],
    /// How often each command was overtaken, by its id.
    overtaken: BTreeMap<usize, u8>,
}

impl ModuleThreads {
    /// Takes each exchange with the time that it waited, and says whether it ran on a module's thread.
    #[inline]
    pub fn have_run(&mut self, exchange: &Exchange, waited: Span) -> bool {
        let request = &exchange.request;
        let is_candidate = request.command.can_use_module_threads && !request.ran_in_exec;
        let has_run =
            is_candidate && (request.asks_for_module_thread() || self.keeps_being_overtaken(exchange, waited));
        if self.in_turn[1].is_none_or(|latest| waited.start > latest.end) {
            self.in_turn = [self.in_turn[1], Some(waited)];
        }
        has_run
    }

    /// One thread reads all that has arrived in each turn, so it cannot answer two later turns first.
    #[cold]
    fn keeps_being_overtaken(&mut self, exchange: &Exchange, waited: Span) -> bool {
        let is_later = |time: Nanos| time > waited.start + ASLEEP;
        let was_overtaken =
            matches!(self.in_turn, [Some(first), Some(second)] if is_later(first.start) && second.end < waited.end);
        let times = self.overtaken.entry(exchange.request.command.id).or_default();
        *times = times.saturating_add(was_overtaken.into());
        *times >= ENOUGH
    }
}
