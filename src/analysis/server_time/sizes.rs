//! The sizes by which commands are told apart.

/// From this size on, even a command of constant complexity has a cost of its own.
pub const SIZABLE_BYTES: u64 = 2048;

/// Zero for what is small, and one more for each fourfold size.
#[inline]
pub fn size_class(bytes: u64) -> u32 {
    (bytes / SIZABLE_BYTES).checked_ilog2().map_or(0, |power| 1 + power / 2)
}
