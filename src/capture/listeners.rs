//! Which ports the local Redis and Valkey processes listen on.

use super::ports::Ports;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

const SERVERS: [&str; 4] = ["redis-server", "valkey-server", "redis-sentinel", "valkey-sentinel"];
/// A cluster node gossips on its port plus this.
const BUS_OFFSET: u16 = 10_000;

pub fn local_ports() -> Option<Ports> {
    let mut ports = BTreeSet::new();
    for process in fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path()) {
        if fs::read_to_string(process.join("comm")).is_ok_and(|name| SERVERS.contains(&name.trim())) {
            ports.extend(ports_of(&process));
        }
    }
    let is_bus = |port: u16| port.checked_sub(BUS_OFFSET).is_some_and(|client_port| ports.contains(&client_port));
    let ranges: Vec<_> = ports.iter().filter(|&&port| !is_bus(port)).map(|&port| port..=port).collect();
    (!ranges.is_empty()).then_some(Ports(ranges))
}

fn ports_of(process: &Path) -> Vec<u16> {
    let listening = listening_sockets(process);
    let Ok(descriptors) = fs::read_dir(process.join("fd")) else {
        return port_in_title(process).into_iter().collect();
    };
    let port = |descriptor: fs::DirEntry| {
        let target = fs::read_link(descriptor.path()).ok()?;
        listening.get(target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?).copied()
    };
    descriptors.flatten().filter_map(port).chain(port_in_title(process)).collect()
}

/// Another user's descriptors are closed to us, but the title reads `redis-server 127.0.0.1:6379`.
fn port_in_title(process: &Path) -> Option<u16> {
    let title = fs::read_to_string(process.join("cmdline")).ok()?;
    title.split([' ', '\0']).nth(1)?.rsplit_once(':')?.1.parse().ok().filter(|&port| port != 0)
}

/// Ports by socket inode, in the process's own network namespace, which may be a container's.
fn listening_sockets(process: &Path) -> HashMap<String, u16> {
    let listener = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", _, _, _, _, _, inode, ..] => {
            Some((inode.to_owned(), u16::from_str_radix(local.rsplit_once(':')?.1, 16).ok()?))
        }
        _ => None,
    };
    let tables = ["net/tcp", "net/tcp6"].map(|table| fs::read_to_string(process.join(table)).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(listener).collect()
}
