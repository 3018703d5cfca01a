//! How far the cost of a command on one key lies from its family's mean: one long list among short ones.

use super::families::{DRIFT, Family};
use hashbrown::HashMap;

const MOST: usize = 8192;
/// So many of the latest uses weigh on a member's spread.
const MEMORY: f64 = 32.0;

/// Of all servers.
#[derive(Default)]
pub struct Members(HashMap<u64, Member>);

#[derive(Clone, Copy)]
pub struct Member {
    pub offset: f64,
    /// The variance of that offset, and of single uses around it.
    pub doubt: f64,
    pub spread: f64,
    pub uses: u32,
    is_recent: bool,
}

impl Members {
    pub fn get(&self, id: u64, family: &Family) -> Member {
        let [doubt, spread] = [0.5 * family.spread; 2];
        self.0.get(&id).copied().unwrap_or(Member { offset: 0.0, doubt, spread, uses: 0, is_recent: true })
    }

    /// When there are too many, those stay that were used again since the last time.
    pub fn set(&mut self, id: u64, member: Member) {
        self.0.insert(id, member);
        if self.0.len() > MOST {
            while self.0.len() > MOST / 2 {
                self.0.retain(|_, member| std::mem::take(&mut member.is_recent) && member.uses > 1);
            }
        }
    }
}

impl Member {
    /// After a round with `count` of it, whose time was off by `surprise` times its `variance`.
    pub fn after_round(self, count: f64, surprise: f64, variance: f64) -> Member {
        let offset = self.offset + surprise * count * self.doubt;
        let left = |part: f64| (1.0 - count * part / variance).max(0.0);
        let spread = count * (surprise * self.spread).powi(2) + self.spread * left(self.spread);
        Member {
            offset,
            doubt: self.doubt * left(count * self.doubt) + (DRIFT * offset).powi(2),
            spread: self.spread + (spread - self.spread) / MEMORY,
            uses: self.uses.saturating_add(1),
            is_recent: true,
        }
    }
}
