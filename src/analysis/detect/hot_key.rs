//! `hot-read-key` and `hot-write-key`: one key takes a large share of a server's commands.

use super::detector::Detector;
use super::finding::{Context, Verdict, option, some_of};
use super::incident::{Evidence, Incident, Incidents, Kind};
use super::thresholds::{self, LOAD_LEVELS};
use super::window::{Span, Window};
use crate::analysis::cluster::shares;
use crate::analysis::stats::{Access, Chunk, Names, ServerId};
use crate::analysis::summary::Merge;
use crate::capture::counters;
use crate::decode::{Host, key};
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::units::{percent, rate, share};
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::sync::Arc;

const CELLS: usize = 4096;
/// A key is watched once its cell has this many uses and this fraction of the server's. Earlier uses are added then.
const WATCH_USES: u32 = 16;
const WATCH_FRACTION: u64 = 10;
const MOST_WATCHED: usize = 512;
const MOST_HOSTS: usize = 4096;
const SUFFIXES: usize = 256;
const CACHE_TTLS: [Nanos; 2] = [100 * MILLISECOND, SECOND];

pub struct HotKeys {
    cells: Box<[Cell; CELLS]>,
    watched: Vec<Watched>,
}

/// Counts by majority vote: another key that shares the cell wears the count down, and takes the cell at zero.
#[derive(Clone, Copy, Default)]
struct Cell {
    identity: u32,
    uses: u16,
    /// The number of its entry in `watched`, plus one.
    watched: u16,
}

struct Watched {
    name: Vec<u8>,
    server: ServerId,
    cell: usize,
    pattern: Arc<str>,
    span: Span,
    /// Uses before it was watched, in this window.
    earlier: u64,
    uses: Uses,
    hosts: HashMap<Host, Sender>,
}

/// A client host, with a cache of the key for each TTL, and a batch of its writes.
#[derive(Default)]
struct Sender {
    uses: u64,
    cached_until: [Nanos; 2],
    batched_until: Nanos,
}

