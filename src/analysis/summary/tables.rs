//! The summary as a whole.

use super::busy::BusyShare;
use super::distribution::{Coarse, Fine};
use super::errors::{Errors, is_routine_error};
use super::flows::{Flows, Way, gathered};
use super::keys::{Keys, Pattern, add_to, heavier};
use super::merge::Merge;
use super::ranking::Weights;
use super::rows::{Channel, Client, Grades, Load, Moment, Proxy, Server, Sizes, Slow, Tag};
use super::seconds::Seconds;
use super::series::Series;
use super::slot_set::SlotSet;
use super::spans::Spans;
use super::top::{Counted, Top};
use super::usage::Usage;
use crate::analysis::pattern::{OTHER, Rules};
use crate::capture::Quality;
use crate::decode::key::Slot;
use crate::decode::session::Doubt;
use crate::time::Nanos;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The time that was watched.
    pub spans: Spans,
    /// The filters that the tables were narrowed by, as options.
    pub selection: Option<String>,
    pub quality: Quality,
    pub grades: Grades,
    /// The commands whose keys are unknown.
    pub keys_lost: u64,
    pub commands: BTreeMap<String, Usage<Fine>>,
    pub servers: BTreeMap<String, Server>,
    pub proxies: BTreeMap<String, Proxy>,
    pub clients: Top<String, Client>,
    pub keys: Keys,
    pub patterns: BTreeMap<String, Pattern>,
    pub rules: Rules,
    /// Older summaries have none.
    pub flows: Flows,
    /// By server, then by slot.
    pub slots: BTreeMap<String, BTreeMap<u16, Load>>,
    /// The owner that the latest `MOVED` named for a slot.
    pub owners: BTreeMap<u16, (Nanos, String)>,
    /// Commands whose keys lie in several slots.
    pub cross_slot: BTreeMap<String, u64>,
    /// By command. Older summaries have none.
    pub cluster_refusals: BTreeMap<String, super::ClusterRefusals>,
    pub tags: Top<String, Tag>,
    pub scripts: Top<String, Usage<Coarse>>,
    pub channels: Top<String, Channel>,
    /// All of them by their shapes. Older summaries have none.
    pub channel_shapes: BTreeMap<String, Channel>,
    pub errors: Top<String, Errors>,
    pub slowest: Vec<Slow>,
    pub timeline: Series<Moment>,
    /// Commands in each second, for the peak rate.
    pub seconds: Seconds,
    /// Kept only for a selection.
    pub sizes: Option<Sizes>,
    /// Set if every slot here is an alias.
    pub hidden_slots: Option<HiddenSlots>,
}

/// What is left of the slots' order after redaction.
#[derive(Clone, Debug, Default)]
pub struct HiddenSlots {
    /// The servers that kept to a range of slots, as cluster nodes do.
    pub ranged_servers: BTreeSet<String>,
    /// Known while the secret is at hand, and never saved.
    pub slot_of_alias: Option<Arc<[u16]>>,
}

impl Summary {
    /// How a report names one of this summary's slots.
    pub fn slot(&self, slot: u16) -> Slot {
        if self.hidden_slots.is_some() { Slot::Alias(slot) } else { Slot::Number(slot) }
    }

    /// The real number of each of this summary's slots; none if that takes a secret that is not at hand.
    pub fn slot_numbers(&self) -> Option<Arc<[u16]>> {
        match &self.hidden_slots {
            Some(hidden) => hidden.slot_of_alias.clone(),
            None => Some((0..crate::decode::key::SLOTS as u16).collect()),
        }
    }

    /// The time watched, in seconds.
    pub fn duration(&self) -> f64 {
        self.spans.seconds()
    }

    /// None if no time was watched.
    pub fn per_second(&self, count: u64) -> Option<f64> {
        (self.duration() > 0.0).then(|| count as f64 / self.duration())
    }

    /// Unknown unless it holds a whole second.
    pub fn peak_rate(&self) -> Option<f64> {
        let busiest = self.seconds.peak().filter(|_| self.spans.has_whole_second())?;
        Some(self.per_second(self.totals().counts.count)?.max(busiest as f64))
    }

    pub fn span(&self) -> Option<(Nanos, Nanos)> {
        self.spans.hull().map(|span| (span.start, span.end))
    }

    /// All servers together. Commands that wait on purpose are not in its latency.
    pub fn totals(&self) -> Usage<Fine> {
        let mut totals = Usage::default();
        self.servers.values().for_each(|server| totals.absorb(&server.usage));
        totals
    }

    /// Whether the server time of any server is known.
    pub fn knows_server_time(&self) -> bool {
        self.busy_shares().any(|(_, share)| share.is_ok())
    }

