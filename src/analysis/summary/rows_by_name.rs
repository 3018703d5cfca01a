//! A table whose rows keep their places, so that the next use of a row needs no hashing.

use indexmap::{Equivalent, IndexMap};
use std::hash::Hash;

pub type RowsByName<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// Where a row is. It looks at `place` first, and leaves the answer there.
#[inline(always)]
pub fn index_near<K, V, Q: Hash + Equivalent<K> + ?Sized>(
    rows: &RowsByName<K, V>,
    place: &mut usize,
    name: &Q,
) -> Option<usize> {
    if rows.get_index(*place).is_none_or(|(there, _)| !name.equivalent(there)) {
        *place = search(rows, name)?;
    }
    Some(*place)
}

#[inline(never)]
fn search<K, V, Q: Hash + Equivalent<K> + ?Sized>(rows: &RowsByName<K, V>, name: &Q) -> Option<usize> {
    rows.get_index_of(name)
}
