//! The cluster view: node, then slot, then tag, then key.

use crate::analysis::cluster::{Cluster, Node};
use crate::analysis::summary::{Load, Summary};
use crate::decode::key::Slot;
use crate::units::share;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

const SLOTS_OF_A_NODE: usize = 3;
const KEYS_OF_A_SLOT: usize = 2;

#[derive(Debug, Serialize)]
pub struct ClusterView {
    pub is_preview: bool,
    /// Unknown unless every node was captured, for half of the time or more.
    pub ceiling_nodes: Option<f64>,
    /// The ceiling and the order of nodes and slots follow server time, and not uses.
    pub weighs_server_time: bool,
    pub nodes: Vec<NodeRow>,
    /// In a preview, the commands whose keys lie in several slots. A transaction counts as its `EXEC`.
    pub cross_slot_commands: BTreeMap<String, u64>,
    /// In a preview, those and all others that a cluster would refuse, the most frequent first.
    pub would_fail: Vec<FailureRow>,
}

#[derive(Debug, Serialize)]
pub struct FailureRow {
    pub command: String,
    pub count: u64,
    /// Those of them whose keys lie in several slots.
    pub cross_slot: u64,
    /// The busiest first.
    pub clients: Vec<String>,
}

fn failures(summary: &Summary) -> Vec<FailureRow> {
    let commands: BTreeSet<_> = summary.cross_slot.keys().chain(summary.cluster_refusals.keys()).collect();
    let row = |command: &String| {
        let cross_slot = summary.cross_slot.get(command).copied().unwrap_or(0);
        let refusals = summary.cluster_refusals.get(command).cloned().unwrap_or_default();
        let clients = refusals.clients.ranked().into_iter().map(|(host, ..)| host.clone()).collect();
        FailureRow { command: command.clone(), count: cross_slot + refusals.unsupported, cross_slot, clients }
    };
    let mut rows: Vec<_> = commands.into_iter().map(row).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.count));
    rows
}

/// Shares are of the commands with keys that the captured nodes served.
#[derive(Debug, Serialize)]
pub struct NodeRow {
    pub node: String,
    pub count: Option<u64>,
    pub share: Option<f64>,
    /// Of their server time, where the cluster is weighed by that.
    pub server_time_share: Option<f64>,
    pub slots: Vec<Part>,
}

/// A slot with its busiest tag and keys.
#[derive(Debug, Serialize)]
pub struct Part {
    pub slot: Slot,
    pub share: f64,
    pub server_time_share: Option<f64>,
    pub tag: Option<(String, f64)>,
    pub keys: Vec<(String, f64)>,
}

impl ClusterView {
    pub(super) fn new(summary: &Summary, cluster: &Cluster) -> Self {
        let total = cluster.nodes.iter().filter_map(|node| node.uses).sum();
        let total_load = cluster.nodes.iter().filter_map(|node| node.load).sum();
        let time_share = |load| cluster.weighs_time.then(|| share(load, total_load));
        let tags = summary.tags.ranked();
        let mut keys: Vec<_> = summary.keys.rows.iter().collect();
        keys.sort_by_key(|(_, key)| std::cmp::Reverse(key.usage.counts.count));
        // Only the keys that every report of this capture has.
        keys.truncate(crate::analysis::summary::LEAST_KEYS);
        let part = |node: &Node, (slot, load): (u16, u64)| {
            let servers = summary.slots.iter().filter(|(name, _)| cluster.is_preview || **name == node.name);
            let uses = servers.filter_map(|(_, slots)| slots.get(&slot)).map(Load::served).sum();
            let tag = tags
                .iter()
                .find(|(_, tag, _)| tag.slot == slot)
                .map(|(name, tag, _)| (name.to_string(), share(tag.load.served(), total)));
            let keys = keys.iter().filter(|(_, key)| key.slot == slot).take(KEYS_OF_A_SLOT);
            let keys = keys.map(|(name, key)| {
                (name.to_string(), share(key.usage.counts.count - key.usage.counts.redirects, total))
            });
            Part {
                slot: summary.slot(slot),
                share: share(uses, total),
                server_time_share: time_share(load),
                tag,
                keys: keys.collect(),
            }
        };
        let mut nodes: Vec<_> = cluster.nodes.iter().collect();
        nodes.sort_by_key(|node| std::cmp::Reverse(node.load));
        let nodes = nodes.into_iter().map(|node| {
            let mut slots: Vec<_> = node.slots.iter().map(|(&slot, &uses)| (slot, uses)).collect();
            slots.sort_by_key(|&(_, uses)| std::cmp::Reverse(uses));
            let slots = slots.into_iter().take(SLOTS_OF_A_NODE).map(|slot| part(node, slot)).collect();
            NodeRow {
                node: node.name.clone(),
                count: node.uses,
                share: node.uses.map(|uses| share(uses, total)),
                server_time_share: node.load.and_then(time_share),
                slots,
            }
        });
        ClusterView {
            is_preview: cluster.is_preview,
            ceiling_nodes: cluster.ceiling(),
            would_fail: if cluster.is_preview { failures(summary) } else { Vec::new() },
            cross_slot_commands: if cluster.is_preview { summary.cross_slot.clone() } else { BTreeMap::new() },
            weighs_server_time: cluster.weighs_time,
            nodes: nodes.collect(),
        }
    }
}

pub(super) fn slot_map(summary: &Summary, cluster: Option<(&Cluster, &ClusterView)>) -> Vec<(usize, u64)> {
    if summary.hidden_slots.is_some() {
        return Vec::new();
    }
    let mut map = vec![(0, 0); crate::decode::key::SLOTS];
    for (&slot, load) in summary.slots.values().flatten() {
        map[usize::from(slot) % crate::decode::key::SLOTS].1 += load.served();
    }
    if let Some((cluster, view)) = cluster {
        let places: Vec<_> =
            cluster.nodes.iter().filter_map(|node| view.nodes.iter().position(|row| row.node == node.name)).collect();
        map.iter_mut().zip(0..).for_each(|((node, _), slot)| *node = places[cluster.owner(slot)]);
    }
    map
}
