//! `node-imbalance`: a node carries several times the mean load of the others.

use crate::analysis::cluster::{ceiling, shares};
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict, option};
use crate::analysis::detect::evidence::List;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{HOT_USES, LOAD_LEVELS};
use crate::analysis::window::Window;
use crate::decode::key::Slot;
use crate::time::Span;
use crate::units::{counted, percent, rate, share_list, some_of};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

const KIND: &str = "node-imbalance";
/// The uses of each slot on each server.
const LOADS: List = List("loads");

const IMBALANCE: f64 = 3.0;
/// Slots are moved until the busiest node is within this factor of the mean. The last tenth takes hundreds of moves.
const EVEN: f64 = 1.1;

pub struct Imbalance;

impl Detector for Imbalance {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let uses: Vec<_> = window.servers.iter().map(|server| server.key_uses).collect();
        let Some(busiest) = overloaded(&uses).map(|index| &window.servers[index]) else { return Vec::new() };
        let names: Vec<Arc<str>> = window.servers.iter().map(|server| server.name.as_str().into()).collect();
        let loads = window
            .slots
            .iter()
            .map(|it| (Subject::SlotOn(Slot::Number(it.slot), names[usize::from(it.server)].clone()), it.uses));
        let incident =
            Incident::new(KIND, Subject::Server(busiest.name.clone()), window, window.span, busiest.key_uses);
        vec![incident.on(&busiest.name).listing(LOADS, loads)]
    }

    /// For nodes that no one capture saw side by side: merged summaries, and a preview of a cluster.
    fn note_whole(&self, context: &Context) -> Option<Incident> {
        let nodes = &context.cluster?.nodes;
        let busiest = nodes.iter().max_by_key(|node| node.load)?;
        let loads = nodes.iter().flat_map(|node| {
            let name: Arc<str> = node.name.as_str().into();
            node.slots
                .iter()
                .map(move |(&slot, &uses)| (Subject::SlotOn(context.summary.slot(slot), name.clone()), uses))
        });
        let (start, end) = context.summary.span()?;
        let subject = Subject::Server(busiest.name.clone());
        let incident = Incident::new(KIND, subject, &Window::default(), Span { start, end }, busiest.load?);
        let incident = Incident { seconds: context.summary.duration(), ..incident };
        (incident.rate() >= 2.0 * HOT_USES as f64).then(|| incident.on(&busiest.name).listing(LOADS, loads))
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let cluster = context.cluster?;
        let names: Vec<_> =
            cluster.nodes.iter().filter(|node| node.load.is_some()).map(|node| node.name.as_str()).collect();
        let mut nodes = vec![BTreeMap::new(); names.len()];
        for (subject, uses) in incident.evidence.list(LOADS) {
            if let Subject::SlotOn(slot, server) = subject
                && let Ok(node) = names.binary_search(&&**server)
            {
                nodes[node].insert(*slot, uses);
            }
        }
        let mut loads: Vec<u64> = nodes.iter().map(|slots| slots.values().sum()).collect();
        let node = overloaded(&loads)
            .filter(|&node| Some(names[node]) == incident.server.as_deref() && context.has_lasted(incident))?;
        let as_shares = |loads: &[u64]| shares(&loads.iter().map(|&load| load as f64).collect::<Vec<_>>());
        let before = as_shares(&loads);
        let total = loads.iter().sum::<u64>();
        let (&hottest, &hottest_uses) = nodes[node].iter().max_by_key(|(_, uses)| **uses)?;
        let slot_share = hottest_uses as f64 / total as f64;
        let is_hopeless = slot_share * nodes.len() as f64 > 1.5;
        let moves = if is_hopeless { Vec::new() } else { even_out(&nodes, &mut loads) };
        let after = as_shares(&loads);
        let remedy = match is_hopeless {
            true => format!(
                "No slot move can even this out: slot {hottest} alone is {} of the load. Spread its keys instead.",
                percent(slot_share)
            ),
            false => format!(
                "Move {}: {}. The nodes' shares go from {} to {}, and the cluster can then do {:.2} nodes' worth.",
                counted(moves.len() as u64, "slot"),
                some_of(moves.iter().map(|&(slot, _, to)| format!("{slot} to {}", names[to])), 4),
                share_list(&before),
                share_list(&after),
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
            options: if cluster.is_preview { option("slot", hottest) } else { option("server", &incident.subject) },
        })
    }
}

/// The busiest of several loads, if it is out of balance.
fn overloaded(loads: &[u64]) -> Option<usize> {
    let (node, &most) = loads.iter().enumerate().max_by_key(|(_, load)| **load)?;
    let others = (loads.iter().sum::<u64>() - most) as f64 / (loads.len() - 1) as f64;
    (loads.len() > 1 && most >= 2 * HOT_USES && most as f64 >= IMBALANCE * others).then_some(node)
}

/// Moves slots from the busiest node to the quietest, each time the one that closes their gap the most.
fn even_out(nodes: &[BTreeMap<Slot, u64>], loads: &mut [u64]) -> Vec<(Slot, usize, usize)> {
    let mut movable: Vec<Vec<(u64, Slot)>> =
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

#[cfg(test)]
mod tests {
    use crate::analysis::detect::testing::{findings_in, only_finding};
    use crate::decode::testing::Scene;

    /// So many slots of the first node get an extra command every so many milliseconds in all.
    fn loaded(slots: usize, millis: usize) -> Scene {
        let names =
            (0..).map(|id| format!("item:{id}")).filter(|name| crate::decode::key::slot(name.as_bytes()) < 5000);
        let names: Vec<_> = names.take(slots).collect();
        let mut scene = Scene::with_cluster(3000, 600);
        for (time, name) in (0..3000).step_by(millis).zip(names.iter().cycle()) {
            scene.call_owner(time, 2, &format!("GET {name}"), "$-1\r\n");
        }
        scene
    }

    #[test]
    fn a_node_with_several_times_the_load_gets_slot_moves() {
        let found = only_finding(loaded(9, 1), "node-imbalance 10.0.0.1:7001");
        assert_eq!(found["prediction"]["moves"].as_array().unwrap().len(), 6);
        let after = found["prediction"]["node_shares_after"].as_object().unwrap();
        assert!(after.values().all(|share| share.as_f64().unwrap() < 0.37), "{after:?}");
    }

    #[test]
    fn twice_the_load_is_no_imbalance() {
        assert_eq!(findings_in(loaded(9, 5)), [""; 0]);
    }
}
