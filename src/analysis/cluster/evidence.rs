//! Tells from traffic alone whether servers are cluster nodes.

use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Load, Summary};
use crate::decode::key::SLOTS;
use std::collections::{BTreeMap, BTreeSet};

/// How unlikely chance must be as the reason that a server leaves a stretch of slots alone, or that two share none.
const CHANCE: f64 = 1e-9;

/// The owner of each slot that the traffic shows; empty if nothing speaks for a cluster.
pub fn claims(summary: &Summary) -> BTreeMap<u16, &str> {
    let ranged = ranged_servers(summary);
    let servers: Vec<(&str, Vec<u16>)> = summary
        .slots
        .iter()
        .filter(|(name, _)| *name != OTHER)
        .map(|(name, slots)| (name.as_str(), served(slots)))
        .collect();
    let mut users = vec![0_usize; SLOTS];
    servers.iter().flat_map(|(_, slots)| slots).for_each(|&slot| users[usize::from(slot) % SLOTS] += 1);
    let all_used = users.iter().filter(|&&count| count > 0).count();

    let has_redirected = |name: &str| {
        summary.slots[name].values().any(|load| load.redirects > 0) && summary.errors.get("REDIRECT").is_none()
    };
    let was_named = |name: &str| summary.owners.values().any(|(_, owner)| owner == name);
    let is_apart =
        |slots: &[u16]| 10 * slots.iter().filter(|&&slot| users[usize::from(slot) % SLOTS] > 1).count() <= slots.len();
    let avoids_others = |slots: &[u16]| {
        is_apart(slots)
            && (-(slots.len() as f64) * (all_used - slots.len()) as f64 / SLOTS as f64).exp() < CHANCE
            && slots.len() < SLOTS
    };
    let is_proven = |(name, slots): &(&str, Vec<u16>)| {
        has_redirected(name) || was_named(name) || ranged.contains(*name) || avoids_others(slots)
    };
    let asks_for_map = ["CLUSTER SLOTS", "CLUSTER SHARDS", "CLUSTER NODES", "ASKING", "READONLY"]
        .iter()
        .filter_map(|name| summary.commands.get(*name));
    let is_cluster = summary.quality.counters.gossip_connections > 0
        || asks_for_map.into_iter().any(|usage| usage.counts.count > usage.counts.errors + usage.counts.unpaired)
        || servers.iter().any(is_proven);

    let members: Vec<_> =
        servers.iter().filter(|server| is_proven(server) || is_cluster && is_apart(&server.1)).collect();
    let mut busiest: BTreeMap<u16, (u64, &str)> = BTreeMap::new();
    for (name, slots) in &members {
        for slot in slots {
            let claim = busiest.entry(*slot).or_default();
            *claim = (*claim).max((summary.slots[*name][slot].served(), name));
        }
    }
    // A replica serves the slots of its primary, and takes no writes.
    let writes = |name: &str| {
        summary
            .servers
            .get(name)
            .map_or(0, |server| server.usage.counts.writes.saturating_sub(server.usage.counts.redirects))
    };
    let is_primary = |(name, slots): &&&(&str, Vec<u16>)| {
        let wins = || 2 * slots.iter().filter(|slot| busiest[*slot].1 == *name).count() >= slots.len();
        is_apart(slots) || writes(name) > 0 || wins() && members.iter().all(|(other, _)| writes(other) == 0)
    };
    let primaries =
        members.iter().filter(is_primary).flat_map(|(name, slots)| slots.iter().map(move |&slot| (slot, *name)));
    // `MOVED` has the last word.
    primaries.chain(summary.owners.iter().map(|(&slot, (_, owner))| (slot, owner.as_str()))).collect()
}

fn served(slots: &BTreeMap<u16, Load>) -> Vec<u16> {
    slots.iter().filter(|(_, load)| load.served() > 0).map(|(&slot, _)| slot).collect()
}

/// The servers that keep to a range of slots.
pub fn ranged_servers(summary: &Summary) -> BTreeSet<String> {
    if let Some(hidden) = &summary.hidden_slots {
        return hidden.ranged_servers.clone();
    }
    summary.slots.iter().filter(|(_, slots)| leaves_a_stretch(&served(slots))).map(|(name, _)| name.clone()).collect()
}

/// Whether the slots leave a longer stretch alone than a standalone server's keys would.
fn leaves_a_stretch(slots: &[u16]) -> bool {
    let (Some(&first), Some(&last)) = (slots.first(), slots.last()) else { return false };
    let around = SLOTS - usize::from(last - first);
    let longest = slots.windows(2).map(|pair| usize::from(pair[1] - pair[0])).fold(around, usize::max);
    // Numbered keys hash less evenly than chance, so only a long stretch counts.
    longest >= SLOTS / 4
        && slots.len() >= 100
        && slots.len() as f64 * (1.0 - longest as f64 / SLOTS as f64).powi(slots.len() as i32 - 1) < CHANCE
}
