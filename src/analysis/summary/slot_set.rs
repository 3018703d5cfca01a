//! A set of cluster slots.

use crate::decode::key::SLOTS;

pub struct SlotSet([u64; SLOTS / 64]);

impl SlotSet {
    pub fn has(&self, slot: u16) -> bool {
        self.0[usize::from(slot) % SLOTS / 64] >> (slot % 64) & 1 == 1
    }

    pub fn meets(&self, other: &SlotSet) -> bool {
        self.0.iter().zip(other.0).any(|(ours, theirs)| ours & theirs != 0)
    }
}

impl FromIterator<u16> for SlotSet {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> Self {
        let mut words = [0; SLOTS / 64];
        slots.into_iter().for_each(|slot| words[usize::from(slot) % SLOTS / 64] |= 1 << (slot % 64));
        SlotSet(words)
    }
}
