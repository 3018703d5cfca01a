//! Which ports the local Redis and Valkey processes listen on.

use super::ports::Ports;
use procfs::net::TcpState;
use procfs::process::{FDTarget, Process};
use std::collections::{BTreeSet, HashSet};

const SERVERS: [&str; 4] = ["redis-server", "valkey-server", "redis-sentinel", "valkey-sentinel"];
/// A cluster node gossips on its port plus this.
const BUS_OFFSET: u16 = 10_000;

pub fn local_ports() -> Option<Ports> {
    let mut ports = BTreeSet::new();
    for process in procfs::process::all_processes().ok()?.flatten() {
        if process.stat().is_ok_and(|stat| SERVERS.contains(&stat.comm.as_str())) {
            ports.extend(listening_ports(&process).chain(port_in_title(&process)));
        }
    }
    let is_bus = |port: u16| port.checked_sub(BUS_OFFSET).is_some_and(|client_port| ports.contains(&client_port));
    let ranges: Vec<_> = ports.iter().filter(|&&port| !is_bus(port)).map(|&port| port..=port).collect();
    (!ranges.is_empty()).then_some(Ports(ranges))
}

/// In the process's own network namespace, which may be a container's.
fn listening_ports(process: &Process) -> impl Iterator<Item = u16> {
    let targets = process.fd().into_iter().flatten().flatten().map(|descriptor| descriptor.target);
    let inodes: HashSet<_> =
        targets.filter_map(|it| if let FDTarget::Socket(inode) = it { Some(inode) } else { None }).collect();
    let sockets = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
    sockets
        .filter(move |it| it.state == TcpState::Listen && inodes.contains(&it.inode))
        .map(|it| it.local_address.port())
}

/// Another user's descriptors are closed to us, but the title reads `redis-server 127.0.0.1:6379`.
fn port_in_title(process: &Process) -> Option<u16> {
    let title = process.cmdline().ok()?.join(" ");
    title.split(' ').nth(1)?.rsplit_once(':')?.1.parse().ok().filter(|&port| port != 0)
}
