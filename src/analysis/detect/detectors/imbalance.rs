//! `node-imbalance`: a node carries several times the mean load of the others.

use crate::analysis::cluster::{Cluster, WEIGHED_BUSY, ceiling, shares};
use crate::analysis::detect::action::Action;
use crate::analysis::detect::busy;
use crate::analysis::detect::context::Context;
use crate::analysis::detect::detector::{Detector, Verdict};
use crate::analysis::detect::evidence::List;
use crate::analysis::detect::finding::Finding;
use crate::analysis::detect::incident::Incident;
use crate::analysis::detect::node_loads::{NodeLoads, Step};
use crate::analysis::detect::strain::Strain;
use crate::analysis::detect::subject::Subject;
use crate::analysis::detect::thresholds::{HOT_USES, IMBALANCE};
use crate::analysis::summary::{Series, Spans};
use crate::analysis::window::{Traffic, Window};
use crate::decode::key::Slot;
use crate::time::SECOND;
use crate::units::{counted, option, percent, rate, share, share_list, some_of};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

const KIND: &str = "node-imbalance";
/// The load of each slot on each server.
const LOADS: List = List("loads");

/// Against the mean of the others. A busy node needs less time for each command, so time differs less than uses do.
const TIME_IMBALANCE: f64 = 2.0;
/// Slots are moved until the busiest node is within this factor of the mean. The last tenth takes hundreds of moves.
const EVEN: f64 = 1.1;

/// A load is kept in so many steps, which start as seconds and widen.
const STEPS: i64 = 512;
const NODES_NOTED: usize = 4;

pub struct Imbalance;

impl Detector for Imbalance {
    fn kind(&self) -> &'static str {
        KIND
    }

    /// One node's capture cannot show an imbalance. So this notes the load of each server, and of its busy slots.
    fn note(&mut self, window: &Window) -> Vec<Incident> {
        let load = |subject, server: &Traffic, uses| {
            let mut incident = Incident::new(KIND, subject, window, window.span, uses).on(&server.name);
            incident.evidence.course = Series::new(SECOND, STEPS);
            *incident.evidence.course.at(window.second) = uses;
            incident
        };
        let used = window.servers.iter().filter(|server| server.served_uses > 0);
        let servers = used.map(|server| load(Subject::Server(server.name.clone()), server, server.served_uses));
        let slots = window.busy_slots.iter().map(|busy| {
            let server = window.server(busy.server);
            load(Subject::SlotOn(Slot::Number(busy.slot), server.name.as_str().into()), server, busy.count)
        });
        servers.chain(slots).collect()
    }

    fn note_whole(&self, context: &Context) -> Vec<Incident> {
        let Some(cluster) = context.cluster else { return Vec::new() };
        let nodes: Vec<_> = cluster.nodes.iter().filter(|node| node.load.is_some()).collect();
        let loads = NodeLoads::new(&nodes, KIND, context);
        let note = |node: usize, windows: Spans, slots: Vec<BTreeMap<u16, u64>>| {
            let name = &nodes[node].name;
            let amount = slots[node].values().sum();
            let slots = nodes.iter().zip(slots).flat_map(|(node, slots)| {
                let name: Arc<str> = node.name.as_str().into();
                slots
                    .into_iter()
                    .map(move |(slot, uses)| (Subject::SlotOn(context.summary.slot(slot), name.clone()), uses))
            });
            let incident =
                Incident::new(KIND, Subject::Server(name.clone()), &Window::default(), windows.hull()?, amount);
            Some(incident.during(windows).on(name).listing(LOADS, slots))
        };

        let mut spells = BTreeMap::<usize, Vec<&Step>>::new();
        for step in &loads.steps {
            overloaded(&step.uses, step.time.seconds(), cluster)
                .into_iter()
                .for_each(|node| spells.entry(node).or_default().push(step));
        }
        let mut spells: Vec<_> = spells.into_iter().collect();
        spells.sort_by_key(|(_, steps)| std::cmp::Reverse(steps.len()));
        let time = |steps: &[&Step]| steps.iter().flat_map(|step| step.time.iter()).collect::<Spans>();
        let noted =
            spells.iter().take(NODES_NOTED).filter_map(|(node, steps)| note(*node, time(steps), loads.slots(steps)));
        let lasting: Vec<_> = noted.filter(|incident| has_lasted(incident, context)).collect();

        // Otherwise the totals decide, if the time that all nodes were watched bears them out.
        let all: Vec<_> = loads.steps.iter().collect();
        let is_uneven = match all.is_empty() {
            _ if loads.had_an_outage => false,
            true => nodes.iter().all(|node| node.watched == 1.0),
            false => overloaded(&loads.sum(&all), 1.0, cluster).is_some(),
        };
        let busiest = (0..nodes.len()).max_by_key(|&node| nodes[node].load).filter(|_| lasting.is_empty() && is_uneven);
        let overall = busiest.and_then(|node| {
            note(node, context.summary.spans.clone(), nodes.iter().map(|node| node.slots.clone()).collect())
        });
        lasting.into_iter().chain(overall.filter(|incident| incident.rate() >= least_load(cluster))).collect()
    }

    fn causes(&self, own: &Finding, other: &Finding) -> bool {
        own.fills(other)
    }

    fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let cluster = context.cluster.filter(|_| incident.evidence.lists.contains_key(LOADS.0))?;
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
        let node = overloaded(&loads, 1.0, cluster)
            .filter(|&node| Some(names[node]) == incident.server.as_deref() && has_lasted(incident, context))?;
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
                "No slot move can even this out: slot {hottest} alone is {} of the load. See what lies in it.",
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
        let busy = cluster.weighs_time.then(|| busy::share_during(incident.amount, incident));
        let uses_a_load = cluster
            .nodes
            .iter()
            .find(|it| it.name == names[node])
            .map(|it| share(it.uses.unwrap_or(0), it.load.unwrap_or(0)))?;
        let server =
            context.summary.servers.get(names[node]).filter(|_| context.summary.busy_share(names[node]).is_ok());
        let meanwhile = server.map(|server| incident.windows.iter().map(|span| server.busy.within(span)).sum::<f64>());
        let strain = match meanwhile.map(|nanos| (nanos / 1e9 / incident.seconds()).min(1.0)).or(busy) {
            Some(busy) => Strain::of_busy(busy),
            None => Strain::of_rate(incident.rate()),
        };
        Some(Verdict {
            severity: strain.severity,
            evidence: format!(
                "It carried {} of the {} on {} nodes ({}), so the cluster tops out at {:.2} nodes' worth.{}",
                percent(before[node]),
                if cluster.weighs_time { "server time" } else { "load" },
                nodes.len(),
                rate(incident.rate() * uses_a_load),
                ceiling(&before),
                if cluster.is_preview { String::new() } else { strain.sentence() }
            ),
            remedy,
            actions: if is_hopeless { Vec::new() } else { vec![Action::MoveSlots] },
            figures: json!({"share": before[node], "rate": incident.rate() * uses_a_load, "busy_share": strain.busy, "ceiling_nodes": ceiling(&before), "hottest_slot": hottest, "hottest_slot_share": slot_share}),
            prediction: json!({
                "moves": moves.iter().map(|&(slot, from, to)| json!({"slot": slot, "from": names[from], "to": names[to]})).collect::<Vec<_>>(),
                "node_shares_before": by_name(&before),
                "node_shares_after": by_name(&after),
            }),
            options: cluster.is_preview.then(|| option("slot", hottest)),
            rests_on_server_time: cluster.weighs_time,
        })
    }
}

