//! `node-imbalance`: a node carries several times the mean load of the others.

use super::finding::{Context, Verdict, option, some_of};
use super::incident::{Evidence, Incident, Kind};
use super::thresholds::{EVEN, HOT_USES, IMBALANCE, LOAD_LEVELS};
use super::window::{Span, Window};
use crate::analysis::cluster::{ceiling, shares};
use crate::analysis::stats::{Names, ServerId};
use crate::analysis::summary::Merge;
use crate::time::SECOND;
use crate::units::{counted, percent, rate};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;

/// Uses by server and slot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loads(BTreeMap<String, BTreeMap<u16, u64>>);

impl Merge for Loads {
    fn absorb(&mut self, other: &Loads) {
        self.0.absorb(&other.0);
    }
}

/// The busiest of several loads, if it is out of balance.
fn overloaded(loads: &[u64]) -> Option<usize> {
    let (node, &most) = loads.iter().enumerate().max_by_key(|(_, load)| **load)?;
    let others = (loads.iter().sum::<u64>() - most) as f64 / (loads.len() - 1) as f64;
    (loads.len() > 1 && most >= 2 * HOT_USES && most as f64 >= IMBALANCE * others).then_some(node)
}

pub(super) fn in_window(
    slots: impl Iterator<Item = (ServerId, u16, u64)>,
    window: &Window,
    names: Names,
) -> Option<Incident> {
    let server = overloaded(&window.servers.iter().map(|server| server.key_uses).collect::<Vec<_>>())? as ServerId;
    let mut loads: BTreeMap<ServerId, BTreeMap<u16, u64>> = BTreeMap::new();
    for (server, slot, uses) in slots {
        loads.entry(server).or_default().insert(slot, uses);
    }
    let loads = Loads(loads.into_iter().map(|(server, slots)| (names.server(server).to_owned(), slots)).collect());
    let name = names.server(server);
    let uses = window.of(server).key_uses;
    let incident = Incident::new(
        Kind::NodeImbalance,
        name,
        window,
        Span(window.start, window.end),
        uses,
        Evidence::Imbalance(loads),
    );
    Some(Incident { server: Some(name.into()), ..incident })
}

/// For nodes that no one capture saw side by side: merged summaries, and a preview of a cluster.
pub(super) fn over_the_whole(context: &Context) -> Option<Incident> {
    let cluster = context.cluster?;
    let (start, end) = context.summary.span()?;
    let loads = Loads(
        cluster
            .nodes
            .iter()
            .filter(|node| node.load.is_some())
            .map(|node| (node.name.clone(), node.slots.clone()))
            .collect(),
    );
    let (name, uses) = loads
        .0
        .iter()
        .map(|(name, slots)| (name.clone(), slots.values().sum::<u64>()))
        .max_by_key(|&(_, uses)| uses)?;
    let mut whole = Window::default();
    (whole.start, whole.end) = (start, start + (context.summary.duration() * SECOND as f64) as i64);
    let incident =
        Incident::new(Kind::NodeImbalance, &name, &whole, Span(start, end), uses, Evidence::Imbalance(loads));
    let is_busy = incident.rate() >= 2.0 * HOT_USES as f64;
    is_busy.then_some(Incident { server: Some(name), ..incident })
}

/// Moves slots from the busiest node to the quietest, each time the one that closes their gap the most.
fn even_out(nodes: &[&BTreeMap<u16, u64>], loads: &mut [u64]) -> Vec<(u16, usize, usize)> {
    let mut movable: Vec<Vec<(u64, u16)>> =
        nodes.iter().map(|slots| slots.iter().map(|(&slot, &uses)| (uses, slot)).collect()).collect();
    movable.iter_mut().for_each(|slots| slots.sort_unstable());
    let mean = loads.iter().sum::<u64>() as f64 / loads.len() as f64;
    let mut moves = Vec::new();
    loop {
        let by_load = |node: &usize| loads[*node];
        let (Some(from), Some(to)) = ((0..loads.len()).max_by_key(by_load), (0..loads.len()).min_by_key(by_load))
        else {
            return moves;
        };
        let gap = loads[from] - loads[to];
        let slots = &mut movable[from];
        // The busier of the two ends up lowest with a slot of half their gap.
        let half = slots.partition_point(|&(uses, _)| 2 * uses <= gap);
        let nearest = (half.saturating_sub(1)..slots.len().min(half + 1)).filter(|&at| slots[at].0 < gap);
        let best = nearest.min_by_key(|&at| gap.abs_diff(2 * slots[at].0));
        let Some(at) = best.filter(|_| loads[from] as f64 > EVEN * mean) else { return moves };
        let (uses, slot) = slots.remove(at);
        loads[from] -= uses;
        loads[to] += uses;
        moves.push((slot, from, to));
    }
}