    /// Of the servers that were sent commands.
    pub fn busy_shares(&self) -> impl Iterator<Item = (&str, Result<BusyShare, &str>)> {
        let used = self.servers.iter().filter(|(_, server)| server.usage.counts.count > 0);
        used.map(|(name, _)| (name.as_str(), self.busy_share(name)))
    }

    /// The part of the watched time in which a server was working, or the word for why that is unknown.
    pub fn busy_share(&self, name: &str) -> Result<BusyShare, &str> {
        let server = self.servers.get(name).filter(|_| name != OTHER).ok_or(Doubt::TooManyServers.name())?;
        server.busy.share(&server.usage.counts, &server.watched)
    }

    /// The errors that are not routine. A missing script is loaded again, so it is no failure by itself.
    pub fn failures(&self) -> u64 {
        let errors = self.errors.iter().flat_map(|(code, errors)| errors.0.iter().map(move |row| (code, row)));
        let routine = errors.filter(|(code, (command, _))| *code == "NOSCRIPT" || is_routine_error(code, command));
        self.totals().counts.errors.saturating_sub(routine.map(|(_, (_, count))| count).sum())
    }

    /// Those in which any server was asked for a key.
    pub fn used_slots(&self) -> SlotSet {
        self.slots.values().flat_map(BTreeMap::keys).copied().collect()
    }

    /// Each slot's load on all servers, and the server that ran most of it.
    pub fn slot_totals(&self) -> BTreeMap<u16, (Load, Option<&str>)> {
        let mut totals = vec![(Load::default(), 0, None); crate::decode::key::SLOTS];
        for (server, slots) in &self.slots {
            for (&slot, load) in slots {
                let Some((total, most_served, busiest)) = totals.get_mut(usize::from(slot)) else { continue };
                *total += *load;
                if load.served() > *most_served {
                    *most_served = load.served();
                    *busiest = Some(server.as_str());
                }
            }
        }
        (0..)
            .zip(totals)
            .filter(|(_, (load, ..))| load.count > 0)
            .map(|(slot, (load, _, server))| (slot, (load, server)))
            .collect()
    }

    /// Learns the patterns' last folds, and applies them. Merging comes first, because folding loses detail.
    pub fn fold_patterns(&mut self) {
        self.rules.learn(self.patterns.iter().map(|(name, pattern)| (name.as_str(), pattern.keys.count())));
        self.refold();
    }

    /// Joins the patterns that the rules fold into one.
    pub fn refold(&mut self) {
        let mut names = BTreeMap::new();
        for (name, pattern) in std::mem::take(&mut self.patterns) {
            let folded = self.rules.refold(&name);
            self.patterns.entry(folded.clone()).or_default().join(&pattern);
            names.insert(name, folded);
        }
        for key in self.keys.rows.values_mut() {
            key.pattern = names.get(&key.pattern).unwrap_or(&key.pattern).clone();
        }
        let folded = |name: String| names.get(&name).cloned().unwrap_or_else(|| self.rules.refold(&name));
        let flows = std::mem::take(&mut self.flows).into_iter();
        self.flows = gathered(flows.map(|(way, flow)| (Way { pattern: way.pattern.map(folded), ..way }, flow)));
    }

    /// The channels by pattern, folded as keys are.
    pub fn channel_patterns(&self) -> BTreeMap<String, Channel> {
        let mut rules = Rules::new(self.rules.given.clone());
        let mut shapes = BTreeMap::<String, Channel>::new();
        let mut names = BTreeMap::<String, u64>::new();
        for (name, channel) in self.channels.iter() {
            let shape = rules.pattern(&crate::printable::bytes(name));
            *names.entry(shape.clone()).or_default() += 1;
            *shapes.entry(shape).or_default() += *channel;
        }
        let total = |shapes: &BTreeMap<String, Channel>| shapes.values().map(Counted::count).sum::<u64>();
        let shapes = if total(&shapes) > total(&self.channel_shapes) { &shapes } else { &self.channel_shapes };
        rules.learn(shapes.keys().map(|shape| (shape.as_str(), names.get(shape).copied().unwrap_or(1))));
        let mut patterns = BTreeMap::<String, Channel>::new();
        shapes.iter().for_each(|(shape, channel)| *patterns.entry(rules.refold(shape)).or_default() += *channel);
        patterns
    }
}

