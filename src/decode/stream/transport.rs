//! What a source keeps for each connection.

use super::piece::{Path, Piece, Side};
use crate::time::Nanos;

/// Takes the next piece of one side.
pub trait Deliver: FnMut(Side, Piece<&[u8]>) {}

impl<F: FnMut(Side, Piece<&[u8]>)> Deliver for F {}

/// A source whose pieces come in order holds nothing back, and needs only the first two methods.
pub trait Transport {
    /// What the source finds a connection by.
    type Key: Copy + Eq + std::hash::Hash;

    /// All keys that the connection was named by.
    fn keys(&self) -> impl Iterator<Item = Self::Key>;
    fn path(&self) -> Path;

    /// Whether it was asked for and never taken up, as in a flood of SYNs.
    fn is_half_open(&self) -> bool {
        false
    }

    /// The bytes that wait for others.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Delivers those that have waited long enough, or with `force` all.
    fn release(&mut self, _now: Nanos, _force: bool, _out: &mut impl Deliver) {}

    /// Delivers all that is left, at the end of the connection or of the capture.
    fn flush(&mut self, _out: &mut impl Deliver) {}
}
