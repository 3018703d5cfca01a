//! Follows which keys must share a slot: those of one command, and those of one transaction.

use super::event::Exchange;
use crate::time::Nanos;

#[derive(Default)]
pub struct Together {
    /// The connection, time and address of the command or transaction at hand, and its first slot.
    group: (u32, Option<Nanos>, usize),
    slot: Option<u16>,
}

impl Together {
    /// Takes the slot of each key in turn. Names the command, once, whose keys turn out to lie in two.
    #[inline]
    pub fn crosses(&mut self, exchange: &Exchange, slot: u16) -> Option<&'static str> {
        let request = &exchange.request;
        let group =
            (exchange.link.id, request.sent, if request.ran_in_exec { 0 } else { std::ptr::from_ref(exchange).addr() });
        if std::mem::replace(&mut self.group, group) != group {
            self.slot = Some(slot);
        }
        self.slot
            .take_if(|first| *first != slot)
            .map(|_| if request.ran_in_exec { "EXEC" } else { &request.command.name })
    }
}