impl Merge for Summary {
    fn absorb(&mut self, other: &Summary) {
        self.spans.absorb(&other.spans);
        self.selection = self.selection.take().or_else(|| other.selection.clone());
        self.quality.absorb(&other.quality);
        self.grades += other.grades;
        self.keys_lost += other.keys_lost;
        self.commands.absorb(&other.commands);
        self.servers.absorb(&other.servers);
        self.proxies.absorb(&other.proxies);
        self.clients.absorb(&other.clients);
        self.rules.absorb(&other.rules);
        absorb_keys(self, other);
        self.slots.absorb(&other.slots);
        for (&slot, owner) in &other.owners {
            let latest = self.owners.get(&slot).map_or(owner, |ours| ours.max(owner)).clone();
            self.owners.insert(slot, latest);
        }
        self.cross_slot.absorb(&other.cross_slot);
        self.cluster_refusals.absorb(&other.cluster_refusals);
        self.tags.absorb(&other.tags);
        self.scripts.absorb(&other.scripts);
        self.channels.absorb(&other.channels);
        self.channel_shapes.absorb(&other.channel_shapes);
        self.flows.absorb(&other.flows);
        self.errors.absorb(&other.errors);
        self.slowest.extend(other.slowest.iter().cloned());
        Slow::keep_slowest(&mut self.slowest);
        self.timeline.absorb(&other.timeline);
        self.seconds.absorb(&other.seconds);
        if let Some(sizes) = &other.sizes {
            self.sizes.get_or_insert_default().absorb(sizes);
        }
        if let Some(theirs) = &other.hidden_slots {
            let ours = self.hidden_slots.get_or_insert_with(|| theirs.clone());
            ours.ranged_servers.extend(theirs.ranged_servers.iter().cloned());
        }
    }
}

/// Merges the keys and their patterns, which may have keys in common.
fn absorb_keys(ours: &mut Summary, theirs: &Summary) {
    // A summary cannot have missed a key in a slot that it never saw, as when it is of another node.
    let [our_slots, their_slots] = [&*ours, theirs].map(Summary::used_slots);
    let share_a_slot = our_slots.meets(&their_slots);
    let keys = &mut ours.keys;
    let other = &theirs.keys;
    let may_share_unlisted = share_a_slot && keys.unlisted[0] + other.unlisted[0] > 0;
    ours.patterns.absorb(&theirs.patterns);
    if other.unlisted != Weights::default() {
        let absent =
            keys.rows.iter_mut().filter(|(name, key)| their_slots.has(key.slot) && !other.rows.contains_key(*name));
        absent.for_each(|(_, key)| add_to(&mut key.missed, other.unlisted));
    }
    for (name, their_key) in &other.rows {
        let Some(key) = keys.rows.get_mut(name) else {
            let key = keys.rows.entry(name.clone()).or_insert_with(|| their_key.clone());
            if our_slots.has(key.slot) {
                add_to(&mut key.missed, keys.unlisted);
            }
            continue;
        };
        add_to(&mut key.missed, their_key.missed);
        key.usage.absorb(&their_key.usage);
        key.clients.absorb(&their_key.clients);
        key.commands.absorb(&their_key.commands);
        key.in_vain.absorb(&their_key.in_vain);
        key.servers.absorb(&their_key.servers);
        key.databases.extend(&their_key.databases);
        if let Some(pattern) = ours.patterns.get_mut(&their_key.pattern) {
            pattern.keys.discount();
            pattern.offer_top(key.usage.counts.count, name);
        }
    }
    match share_a_slot {
        true => add_to(&mut keys.unlisted, other.unlisted),
        false => keys.unlisted = heavier(keys.unlisted, other.unlisted),
    }
    keys.are_bounded |= other.are_bounded || may_share_unlisted;
    ours.patterns.values_mut().for_each(|pattern| pattern.keys.is_estimate |= may_share_unlisted);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Analyzer;
    use crate::decode::testing::{Conn, Scene};

    /// It lists the busiest of a thousand keys under each tag.
    fn summary(tags: &[&str]) -> Summary {
        let mut scene = Scene::default();
        for (tag, id) in tags.iter().flat_map(|tag| (0..1000).chain(0..10).map(move |id| (tag, id))) {
            scene.call(0, Conn::from(1), &format!("GET {{{tag}}}:{id}"), "$-1\r\n");
        }
        let mut analyzer = Analyzer::default();
        scene.play(|batch| analyzer.add(batch));
        analyzer.finish(0).whole
    }

    #[test]
    fn a_merged_key_has_a_bound_only_if_the_other_summary_used_its_slot() {
        let mut all = summary(&["a"]);
        all.absorb(&summary(&["b"]));
        assert!(!all.keys.are_bounded && all.keys.unlisted[0] == 1);
        assert!(all.keys.rows.values().all(|key| key.missed == Weights::default()));
        assert_eq!(
            all.patterns.values().map(|it| (it.keys.count(), it.keys.is_estimate)).collect::<Vec<_>>(),
            [(1000, false); 2]
        );

        let mut theirs = summary(&["b", "c"]);
        theirs.keys.rows.remove("{b}:0");
        theirs.keys.unlisted[0] = 2;
        all.absorb(&theirs);
        assert!(all.keys.are_bounded && all.keys.unlisted[0] == 3);
        assert_eq!(["{a}:0", "{b}:0", "{c}:0"].map(|name| all.keys.rows[name].missed[0]), [0, 2, 0]);
    }
}
