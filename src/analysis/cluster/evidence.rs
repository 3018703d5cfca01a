//! Tells from traffic alone whether servers are cluster nodes.

use crate::analysis::pattern::OTHER;
use crate::analysis::summary::{Load, Summary};
use crate::decode::key::SLOTS;
use std::collections::{BTreeMap, BTreeSet};

/// How unlikely chance must be as the reason that a server leaves a stretch of slots alone.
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

    let has_redirected = |name: &str| {
        summary.slots[name].values().any(|load| load.redirects > 0) && summary.errors.get("REDIRECT").is_none()
    };
    let was_named = |name: &str| summary.owners.values().any(|(_, owner)| owner == name);
    let is_apart =
        |slots: &[u16]| 10 * slots.iter().filter(|&&slot| users[usize::from(slot) % SLOTS] > 1).count() <= slots.len();
    let is_proven = |(name, _): &(&str, Vec<u16>)| has_redirected(name) || was_named(name) || ranged.contains(*name);
    // A standalone Valkey accepts `READONLY`, so that is no sign.
    let asks_for_map = ["CLUSTER SLOTS", "CLUSTER SHARDS", "CLUSTER NODES", "ASKING"]
        .iter()
        .filter_map(|name| summary.commands.get(*name));
    let is_cluster = summary.quality.counters.gossip_connections > 0
        || asks_for_map.into_iter().any(|usage| usage.counts.count > usage.counts.errors + usage.counts.unpaired)
        || servers.iter().any(is_proven);

    if !is_cluster {
        return summary.owners.iter().map(|(&slot, (_, owner))| (slot, owner.as_str())).collect();
    }
    let strays = strays(summary, &ranged);
    let members: Vec<_> = servers
        .iter()
        .filter(|server| is_proven(server) || is_apart(&server.1) && !strays.contains(server.0))
        .collect();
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

/// The servers that keep to ranges of slots.
pub fn ranged_servers(summary: &Summary) -> BTreeSet<String> {
    let known = summary.hidden_slots.iter().flat_map(|hidden| hidden.ranged_servers.iter().cloned());
    let order = Order::new(summary);
    let keeps_to_ranges = |(name, slots): &(&&str, &Vec<u16>)| {
        let (changes, by_chance) = order.changes(name);
        leaves_a_stretch(slots) || by_chance >= 64.0 && 8.0 * changes <= by_chance
    };
    order.slots.iter().filter(keeps_to_ranges).map(|(name, _)| name.to_string()).chain(known).collect()
}

/// The servers whose slots lie scattered among the others', or inside the ranges of nodes, as no node's do.
fn strays<'a>(summary: &'a Summary, nodes: &BTreeSet<String>) -> BTreeSet<&'a str> {
    let order = Order::new(summary);
    let mut is_in_a_range = vec![false; SLOTS];
    for slots in nodes.iter().filter_map(|name| order.slots.get(name.as_str())) {
        let steps = slots.windows(2).map(|pair| usize::from(pair[0])..usize::from(pair[1]));
        steps
            .filter(|step| step.len() <= super::aliases::longest_step(slots.len()))
            .for_each(|step| is_in_a_range[step].fill(true));
    }
    let is_stray = |(name, slots): &(&&str, &Vec<u16>)| {
        let (changes, by_chance) = order.changes(name);
        let inside = slots.iter().filter(|&&slot| is_in_a_range[usize::from(slot)]).count();
        by_chance >= 16.0 && 2.0 * changes >= by_chance || 2 * inside > slots.len()
    };
    order.slots.iter().filter(is_stray).map(|(name, _)| *name).collect()
}

/// The slots that were served, by their real numbers. It is empty where those are hidden.
struct Order<'a> {
    slots: BTreeMap<&'a str, Vec<u16>>,
    /// For each slot, how many of the lower ones were served by anyone.
    below: Vec<usize>,
    all: usize,
}

impl<'a> Order<'a> {
    fn new(summary: &'a Summary) -> Self {
        let numbers = summary.slot_numbers();
        let mut is_used = vec![false; SLOTS];
        let mut slots = BTreeMap::new();
        for ((name, loads), numbers) in summary.slots.iter().zip(numbers.iter().cycle()) {
            let mut own: Vec<_> = served(loads).into_iter().map(|slot| numbers[usize::from(slot) % SLOTS]).collect();
            own.sort_unstable();
            own.iter().for_each(|&slot| is_used[usize::from(slot)] = true);
            slots.insert(name.as_str(), own);
        }
        let below = is_used.iter().scan(0, |count, &used| Some(std::mem::replace(count, *count + usize::from(used))));
        Order { slots, below: below.collect(), all: is_used.iter().filter(|&&used| used).count() }
    }

    /// How often another server's slot lies between two of this one's, and how often it would by chance.
    fn changes(&self, name: &str) -> (f64, f64) {
        let own = &self.slots[name];
        let place = |slot: u16| self.below[usize::from(slot)];
        let changes = own.windows(2).filter(|pair| place(pair[1]) > place(pair[0]) + 1).count();
        (changes as f64, own.len() as f64 * (1.0 - own.len() as f64 / self.all.max(1) as f64))
    }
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
