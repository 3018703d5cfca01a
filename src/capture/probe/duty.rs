//! When to watch, if not all the time.

use crate::time::{Nanos, SECOND};

/// One turn of each period is watched. It is another each time, so that nothing that recurs is always missed.
#[derive(Clone, Copy, Debug)]
pub struct Duty {
    pub turns: u32,
}

impl Duty {
    pub const TURN: Nanos = 3 * SECOND;
    pub const MOST_TURNS: u32 = 20;

    /// `age` counts from the first turn, which is watched.
    pub fn watches(self, age: Nanos) -> bool {
        let Ok(turn) = u64::try_from(age.div_euclid(Duty::TURN)) else { return false };
        let turns = u64::from(self.turns);
        let chosen = |period: u64| xxhash_rust::xxh3::xxh3_64(&period.to_le_bytes()) % turns;
        turn % turns == if turn < turns { 0 } else { chosen(turn / turns) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_period_has_one_turn_and_no_place_in_it_is_left_out() {
        let watched: Vec<_> = (-1..1000).filter(|turn| Duty { turns: 10 }.watches(turn * Duty::TURN + 1)).collect();
        assert!(watched[0] == 0 && watched.iter().map(|turn| turn / 10).eq(0..100));
        assert!((0..10).all(|place| watched.iter().any(|turn| turn % 10 == place)));
    }
}
