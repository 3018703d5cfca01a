//! `127.0.0.1:6379` is another server on each host. Where several hosts come together, it is `127.0.0.1:6379@host`.

use super::detect::{Incident, Subject};
use super::outcome::Analysis;
use super::summary::{Merge, SharedNames, Summary};
use crate::decode::{Endpoint, UNIX};
use std::collections::{BTreeMap, BTreeSet};

/// Before the name of a host among an analysis's sources.
pub const HOST: &str = "host ";

pub fn sources_of(host: &str) -> BTreeSet<String> {
    [format!("{HOST}{host}")].into()
}

pub fn is_loopback(server: &str) -> bool {
    Endpoint::parse(server).is_some_and(|it| it.host.is_loopback()) || server.starts_with(UNIX) && !server.contains('@')
}

/// Without its host.
pub fn address(server: &str) -> &str {
    server.split('@').next().unwrap_or(server)
}

impl Analysis {
    /// The host that made it, if that is one and is known.
    pub(super) fn host(&self) -> Option<&str> {
        let hosts: Vec<_> = self.sources.iter().filter_map(|source| source.strip_prefix(HOST)).collect();
        hosts.first().copied().filter(|_| hosts.len() == 1)
    }

    pub(super) fn place_servers(&mut self) {
        let Some(host) = self.host().map(str::to_owned) else { return };
        if self.whole.servers.keys().any(|name| is_loopback(name)) {
            self.rename_servers(&|name| if is_loopback(name) { format!("{name}@{host}") } else { name.into() });
        }
    }

    /// Takes that back, if all are on one host.
    pub(super) fn unplace_servers(&mut self) {
        let hosts: BTreeSet<_> = self.whole.servers.keys().filter_map(|name| Some(name.split_once('@')?.1)).collect();
        if hosts.len() == 1 {
            self.rename_servers(&|name| address(name).into());
        }
    }

    /// Where several hosts' captures have the same loopback server, calls each host by its first file.
    pub fn name_sites(&mut self, files: &[String]) {
        let servers = || self.whole.servers.keys().chain(self.whole.proxies.keys());
        if !servers().any(|name| name.contains('@')) {
            return;
        }
        let addresses: BTreeSet<_> = servers().map(|name| address(name)).collect();
        if addresses.len() == servers().collect::<BTreeSet<_>>().len() {
            return self.rename_servers(&|name| address(name).into());
        }
        self.rename_servers(&|name| {
            let (address, site) = name.split_once('@').unwrap_or((name, "0"));
            match site.parse().ok().and_then(|site: usize| files.get(site)) {
                Some(file) if is_loopback(address) => format!("{address}@{file}"),
                _ => name.into(),
            }
        });
    }

    pub fn rename_servers(&mut self, rename: &dyn Fn(&str) -> String) {
        self.summaries().for_each(|summary| rename_in_summary(summary, rename));
        for incidents in self.incidents_of_servers.iter_mut().chain([&mut self.incidents]) {
            *incidents = incidents.iter().map(|incident| renamed_incident(incident.clone(), rename)).collect();
        }
    }
}

fn rename_in_summary(summary: &mut Summary, rename: &dyn Fn(&str) -> String) {
    rename_rows(&mut summary.servers, rename);
    rename_rows(&mut summary.proxies, rename);
    rename_rows(&mut summary.slots, rename);
    summary.owners.values_mut().for_each(|(_, owner)| *owner = rename(owner));
    summary.slowest.iter_mut().for_each(|slow| slow.server = rename(&slow.server));
    let mut shared = SharedNames::default();
    summary.keys.rows.values_mut().for_each(|key| key.servers = key.servers.renamed(|name| shared.get(&rename(name))));
    for hidden in summary.hidden_slots.iter_mut() {
        hidden.ranged_servers = hidden.ranged_servers.iter().map(|name| rename(name)).collect();
    }
}

fn rename_rows<Row: Merge>(rows: &mut BTreeMap<String, Row>, rename: &dyn Fn(&str) -> String) {
    for (name, row) in std::mem::take(rows) {
        match rows.get_mut(&rename(&name)) {
            Some(same) => same.absorb(&row),
            None => drop(rows.insert(rename(&name), row)),
        }
    }
}

fn renamed_incident(mut incident: Incident, rename: &dyn Fn(&str) -> String) -> Incident {
    let subject = |subject: Subject| match subject {
        Subject::Server(name) => Subject::Server(rename(&name)),
        Subject::SlotOn(slot, name) => Subject::SlotOn(slot, rename(&name).into()),
        other => other,
    };
    for list in incident.evidence.lists.values_mut() {
        for (name, count) in std::mem::take(list) {
            *list.entry(subject(name)).or_default() += count;
        }
    }
    Incident { subject: subject(incident.subject), server: incident.server.as_deref().map(rename), ..incident }
}
