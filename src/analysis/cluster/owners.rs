//! The nodes of a cluster, and the owner of each slot.

use super::evidence;
use crate::analysis::summary::{Load, Summary};
use crate::decode::key::SLOTS;
use crate::units::share;
use std::collections::BTreeMap;

/// Captures of nodes start and end a little apart. One that saw this much of a time has seen it all.
pub const WATCHED_SHARE: f64 = 0.9;

/// From this busy share on, loads are weighed by server time. Below it, much of that is the cost of waking up.
pub const WEIGHED_BUSY: f64 = 0.2;

/// What the user says about the cluster.
#[derive(Clone, Debug, Default)]
pub enum Topology {
    #[default]
    FromTraffic,
    /// Each primary with its slots.
    Nodes(BTreeMap<String, Vec<u16>>),
    /// All traffic, as if it were spread over so many nodes.
    Preview(usize),
}

#[derive(Debug)]
pub struct Cluster {
    /// The primaries, by name.
    pub nodes: Vec<Node>,
    pub is_preview: bool,
    /// The nodes' loads are microseconds of server time, and not uses of keys.
    pub weighs_time: bool,
    /// Otherwise slots are aliases in no known order, and only the owners of those in use are right.
    pub knows_unused_slots: bool,
    owners: Vec<u16>,
}

impl Topology {
    /// Refuses a summary whose slots it cannot be laid over.
    pub fn check(&self, summary: &Summary) -> anyhow::Result<()> {
        anyhow::ensure!(
            matches!(self, Topology::FromTraffic) || summary.slot_numbers().is_some(),
            "--cluster-nodes and --as-cluster need the slots, which this summary hides; add --redact with its secret"
        );
        let is_captured = |cluster: Cluster| cluster.nodes.iter().any(|node| node.uses.is_some());
        anyhow::ensure!(
            !matches!(self, Topology::Nodes(_))
                || summary.slots.is_empty()
                || Cluster::new(summary, self).is_some_and(is_captured),
            "no node of --cluster-nodes is in this capture, by its address or by the slots that it serves"
        );
        Ok(())
    }
}

#[derive(Debug)]
pub struct Node {
    pub name: String,
    /// The commands that it served, each once for each of its slots; unknown for a node that was not captured.
    pub uses: Option<u64>,
    /// What they weigh, in all and by slot.
    pub load: Option<u64>,
    pub slots: BTreeMap<u16, u64>,
    /// The part of the capture's time in which it was watched.
    pub watched: f64,
}

impl Node {
    fn new(name: String, is_captured: bool, watched: f64) -> Node {
        let none = is_captured.then_some(0);
        let watched = if watched >= WATCHED_SHARE { 1.0 } else { watched };
        Node { name, uses: none, load: none, slots: BTreeMap::new(), watched }
    }

    fn add(&mut self, slot: u16, load: &Load, weighs_time: bool) {
        if load.served() > 0 {
            let weight = if weighs_time { load.server_ns.div_ceil(1000) } else { load.served() };
            self.uses = self.uses.map(|sum| sum + load.served());
            self.load = self.load.map(|sum| sum + weight);
            self.slots.insert(slot, weight);
        }
    }
}

/// Whether the time of all these servers is known, and the keys keep one of them busy.
fn weighs_time<'a>(summary: &Summary, servers: impl Iterator<Item = &'a str>) -> bool {
    let busy_with_keys = |name: &str| {
        let server = summary.servers.get(name)?;
        let nanos = summary.slots.get(name).into_iter().flatten().map(|(_, load)| load.server_ns).sum();
        let is_known = server.usage.counts.count == 0 || summary.busy_share(name).is_ok();
        is_known.then(|| share(nanos, server.watched.length() as u64))
    };
    let shares: Option<Vec<_>> = servers.map(busy_with_keys).collect();
    // The time of a command whose keys lie in several slots cannot move with any of them.
    let is_divisible =
        100 * summary.cross_slot.values().sum::<u64>() <= summary.commands.values().map(|it| it.counts.count).sum();
    is_divisible && shares.is_some_and(|shares| shares.iter().any(|&share| share >= WEIGHED_BUSY))
}