counters! {
    Uses { reads, writes, cached_100ms, cached_1s, batched, server_operations, }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heat {
    uses: Uses,
    pub slot: u16,
    /// The slot of each stripe that the key could have.
    stripe_slots: Vec<u16>,
}

impl Merge for Heat {
    fn absorb(&mut self, other: &Heat) {
        self.uses += other.uses;
    }
}

impl Default for HotKeys {
    fn default() -> Self {
        HotKeys { cells: Box::new([Cell::default(); CELLS]), watched: Vec::new() }
    }
}

impl Detector for HotKeys {
    fn observe(&mut self, counted: &Chunk, window: &Window) {
        for access in counted.accesses {
            let identity = access.identity();
            let place = access.identity() as usize % CELLS;
            let cell = &mut self.cells[place];
            let is_same = cell.identity == identity || cell.uses == 0;
            cell.identity = if is_same { identity } else { cell.identity };
            cell.uses = if is_same { cell.uses.saturating_add(1) } else { cell.uses - 1 };
            if cell.watched != 0 || u32::from(cell.uses) >= WATCH_USES {
                self.consider(place, access, window, counted.names);
            }
        }
    }

    fn close(&mut self, window: &Window, names: Names, found: &mut Incidents) {
        self.watched.retain_mut(|key| {
            let count = key.earlier + key.uses.reads + key.uses.writes;
            let whole = window.of(key.server).operations();
            if thresholds::is_hot(count, whole, window.seconds()) {
                found.add(key.incident(count, whole, window, names));
            }
            (key.earlier, key.uses, key.span) = Default::default();
            key.hosts.retain(|_, sender| std::mem::take(&mut sender.uses) > 0);
            count >= WATCH_USES.into() && count * WATCH_FRACTION >= whole
        });
        self.cells.fill(Cell::default());
        self.watched.iter().zip(1..).for_each(|(key, number)| self.cells[key.cell].watched = number);
    }
}

impl HotKeys {
    #[inline]
    fn consider(&mut self, place: usize, access: &Access, window: &Window, names: Names) {
        let cell = self.cells[place];
        match self.watched.get_mut(usize::from(cell.watched).wrapping_sub(1)) {
            Some(key) if key.server == access.server && key.name == access.name => key.add(access),
            _ if cell.identity == access.identity()
                && u64::from(cell.uses) * WATCH_FRACTION >= window.of(access.server).operations().min(600_000) =>
            {
                self.watch(place, access, names);
            }
            _ => {}
        }
    }

    #[cold]
    fn watch(&mut self, place: usize, access: &Access, names: Names) {
        let cell = &mut self.cells[place];
        if self.watched.len() < MOST_WATCHED && u32::from(cell.uses) >= WATCH_USES {
            let name = access.name.to_vec();
            let pattern = names.pattern(access.facts.pattern).clone();
            let (span, uses, hosts) = Default::default();
            let earlier = if access.mark.class.is_redirect() { 0 } else { u64::from(cell.uses) - 1 };
            let mut key = Watched { name, server: access.server, cell: place, pattern, span, earlier, uses, hosts };
            key.add(access);
            self.watched.push(key);
            cell.watched = self.watched.len() as u16;
            cell.uses = 0;
        }
    }
}

impl Watched {
    fn add(&mut self, access: &Access) {
        if access.mark.class.is_redirect() {
            return;
        }
        let time = access.exchange.request.time;
        let host = access.exchange.link.client.host;
        let writes = access.mark.class.writes();
        self.span.add(time);
        self.uses.writes += u64::from(writes);
        self.uses.reads += u64::from(!writes);
        if self.hosts.len() >= MOST_HOSTS && !self.hosts.contains_key(&host) {
            return;
        }
        let sender = self.hosts.entry(host).or_default();
        sender.uses += 1;
        let is_saved = |until: &mut Nanos, ttl: Nanos| {
            let is_fresh = time < *until;
            *until = if is_fresh { *until } else { time + ttl };
            u64::from(is_fresh)
        };
        if writes {
            self.uses.batched += is_saved(&mut sender.batched_until, CACHE_TTLS[0]);
        } else {
            self.uses.cached_100ms += is_saved(&mut sender.cached_until[0], CACHE_TTLS[0]);
            self.uses.cached_1s += is_saved(&mut sender.cached_until[1], CACHE_TTLS[1]);
        }
    }

    fn incident(&self, count: u64, whole: u64, window: &Window, names: Names) -> Incident {
        let kind = if self.uses.writes > self.uses.reads { Kind::HotWriteKey } else { Kind::HotReadKey };
        let stripes = (0..SUFFIXES).filter(|_| kind == Kind::HotWriteKey);
        let stripe_slots = stripes.map(|suffix| redis_protocol::redis_keyslot(&stripe(&self.name, suffix))).collect();
        let heat =
            Heat { uses: Uses { server_operations: whole, ..self.uses }, slot: key::slot(&self.name), stripe_slots };
        Incident {
            server: Some(names.server(self.server).into()),
            clients: self
                .hosts
                .iter()
                .filter(|(_, it)| it.uses > 0)
                .map(|(host, it)| (host.to_string(), it.uses))
                .collect(),
            patterns: [(self.pattern.to_string(), count)].into(),
            ..Incident::new(kind, key::text(&self.name), window, self.span, count, Evidence::HotKey(heat))
        }
    }
}

/// The suffix goes into the hash tag if there is one, because nothing outside it moves the key.
fn stripe(name: &[u8], suffix: usize) -> Vec<u8> {
    let at = key::tag(name).map_or(name.len(), |tag| tag.as_ptr_range().end.addr() - name.as_ptr().addr());
    [&name[..at], format!(":{suffix}").as_bytes(), &name[at..]].concat()
}

impl Heat {
    /// Which suffix lands on which node would tell much of the key's checksum.
    pub(super) fn conceal(&mut self, alias: &dyn Fn(u16) -> u16) {
        self.slot = alias(self.slot);
        self.stripe_slots.clear();
    }

    pub(super) fn judge(&self, incident: &Incident, context: &Context) -> Option<Verdict> {
        let is_its_stampede =
            |other: &Incident| other.subject == incident.subject && 4 * other.amount >= incident.amount;
        if !context.has_lasted(incident) || context.others(Kind::Stampede).any(is_its_stampede) {
            return None;
        }
        let uses = &self.uses;
        let server = incident.server.as_deref()?;
        let part = share(incident.amount, uses.server_operations);
        let reads = share(uses.reads, uses.reads + uses.writes);
        let (mix, (remedy, prediction)) = match incident.kind {
            Kind::HotReadKey => (format!("{} reads", percent(reads)), self.spare_reads(part * reads, context)),
            _ => (format!("{} writes", percent(1.0 - reads)), self.spread_writes(part, incident, context)),
        };
        Some(Verdict {
            measure: incident.rate(),
            levels: LOAD_LEVELS,
            evidence: format!(
                "It took {} of the commands on {server}: {}, {mix}.",
                percent(part),
                rate(incident.rate())
            ),
            remedy,
            figures: json!({"count": incident.amount, "share": part, "rate": incident.rate(), "read_share": reads, "slot": context.summary.slot(self.slot)}),
            prediction,
            options: option("key", &incident.subject),
        })
    }

    fn spare_reads(&self, read_share: f64, context: &Context) -> (String, serde_json::Value) {
        let [brief, long] = [self.uses.cached_100ms, self.uses.cached_1s].map(|cached| share(cached, self.uses.reads));
        let [one, two] = [1.0, 2.0].map(|replicas| 1.0 - read_share * replicas / (replicas + 1.0));
        let saw_greetings = context.summary.quality.counters.late_connections == 0;
        let uses_readonly =
            Some(context.summary.commands.contains_key("READONLY")).filter(|&seen| seen || saw_greetings);
        let readonly = match uses_readonly {
            Some(true) => "is in use",
            Some(false) => "is not in use",
            None => "was not seen, but connections predate the capture",
        };
        let remedy = format!(
            "Cache it in each client host: a TTL of 100 ms removes {} of its reads, 1 s removes {}. \
             Or share its reads with replicas: one leaves the primary {} of its load, two leave {} (READONLY {readonly}).",
            percent(brief),
            percent(long),
            percent(one),
            percent(two),
        );
        let prediction = json!({
            "reads_removed_by_100ms_cache": brief,
            "reads_removed_by_1s_cache": long,
            "primary_load_with_1_replica": one,
            "primary_load_with_2_replicas": two,
            "readonly_in_use": uses_readonly,
        });
        (remedy, prediction)
    }

    fn spread_writes(&self, part: f64, incident: &Incident, context: &Context) -> (String, serde_json::Value) {
        let batched = share(self.uses.batched, self.uses.writes);
        let batching = format!(
            "each client host sends its writes as one every 100 ms, which removes {} of them",
            percent(batched)
        );
        let Some((cluster, mut loads)) = context.cluster.zip(context.other_load(incident)) else {
            let stripes = (part / thresholds::STRIPE_SHARE).ceil();
            let remedy = format!(
                "Batch: {batching}. Stripes help only across nodes, and it would take {stripes} or more: \
                 capture all nodes of a cluster, or preview one with --as-cluster N."
            );
            return (remedy, json!({"writes_removed_by_batching": batched, "stripes": stripes as u64}));
        };
        let nodes = loads.len();
        let whole = loads.iter().sum::<f64>() + incident.rate();
        let each = (incident.rate() / whole / thresholds::STRIPE_SHARE).ceil() as usize;
        let on_node = |node| {
            (0..SUFFIXES)
                .filter(move |&suffix| self.stripe_slots.get(suffix).is_some_and(|&slot| cluster.owner(slot) == node))
        };
        let mut suffixes: Vec<_> = (0..nodes).flat_map(|node| on_node(node).take(each)).collect();
        suffixes.sort_unstable();
        let mut before = loads.clone();
        before[cluster.owner(self.slot)] += incident.rate();
        let homes: Vec<usize> = match suffixes.is_empty() {
            true => (0..nodes * each).map(|stripe| stripe % nodes).collect(),
            false => suffixes.iter().map(|&suffix| cluster.owner(self.stripe_slots[suffix])).collect(),
        };
        homes.iter().for_each(|&node| loads[node] += incident.rate() / homes.len() as f64);
        let choice = match suffixes.first() {
            Some(&first) => format!(
                "The suffixes {} (as in {})",
                some_of(&suffixes, 24),
                String::from_utf8_lossy(&stripe(incident.subject.as_bytes(), first))
            ),
            None => "The report without --redact lists suffixes that".into(),
        };
        let [before, after] = [before, loads].map(|loads| shares(&loads).into_iter().fold(0.0, f64::max));
        let remedy = format!(
            "Write to one of {} stripes at random and read them all. {choice} land evenly on the nodes, \
             and the busiest node's share falls from {} to {}. Or batch: {batching}.",
            homes.len(),
            percent(before),
            percent(after),
        );
        let prediction = json!({
            "writes_removed_by_batching": batched,
            "stripes": homes.len(),
            "suffixes": (!suffixes.is_empty()).then_some(suffixes),
            "busiest_node_share_before": before,
            "busiest_node_share_after": after,
        });
        (remedy, prediction)
    }
}
