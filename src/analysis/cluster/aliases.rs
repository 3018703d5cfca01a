//! A node may announce another address than the one it was captured at. The slots that it serves tell which it is.

use crate::analysis::summary::{Load, Summary};
use crate::decode::key::SLOTS;
use std::collections::{BTreeMap, BTreeSet};

/// A slot lies within a server's range if it served one on each side, within so many of its usual steps.
const NEAR_STEPS: usize = 20;

/// Gives the slots of owners that are not in the capture to the servers that they turn out to be. `number` gives the
/// real number of each of the summary's slots, as `claims` has them.
pub fn resolve<'a>(
    claims: &mut BTreeMap<u16, &'a str>,
    summary: &'a Summary,
    number: impl Fn(u16) -> u16,
    is_complete: bool,
) {
    let mut strangers = BTreeMap::<&str, BTreeSet<u16>>::new();
    for (&slot, &name) in claims.iter().filter(|(_, name)| !summary.slots.contains_key(**name)) {
        strangers.entry(name).or_default().insert(slot);
    }
    if strangers.is_empty() {
        return;
    }
    let knows_order = summary.slot_numbers().is_some();
    let named: BTreeSet<&str> = claims.values().copied().collect();
    let owner_of = |slot: u16| claims.get(&slot).copied().filter(|name| strangers.contains_key(name));
    let mut best = BTreeMap::<&str, (u64, usize, &str)>::new();
    // A list of all nodes leaves the servers that it does not name. `MOVED` names those that the traffic shows as well.
    for (server, loads) in summary.slots.iter().filter(|(name, _)| named.contains(name.as_str()) != is_complete) {
        let loads: BTreeMap<u16, Load> = loads.iter().map(|(&slot, &load)| (number(slot), load)).collect();
        let mut votes = BTreeMap::<&str, usize>::new();
        let mut served = 0;
        for (&slot, _) in loads.iter().filter(|(_, load)| load.served() > 0 && load.redirects == 0) {
            served += 1;
            owner_of(slot).into_iter().for_each(|name| *votes.entry(name).or_default() += 1);
        }
        let writes = summary.servers.get(server).map_or(0, |row| row.usage.counts.writes);
        for (&name, slots) in &strangers {
            let votes = votes.get(name).copied().unwrap_or(0);
            let fits = match is_complete {
                true => votes > 0 && 10 * votes >= 9 * served,
                // No server redirects to itself.
                false if slots.iter().any(|slot| loads.get(slot).is_some_and(|load| load.redirects > 0)) => false,
                false => votes > 0 || knows_order && slots.iter().all(|&slot| encloses(&loads, slot)),
            };
            if fits {
                let entry = best.entry(name).or_default();
                // Its replica serves the same slots, and takes no writes.
                *entry = (*entry).max((writes, votes, server));
            }
        }
    }
    claims.values_mut().for_each(|name| *name = best.get(name).map_or(name, |it| it.2));
}

fn encloses(loads: &BTreeMap<u16, Load>, slot: u16) -> bool {
    let is_served = |(_, load): &(&u16, &Load)| load.served() > 0;
    let neighbours = loads.range(..slot).rfind(is_served).zip(loads.range(slot..).find(is_served));
    neighbours.is_some_and(|((below, _), (above, _))| {
        usize::from(above - below) <= (NEAR_STEPS * SLOTS / loads.len()).min(SLOTS / 16)
    })
}
