//! Rewrites every table and incident of an analysis.

use super::names::Pseudonyms;
use super::secret::Secret;
use crate::analysis::Analysis;
use crate::analysis::detect::{Evidence, Incident, Subject};
use crate::analysis::label::Label;
use crate::analysis::loopback::HOST;
use crate::analysis::pattern::{Divided, OTHER, Rules};
use crate::analysis::summary::{
    Client, Distinct, Errors, HiddenSlots, Pattern, SharedNames, Summary, Tag, Way, gathered,
};
use crate::capture::Quality;
use crate::decode::key::{SLOTS, Slot};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub struct Redactor {
    secret: Secret,
    /// A slot is 14 bits of a key's checksum, enough to find a small number in the key. These go both ways.
    alias_of_slot: Vec<u16>,
    slot_of_alias: Arc<[u16]>,
    /// A sketch's registers are bits of keys' hashes too.
    register_order: Vec<u16>,
}

impl Redactor {
    pub fn new(secret: Secret) -> Self {
        let slot_of_alias = secret.shuffled(SLOTS);
        let mut alias_of_slot = vec![0; SLOTS];
        slot_of_alias.iter().zip(0..).for_each(|(&slot, alias)| alias_of_slot[usize::from(slot)] = alias);
        let register_order = secret.shuffled(Distinct::REGISTERS);
        Redactor { secret, alias_of_slot, slot_of_alias: slot_of_alias.into(), register_order }
    }

    /// Redacts those that need it, with their patterns folded alike, so that they still merge and compare.
    pub fn redact<'a>(&self, analyses: impl IntoIterator<Item = &'a mut Analysis>) {
        let mut analyses: Vec<_> = analyses.into_iter().collect();
        let mut rules = Rules::default();
        for analysis in analyses.iter_mut().filter(|analysis| analysis.whole.hidden_slots.is_none()) {
            analysis.fold_patterns();
            analysis.summaries().for_each(|summary| rules.absorb(&summary.rules));
        }
        for analysis in analyses {
            if analysis.whole.hidden_slots.is_none() {
                self.rewrite(analysis, &rules);
            }
            let has_our_aliases =
                analysis.redacted_with.as_ref().is_some_and(|it| it.ends_with(&self.secret.fingerprint()));
            for hidden in analysis.summaries().filter_map(|summary| summary.hidden_slots.as_mut()) {
                hidden.slot_of_alias = has_our_aliases.then(|| self.slot_of_alias.clone());
            }
        }
    }

    fn rewrite(&self, analysis: &mut Analysis, rules: &Rules) {
        let ours = self.secret.fingerprint();
        let mut names = Pseudonyms::new(self.secret.clone(), rules.given.clone());
        analysis.origin = None;
        analysis.has_older_names = analysis.redacted_with.is_some();
        if analysis.has_older_names {
            names = names.for_half_redacted();
        }
        // Names that were hashed with two secrets match only others of the same two.
        analysis.redacted_with =
            Some(analysis.redacted_with.take().filter(|it| *it != ours).unwrap_or_default() + &ours);
        for summary in analysis.summaries() {
            summary.rules = rules.clone();
            summary.refold();
            // What was learned holds parts of keys.
            summary.rules = Rules::new(rules.given.clone());
            self.hide_slots(summary);
            self.hide_keys(summary, &names);
            hide_other_names(summary, &names);
        }
        for incidents in analysis.incidents_of_servers.iter_mut().chain([&mut analysis.incidents]) {
            *incidents = incidents.iter().map(|incident| self.incident(incident.clone(), rules, &names)).collect();
        }
        let source = |name: &String| {
            name.strip_prefix(HOST).map_or(names.reading(name), |host| HOST.to_owned() + &names.host(host))
        };
        analysis.sources = analysis.sources.iter().map(source).collect();
        if analysis.whole.servers.keys().any(|name| name.contains('@')) {
            analysis.rename_servers(&|name| {
                name.split_once('@').map_or(name.into(), |(at, host)| format!("{at}@{}", names.host(host)))
            });
        }
        analysis.readings.values_mut().for_each(Quality::forget_file_names);
        let readings = std::mem::take(&mut analysis.readings).into_iter();
        analysis.readings = readings.map(|(name, quality)| (names.reading(&name), quality)).collect();
    }

    fn alias(&self, slot: u16) -> u16 {
        self.alias_of_slot[usize::from(slot) % SLOTS]
    }

    fn hide_slots(&self, summary: &mut Summary) {
        summary.hidden_slots = Some(HiddenSlots {
            ranged_servers: crate::analysis::cluster::ranged_servers(summary),
            slot_of_alias: None,
        });
        for slots in summary.slots.values_mut() {
            *slots = slots.iter().map(|(&slot, &load)| (self.alias(slot), load)).collect();
        }
        summary.owners = summary.owners.iter().map(|(&slot, owner)| (self.alias(slot), owner.clone())).collect();
        summary.keys.rows.values_mut().for_each(|key| key.slot = self.alias(key.slot));
        summary.tags = summary.tags.map(|name, tag| (name.clone(), Tag { slot: self.alias(tag.slot), ..*tag }));
    }

    fn hide_keys(&self, summary: &mut Summary, names: &Pseudonyms) {
        let mut shared = SharedNames::default();
        let rows = std::mem::take(&mut summary.keys.rows).into_iter().map(|(name, mut key)| {
            key.clients = key.clients.renamed(|host| shared.get(&names.host(host)));
            for commands in [&mut key.commands, &mut key.in_vain] {
                *commands = commands.renamed(|command| shared.get(&names.command(command)));
            }
            key.pattern = names.pattern(&key.pattern);
            (names.key(&name), key)
        });
        summary.keys.rows = rows.collect();
        for (name, mut pattern) in std::mem::take(&mut summary.patterns) {
            // The sketch of a readable key would give a part of the order away.
            if !Divided::by_vocabulary(&name).is_all_structure() {
                pattern.keys.reorder(&self.register_order);
            }
            let top = pattern.top.take().map(|(count, key)| (count, names.key(&key)));
            summary.patterns.entry(names.pattern(&name)).or_default().join(&Pattern { top, ..pattern });
        }
    }

    fn subject(&self, subject: &Subject, rules: &Rules, names: &Pseudonyms) -> Subject {
        let alias = |slot: &Slot| Slot::Alias(self.alias(slot.index()));
        match subject {
            Subject::Key(name) => Subject::Key(names.key(name)),
            Subject::Pattern(name) => Subject::Pattern(names.pattern(&rules.refold(name))),
            Subject::Host(name) => Subject::Host(names.host(name)),
            Subject::Tag(name) => Subject::Tag(names.tag(name)),
            Subject::Slot(slot) => Subject::Slot(alias(slot)),
            Subject::Server(_) => subject.clone(),
            Subject::SlotOn(slot, server) => Subject::SlotOn(alias(slot), server.clone()),
            Subject::Command(name) => Subject::Command(names.command(name)),
            Subject::Script(name) => Subject::Script(names.script(name)),
            Subject::Channel(name) => Subject::Channel(names.key(name)),
            Subject::ErrorCode(code) => Subject::ErrorCode(names.error_code(code)),
        }
    }

    fn incident(&self, mut incident: Incident, rules: &Rules, names: &Pseudonyms) -> Incident {
        let hide = |subject: &Subject| self.subject(subject, rules, names);
        let Evidence { sums: _, peaks: _, under_way: _, course: _, parts: _, lists, key_sets } = &mut incident.evidence;
        lists.values_mut().for_each(|list| *list = renamed(list, hide));
        key_sets.values_mut().for_each(|set| set.keys.reorder(&self.register_order));
        Incident { subject: hide(&incident.subject), ..incident }
    }
}

