//! The commands that were used on one key.

use crate::analysis::summary::{SharedNames, Shares};
use crate::decode::command::Variant;
use crate::decode::session::Request;

/// A command's id, or from [`FIRST_VARIANT`] on a [`Variant`].
#[derive(Clone, Copy, PartialEq)]
pub struct Verb(u16);

const FIRST_VARIANT: u16 = u16::MAX - Variant::ALL.len() as u16;
const MOST: usize = 64;

impl Verb {
    #[inline(always)]
    pub fn of(request: &Request) -> Verb {
        match request.variant {
            Some(variant) => Verb(FIRST_VARIANT + variant as u16),
            None => Verb(request.command.id.min(usize::from(FIRST_VARIANT - 1)) as u16),
        }
    }

    /// `commands` holds the name of each id.
    fn name<'a>(self, commands: &[&'a str]) -> Option<&'a str> {
        match self.0.checked_sub(FIRST_VARIANT) {
            Some(variant) => Some(Variant::ALL[usize::from(variant)].name()),
            None => commands.get(usize::from(self.0)).copied(),
        }
    }
}

/// Each with its uses, and those of them that came to nothing.
#[derive(Clone, Default)]
pub struct Verbs(Vec<(Verb, [u64; 2])>);

impl Verbs {
    #[inline]
    pub fn add(&mut self, verb: Verb, is_vain: bool) {
        match self.0.iter().position(|row| row.0 == verb) {
            Some(place) => self.0[place].1 = [self.0[place].1[0] + 1, self.0[place].1[1] + u64::from(is_vain)],
            None => self.0.extend((self.0.len() < MOST).then_some((verb, [1, is_vain.into()]))),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(Verb, [u64; 2])>()
    }

    /// All uses, and those in vain. `commands` holds the name of each id.
    pub fn by_name<const N: usize>(&self, commands: &[&str], names: &mut SharedNames) -> [Shares<N>; 2] {
        [0, 1].map(|kind| {
            let rows = self.0.iter().filter(|(_, uses)| uses[kind] > 0);
            Shares::new(rows.filter_map(|&(verb, uses)| Some((names.get(verb.name(commands)?), uses[kind]))), 0, 0)
        })
    }
}