impl Cluster {
    /// None without evidence of a cluster.
    pub fn new(summary: &Summary, topology: &Topology) -> Option<Cluster> {
        let numbers = summary.slot_numbers();
        let number = |slot: u16| numbers.as_ref().map_or(slot, |numbers| numbers[usize::from(slot) % SLOTS]);
        let mut claims: BTreeMap<u16, &str> = match topology {
            Topology::Preview(nodes) => return Some(Cluster::preview(summary, *nodes, numbers.as_deref()?)),
            Topology::Nodes(nodes) => {
                numbers.as_ref()?;
                nodes.iter().flat_map(|(name, slots)| slots.iter().map(move |&slot| (slot, name.as_str()))).collect()
            }
            Topology::FromTraffic => {
                evidence::claims(summary).into_iter().map(|(slot, name)| (number(slot), name)).collect()
            }
        };
        super::aliases::resolve(&mut claims, summary, number, matches!(topology, Topology::Nodes(_)));
        let names: Vec<&str> =
            claims.values().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect();
        // Nodes own ranges, so a slot that nobody was seen to use most likely goes with its nearest neighbour.
        let owner = |slot: u16| {
            let (below, above) = (claims.range(..=slot).next_back(), claims.range(slot..).next());
            let (_, name) = below.into_iter().chain(above).min_by_key(|(known, _)| known.abs_diff(slot))?;
            Some(names.binary_search(name).ok()? as u16)
        };
        let is_captured = |name: &&&str| summary.servers.contains_key(**name);
        let weighs_time = weighs_time(summary, names.iter().filter(is_captured).copied());
        let node = |&name: &&str| {
            let server = summary.servers.get(name);
            let watched = server.map_or(0.0, |it| share(it.watched.length() as u64, summary.spans.length() as u64));
            let mut node = Node::new(name.into(), server.is_some(), watched);
            summary.slots.get(name).into_iter().flatten().for_each(|(&slot, load)| node.add(slot, load, weighs_time));
            node
        };
        claims.first_key_value()?;
        Some(Cluster {
            owners: (0..SLOTS as u16).map(number).map(owner).collect::<Option<_>>()?,
            nodes: names.iter().map(node).collect(),
            is_preview: false,
            weighs_time,
            knows_unused_slots: numbers.is_some(),
        })
    }

    /// Even ranges, as `redis-cli --cluster create` hands them out.
    fn preview(summary: &Summary, count: usize, numbers: &[u16]) -> Cluster {
        let last_slots: Vec<_> =
            (1..=count).map(|node| (node as f64 * SLOTS as f64 / count as f64 - 1.0).round() as usize).collect();
        // Nodes are numbered as their slots come up, so that the node of an alias gives no range away.
        let mut ranges = indexmap::IndexSet::new();
        let range = |&slot: &u16| last_slots.partition_point(|&last| last < usize::from(slot));
        let owners: Vec<_> = numbers.iter().map(|slot| ranges.insert_full(range(slot)).0 as u16).collect();
        let digits = count.to_string().len();
        let mut nodes: Vec<_> =
            (1..=count).map(|number| Node::new(format!("node-{number:0digits$}"), true, 1.0)).collect();
        let weighs_time = weighs_time(summary, summary.slots.keys().map(String::as_str));
        for (slot, (load, _)) in summary.slot_totals() {
            nodes[usize::from(owners[usize::from(slot)])].add(slot, &load, weighs_time);
        }
        Cluster { nodes, is_preview: true, weighs_time, knows_unused_slots: true, owners }
    }

    /// Unknown unless each node was watched for half of the time or more.
    pub fn ceiling(&self) -> Option<f64> {
        let rate = |node: &Node| node.load.filter(|_| node.watched >= 0.5).map(|load| load as f64 / node.watched);
        let rates: Vec<_> = self.nodes.iter().map(rate).collect::<Option<_>>()?;
        (rates.len() > 1 && rates.iter().any(|&rate| rate > 0.0)).then(|| ceiling(&shares(&rates)))
    }

    pub fn owner(&self, slot: u16) -> usize {
        self.owners[usize::from(slot) % SLOTS].into()
    }

    /// The node that a server's use of a slot counts for; none if the server is no primary of the cluster.
    pub fn node_of(&self, server: &str, slot: u16) -> Option<usize> {
        if self.is_preview { Some(self.owner(slot)) } else { self.nodes.iter().position(|node| node.name == server) }
    }

    pub fn by_name(&self, shares: &[f64]) -> BTreeMap<&str, f64> {
        self.nodes.iter().map(|node| node.name.as_str()).zip(shares.iter().copied()).collect()
    }
}

pub fn shares(loads: &[f64]) -> Vec<f64> {
    let total = loads.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    loads.iter().map(|load| load / total).collect()
}

/// How many nodes' worth of work the cluster does when its busiest node is full.
pub fn ceiling(shares: &[f64]) -> f64 {
    1.0 / shares.iter().copied().fold(0.0, f64::max)
}