/// The busiest of several loads in so many seconds, if it is out of balance.
fn overloaded(loads: &[u64], seconds: f64, cluster: &Cluster) -> Option<usize> {
    let (node, &most) = loads.iter().enumerate().max_by_key(|(_, load)| **load)?;
    let others = (loads.iter().sum::<u64>() - most) as f64 / (loads.len() - 1) as f64;
    let factor = if cluster.weighs_time { TIME_IMBALANCE } else { IMBALANCE };
    (loads.len() > 1 && most as f64 >= least_load(cluster) * seconds.max(1.0) && most as f64 >= factor * others)
        .then_some(node)
}

/// In a second.
fn least_load(cluster: &Cluster) -> f64 {
    if cluster.weighs_time { WEIGHED_BUSY * 1e6 } else { 2.0 * HOT_USES as f64 }
}

fn has_lasted(incident: &Incident, context: &Context) -> bool {
    match context.cluster.is_some_and(|cluster| cluster.weighs_time) {
        true => busy::has_lasted(incident, context),
        false => context.has_lasted(incident),
    }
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
    use crate::analysis::server_time::simulation::{Call, Clients, Simulation};
    use crate::decode::Endpoint;
    use crate::decode::testing::{Conn, Scene};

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

    /// Three nodes with so many calls a second.
    fn weighed(nodes: [(f64, Call); 3]) -> Scene {
        let mut scene = Scene::default();
        for ((rate, call), port) in nodes.into_iter().zip(7001..) {
            let server = Endpoint { port, ..Conn::from(1).server };
            Simulation { server, ..Simulation::of(&[Clients { connections: 4, rate: rate / 2.0, call }; 2]) }
                .play(&mut scene);
        }
        scene
    }

    /// Under one of three names, so that no command leads.
    fn call<const NODE: u16, const MICROS: i64>(random: &mut fastrand::Rng) -> (String, i64) {
        let mut keys = std::iter::repeat_with(|| format!("set:{}", random.u16(..900)));
        let key = keys.find(|key| crate::decode::key::slot(key.as_bytes()) / 5462 == NODE).unwrap();
        (format!("{} {key}", ["SINTER", "SUNION", "SDIFF"][random.usize(..3)]), MICROS)
    }

    #[test]
    fn busy_nodes_are_weighed_by_their_time() {
        let even_calls = weighed([(2000.0, call::<0, 200>), (2000.0, call::<1, 20>), (2000.0, call::<2, 20>)]);
        let found = only_finding(even_calls, "node-imbalance 10.0.0.1:7001");
        assert!((found["figures"]["ceiling_nodes"].as_f64().unwrap() - 1.45).abs() < 0.05, "{found}");
        let after = found["prediction"]["node_shares_after"].as_object().unwrap();
        assert!(after.values().all(|share| share.as_f64().unwrap() < 0.37), "{after:?}");

        let even_time = weighed([(8000.0, call::<0, 22>), (1000.0, call::<1, 240>), (1000.0, call::<2, 240>)]);
        assert_eq!(findings_in(even_time), [""; 0]);
    }

    #[test]
    fn twice_the_load_is_no_imbalance() {
        assert_eq!(findings_in(loaded(9, 5)), [""; 0]);
    }
}
