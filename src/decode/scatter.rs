//! A hash of a number that costs one multiplication, and is the same in every run.

/// One of so many places. By the golden ratio, so the numbers of any fixed step reach all of them alike.
#[inline(always)]
pub fn scatter(number: u64, places: usize) -> usize {
    ((u128::from(number.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * places as u128) >> 64) as usize
}
