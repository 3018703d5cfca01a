//! Follows which keys must share a slot: those of one command, and those of one transaction.

use super::event::Exchange;

#[derive(Default)]
pub struct Together {
    /// The connection and the unit of the command or transaction at hand, and its first slot.
    group: Option<(u32, u32)>,
    slot: Option<u16>,
}

impl Together {
    /// Takes the slot of each key in turn. Names the command, once, whose keys turn out to lie in two.
    #[inline]
    pub fn crosses(&mut self, exchange: &Exchange, slot: u16) -> Option<&'static str> {
        let request = &exchange.request;
        let group = Some((exchange.link.id, exchange.unit));
        if std::mem::replace(&mut self.group, group) != group {
            self.slot = Some(slot);
        }
        self.slot
            .take_if(|first| *first != slot)
            .map(|_| if request.ran_in_exec { "EXEC" } else { &request.command.name })
    }
}