impl Loads {
    pub(super) fn conceal(&mut self, alias: &dyn Fn(u16) -> u16) {
        for slots in self.0.values_mut() {
            *slots = slots.iter().map(|(&slot, &uses)| (alias(slot), uses)).collect();
        }
    }

    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let idle = BTreeMap::new();
        let cluster = context.cluster?;
        let names: Vec<_> =
            cluster.nodes.iter().filter(|node| node.load.is_some()).map(|node| node.name.as_str()).collect();
        let nodes: Vec<_> = names.iter().map(|&name| self.0.get(name).unwrap_or(&idle)).collect();
        let mut loads: Vec<u64> = nodes.iter().map(|slots| slots.values().sum()).collect();
        let node =
            overloaded(&loads).filter(|&node| names[node] == incident.subject && context.has_lasted(incident))?;
        let as_shares = |loads: &[u64]| shares(&loads.iter().map(|&load| load as f64).collect::<Vec<_>>());
        let before = as_shares(&loads);
        let total = loads.iter().sum::<u64>();
        let (&hottest, &hottest_uses) = nodes[node].iter().max_by_key(|(_, uses)| **uses)?;
        let slot_share = hottest_uses as f64 / total as f64;
        let is_hopeless = slot_share * nodes.len() as f64 > 1.5;
        let moves = if is_hopeless { Vec::new() } else { even_out(&nodes, &mut loads) };
        let moves: Vec<_> = moves.into_iter().map(|(slot, from, to)| (context.summary.slot(slot), from, to)).collect();
        let hottest = context.summary.slot(hottest);
        let after = as_shares(&loads);
        let list = |shares: &[f64]| some_of(shares.iter().map(|&share| percent(share)), 8).replace(", ", " / ");
        let remedy = match is_hopeless {
            true => format!(
                "No slot move can even this out: slot {hottest} alone is {} of the load. Spread its keys instead.",
                percent(slot_share)
            ),
            false => format!(
                "Move {}: {}. The nodes' shares go from {} to {}, and the cluster can then do {:.2} nodes' worth.",
                counted(moves.len() as u64, "slot"),
                some_of(moves.iter().map(|&(slot, _, to)| format!("{slot} to {}", names[to])), 4),
                list(&before),
                list(&after),
                ceiling(&after)
            ),
        };
        let by_name = |shares: &[f64]| names.iter().copied().zip(shares.iter().copied()).collect::<BTreeMap<_, _>>();
        Some(Verdict {
            measure: incident.rate(),
            levels: LOAD_LEVELS,
            evidence: format!(
                "It carried {} of the load on {} nodes ({}), so the cluster tops out at {:.2} nodes' worth.",
                percent(before[node]),
                nodes.len(),
                rate(incident.rate()),
                ceiling(&before)
            ),
            remedy,
            figures: json!({"share": before[node], "rate": incident.rate(), "ceiling_nodes": ceiling(&before), "hottest_slot": hottest, "hottest_slot_share": slot_share}),
            prediction: json!({
                "moves": moves.iter().map(|&(slot, from, to)| json!({"slot": slot, "from": names[from], "to": names[to]})).collect::<Vec<_>>(),
                "node_shares_before": by_name(&before),
                "node_shares_after": by_name(&after),
            }),
            options: if cluster.is_preview {
                option("slot", &hottest.to_string())
            } else {
                option("server", &incident.subject)
            },
        })
    }
}