fn hide_other_names(summary: &mut Summary, names: &Pseudonyms) {
    let each = |set: &BTreeSet<String>, rename: fn(&Pseudonyms, &str) -> String| {
        set.iter().map(|name| rename(names, name)).collect()
    };
    summary.selection =
        Label::parse(summary.selection.as_deref()).hide(|value| names.filter(value), |host| names.host(host)).text();
    summary.quality.forget_file_names();
    summary.clients = summary.clients.map(|host, client| {
        let client = Client {
            names: each(&client.names, Pseudonyms::client_name),
            libraries: each(&client.libraries, Pseudonyms::library),
            library_versions: each(&client.library_versions, Pseudonyms::library_version),
            ..client.clone()
        };
        (names.host(host), client)
    });
    summary.tags = summary.tags.renamed(|tag| names.tag(tag));
    let patterns = summary.channel_patterns();
    summary.channel_shapes.clear();
    for (pattern, channel) in patterns {
        *summary.channel_shapes.entry(names.pattern(&pattern)).or_default() += channel;
    }
    summary.flows = gathered(summary.flows.iter().map(|(way, &flow)| (hidden_way(way, names), flow)));
    summary.channels = summary.channels.renamed(|name| names.key(name));
    summary.scripts = summary.scripts.renamed(|name| names.script(name));
    let commands = |counts: &BTreeMap<String, u64>| renamed(counts, |name| names.command(name));
    summary.errors = summary.errors.map(|code, errors| (names.error_code(code), Errors(commands(&errors.0))));
    summary.commands = summary.commands.iter().map(|(name, usage)| (names.command(name), usage.clone())).collect();
    summary.servers.values_mut().for_each(|server| server.commands = commands(&server.commands));
    summary.cross_slot = commands(&summary.cross_slot);
    for (command, mut refusals) in std::mem::take(&mut summary.cluster_refusals) {
        refusals.clients = refusals.clients.renamed(|host| names.host(host));
        summary.cluster_refusals.insert(names.command(&command), refusals);
    }
    for slow in &mut summary.slowest {
        slow.command = names.command(&slow.command);
        slow.client = names.client(&slow.client);
        slow.key = slow.key.as_deref().map(|name| names.key(name));
    }
}

fn hidden_way(way: &Way, names: &Pseudonyms) -> Way {
    let Way { host, application, is_library, command, script, pattern } = way;
    Way {
        host: if host == OTHER { host.clone() } else { names.host(host) },
        application: application.as_ref().map(|name| match is_library {
            true => names.library(name),
            false if host == OTHER && name == OTHER => name.clone(),
            false => names.client_name(name),
        }),
        is_library: *is_library,
        command: names.command(command),
        script: script.as_ref().map(|name| names.script(name)),
        pattern: pattern.as_ref().map(|name| names.pattern(name)),
    }
}

fn renamed<Name: Ord>(counts: &BTreeMap<Name, u64>, rename: impl Fn(&Name) -> Name) -> BTreeMap<Name, u64> {
    let mut renamed = BTreeMap::new();
    counts.iter().for_each(|(name, count)| *renamed.entry(rename(name)).or_default() += count);
    renamed
}
