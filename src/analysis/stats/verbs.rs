//! The commands that were used on one key.

use crate::analysis::summary::{SharedNames, Shares};
use crate::decode::command::CLAIM;
use crate::decode::session::Request;

/// A command's id, or the number that stands for a claim.
#[derive(Clone, Copy, PartialEq)]
pub struct Verb(u16);

const CLAIMING: Verb = Verb(u16::MAX);
const MOST: usize = 64;

impl Verb {
    #[inline(always)]
    pub fn of(request: &Request) -> Verb {
        if request.is_claim { CLAIMING } else { Verb(request.command.id.min(usize::from(u16::MAX - 1)) as u16) }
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
        let name = |verb: Verb| if verb == CLAIMING { Some(&CLAIM) } else { commands.get(usize::from(verb.0)) };
        [0, 1].map(|kind| {
            let rows = self.0.iter().filter(|(_, uses)| uses[kind] > 0);
            Shares::new(rows.filter_map(|&(verb, uses)| Some((names.get(name(verb)?), uses[kind]))), 0, 0)
        })
    }
}
