//! A node may announce another address than the one it was captured at. The slots that it serves tell which it is.

use crate::analysis::summary::{Load, Summary};
use crate::decode::key::SLOTS;
use std::collections::{BTreeMap, BTreeSet};

/// By the slots' real numbers.
type Loads = BTreeMap<u16, Load>;

/// The longest distance between two of so many served slots that still lies within one range.
pub fn longest_step(slots: usize) -> usize {
    (20 * SLOTS / slots.max(1)).min(SLOTS / 16)
}

/// Gives the slots of owners that are not in the capture to the servers that they turn out to be. `number` gives the
/// real number of each of the summary's slots, as `claims` has them. With `is_list`, the claims are a list of all nodes.
pub fn resolve<'a>(
    claims: &mut BTreeMap<u16, &'a str>,
    summary: &'a Summary,
    number: impl Fn(u16) -> u16,
    is_list: bool,
) {
    let mut strangers = BTreeMap::<&str, BTreeSet<u16>>::new();
    for (&slot, &name) in claims.iter().filter(|(_, name)| !summary.slots.contains_key(**name)) {
        strangers.entry(name).or_default().insert(slot);
    }
    let named: BTreeSet<&str> = claims.values().copied().collect();
    let knows_order = summary.slot_numbers().is_some();
    let mut best = BTreeMap::<&str, (u64, &str)>::new();
    // A list leaves the servers that it does not name. `MOVED` names those that the traffic shows as well.
    for (server, loads) in
        summary.slots.iter().filter(|(name, _)| !strangers.is_empty() && named.contains(name.as_str()) != is_list)
    {
        let loads: Loads = loads.iter().map(|(&slot, &load)| (number(slot), load)).collect();
        let names: Vec<_> = match is_list {
            true => listed_as(&loads, claims).into_iter().filter(|name| strangers.contains_key(name)).collect(),
            false => {
                strangers.iter().filter(|(_, slots)| is_target(&loads, slots, knows_order)).map(|it| *it.0).collect()
            }
        };
        // Its replica serves the same slots, and takes no writes.
        let writes = summary.servers.get(server).map_or(0, |row| row.usage.counts.writes);
        for name in names {
            let entry = best.entry(name).or_default();
            *entry = (*entry).max((writes, server));
        }
    }
    claims.values_mut().for_each(|name| *name = best.get(name).map_or(name, |it| it.1));
}

/// The node that owns nine in ten of the slots that a server served.
fn listed_as<'a>(loads: &Loads, owners: &BTreeMap<u16, &'a str>) -> Option<&'a str> {
    let served: Vec<_> = loads.iter().filter(|(_, load)| load.served() > 0).map(|(slot, _)| owners.get(slot)).collect();
    let mut votes = BTreeMap::<&str, usize>::new();
    served.iter().flatten().for_each(|name| *votes.entry(name).or_default() += 1);
    votes.into_iter().find(|(_, votes)| 10 * votes >= 9 * served.len()).map(|(name, _)| name)
}

/// Whether a server is the one that these slots were redirected to: it served one, or those around each.
fn is_target(loads: &Loads, slots: &BTreeSet<u16>, knows_order: bool) -> bool {
    let own = || slots.iter().filter_map(|slot| loads.get(slot));
    let is_served = |(_, load): &(&u16, &Load)| load.served() > 0;
    let is_enclosed = |&slot: &u16| {
        let neighbours = loads.range(..slot).rfind(is_served).zip(loads.range(slot..).find(is_served));
        neighbours.is_some_and(|((below, _), (above, _))| usize::from(above - below) <= longest_step(loads.len()))
    };
    // No server redirects to itself.
    own().all(|load| load.redirects == 0) && (own().next().is_some() || knows_order && slots.iter().all(is_enclosed))
}
