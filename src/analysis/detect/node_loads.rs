//! The loads of a cluster's nodes side by side over time, whether one capture saw them all or each had its own.

use super::context::Context;
use super::subject::Subject;
use crate::analysis::cluster::{Node, WATCHED_SHARE};
use crate::analysis::summary::{Series, Spans};
use crate::time::{Nanos, Span};
use crate::units::share;
use std::collections::BTreeMap;

pub struct NodeLoads<'a> {
    /// Those in which all nodes were watched, and none was down.
    pub steps: Vec<Step>,
    /// In some step a node refused connections and served next to nothing.
    pub had_an_outage: bool,
    nodes: &'a [&'a Node],
    /// For each node, the slots that were busy at times.
    busy_slots: Vec<BTreeMap<u16, Series<u64>>>,
}

pub struct Step {
    start: Nanos,
    pub time: Spans,
    /// Of each node, as the cluster weighs it.
    pub uses: Vec<u64>,
}

impl<'a> NodeLoads<'a> {
    /// From the courses of the incidents of this kind. There are no steps unless every node that served keys has one.
    pub fn new(nodes: &'a [&'a Node], kind: &str, context: &Context) -> Self {
        let weighs_time = context.cluster.is_some_and(|cluster| cluster.weighs_time);
        let incidents = || context.incidents.of_kind(kind);
        let width = incidents().map(|incident| incident.evidence.course.width()).max().unwrap_or(0);
        let mut courses = vec![Series::default(); nodes.len()];
        let mut busy_slots = vec![BTreeMap::new(); nodes.len()];
        for incident in incidents() {
            let place = nodes.binary_search_by_key(&incident.server.as_deref(), |node| Some(&node.name));
            let Ok(node) = place else { continue };
            let mut course = incident.evidence.course.clone();
            course.widen_to(width);
            match incident.subject {
                Subject::SlotOn(slot, _) if weighs_time => {
                    let load = context.summary.slots.get(&nodes[node].name).and_then(|slots| slots.get(&slot.index()));
                    let each = load.map_or(0.0, |load| share(load.server_ns, load.count) / 1000.0);
                    busy_slots[node].insert(slot.index(), course.map(|&uses| (uses as f64 * each) as u64));
                }
                Subject::SlotOn(slot, _) => drop(busy_slots[node].insert(slot.index(), course)),
                _ => courses[node] = course,
            }
        }

        let mut uses = BTreeMap::<Nanos, Vec<u64>>::new();
        if nodes.iter().zip(&courses).all(|(node, course)| Some(total(course)) >= node.uses.map(|uses| uses / 2)) {
            for (node, course) in courses.iter().enumerate() {
                for &(start, count) in course.buckets() {
                    uses.entry(start).or_insert_with(|| vec![0; nodes.len()])[node] = count;
                }
            }
        }
        let refusals: Vec<_> = nodes.iter().map(|node| refusals_of(node, context)).collect();
        let mut had_an_outage = false;
        let step = |(start, uses): (Nanos, Vec<u64>)| {
            let bounds = Span { start, end: start + width };
            let time = context.summary.spans.within(bounds);
            let was_watched = |node: &&Node| {
                let server = context.summary.servers.get(&node.name);
                server.is_some_and(|it| it.watched.within(bounds).seconds() >= WATCHED_SHARE * time.seconds())
            };
            let mean = uses.iter().sum::<u64>() / nodes.len() as u64;
            let is_down = |(refusals, &uses): (&Spans, &u64)| refusals.within(bounds).length() > 0 && uses <= mean / 10;
            let has_outage = refusals.iter().zip(&uses).any(is_down);
            had_an_outage |= has_outage;
            let uses = if weighs_time {
                nodes.iter().map(|node| time_for_keys(node, bounds, context)).collect()
            } else {
                uses
            };
            (nodes.iter().all(was_watched) && !has_outage).then_some(Step { start, time, uses })
        };
        let steps = uses.into_iter().filter_map(step).collect();
        NodeLoads { steps, had_an_outage, nodes, busy_slots }
    }

    /// Each node's uses in these steps.
    pub fn sum(&self, steps: &[&Step]) -> Vec<u64> {
        (0..self.nodes.len()).map(|node| steps.iter().map(|step| step.uses[node]).sum()).collect()
    }

    /// The same by slot. Busy slots are known for each step, and the rest is spread as in the whole capture.
    pub fn slots(&self, steps: &[&Step]) -> Vec<BTreeMap<u16, u64>> {
        let meanwhile = |course: &Series<u64>| -> u64 {
            let is_wanted = |start| steps.binary_search_by_key(start, |step| step.start).is_ok();
            course.buckets().iter().filter(|(start, _)| is_wanted(start)).map(|(_, uses)| uses).sum()
        };
        let of_node = |((node, busy), uses): ((&&Node, &BTreeMap<u16, Series<u64>>), u64)| {
            let mut slots: BTreeMap<_, _> = busy.iter().map(|(&slot, course)| (slot, meanwhile(course))).collect();
            let calm =
                node.slots.iter().map(|(&slot, all)| (slot, all.saturating_sub(busy.get(&slot).map_or(0, total))));
            let mut weight_left: u64 = calm.clone().map(|(_, weight)| weight).sum();
            let mut uses_left = uses.saturating_sub(slots.values().sum());
            for (slot, weight) in calm.filter(|&(_, weight)| weight > 0) {
                let part = (u128::from(uses_left) * u128::from(weight) / u128::from(weight_left)) as u64;
                *slots.entry(slot).or_default() += part;
                uses_left -= part;
                weight_left -= weight;
            }
            slots.retain(|_, uses| *uses > 0);
            slots
        };
        self.nodes.iter().zip(&self.busy_slots).zip(self.sum(steps)).map(of_node).collect()
    }
}

fn refusals_of(node: &Node, context: &Context) -> Spans {
    let own = context.incidents.of_kind("server-down").filter(|it| it.subject.name() == node.name);
    own.flat_map(|it| it.windows.iter()).collect()
}

/// In microseconds. Keys are taken to have had the same part of its time all along.
fn time_for_keys(node: &Node, span: Span, context: &Context) -> u64 {
    let Some(server) = context.summary.servers.get(&node.name) else { return 0 };
    (server.busy.within(span) * share(node.load.unwrap_or(0), server.usage.counts.server_ns)) as u64
}

fn total(course: &Series<u64>) -> u64 {
    course.buckets().iter().map(|(_, uses)| uses).sum()
}
