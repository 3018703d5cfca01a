//! The requests that only a standalone server runs. Those whose keys lie in several slots are found elsewhere.

use crate::decode::command::{Args, Role, Topic};
use crate::decode::key;

/// As Redis 8 and Valkey 9 decide it, with one database.
pub fn fails_in_cluster(role: Role, args: &Args) -> bool {
    let all = 0..args.list.len();
    match role {
        Role::Standalone => true,
        Role::Select => args.integer(1).is_some_and(|db| db != 0),
        Role::Copy => all.skip(3).any(|at| args.is(at, "DB") && args.integer(at + 1).is_some_and(|db| db != 0)),
        Role::Sort => sorts_by_other_slots(args),
        Role::Subscribe(Topic::Shard) => {
            let slots = all.skip(1).filter_map(|at| args.get(at)).map(key::slot);
            slots.clone().min() != slots.max()
        }
        _ => false,
    }
}

fn sorts_by_other_slots(args: &Args) -> bool {
    let own_slot = args.get(1).map(key::slot);
    let is_elsewhere = |pattern: &[u8]| {
        let before_star = pattern.split(|&byte| byte == b'*').next().unwrap_or_default();
        before_star.len() < pattern.len() && key::tag(before_star).map(key::slot) != own_slot
    };
    let mut at = 2;
    while at < args.list.len() {
        let takes_a_pattern = args.is(at, "BY") || args.is(at, "GET");
        if takes_a_pattern && args.get(at + 1).is_some_and(is_elsewhere) {
            return true;
        }
        at += if takes_a_pattern || args.is(at, "STORE") { 2 } else { 1 };
    }
    false
}
