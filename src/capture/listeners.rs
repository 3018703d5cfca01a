//! Which ports the local servers listen on.

use super::ports::Ports;
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process};
use std::collections::{BTreeSet, HashSet};

/// A cluster node gossips on its port plus this.
const BUS_OFFSET: u16 = 10_000;

#[derive(Default)]
pub struct Listeners {
    ports: BTreeSet<u16>,
    /// The process ids of those in another network namespace, such as a container's.
    pub elsewhere: Vec<i32>,
}

impl Listeners {
    pub fn find() -> Listeners {
        let mut found = Listeners::default();
        let processes = procfs::process::all_processes().into_iter().flatten().flatten();
        for process in processes.filter(|process| process.stat().is_ok_and(|stat| is_server(&stat.comm))) {
            let ports = ports_of(&process);
            let is_bus =
                |port: &&u16| port.checked_sub(BUS_OFFSET).is_some_and(|client_port| ports.contains(&client_port));
            found.ports.extend(ports.iter().filter(|port| !is_bus(port)));
            found.elsewhere.extend((!ports.is_empty() && !shares_our_network(&process)).then_some(process.pid));
        }
        found
    }

    pub fn ports(&self) -> Option<Ports> {
        (!self.ports.is_empty()).then(|| Ports(self.ports.iter().map(|&port| port..=port).collect()))
    }

    /// Adds its ports that are new, and says whether there were any.
    pub fn add_to(&self, known: &mut Ports) -> bool {
        let new: Vec<_> = self.ports.iter().filter(|&&port| !known.contains(port)).map(|&port| port..=port).collect();
        known.0.extend(new.iter().cloned());
        !new.is_empty()
    }
}

/// The kernel keeps 15 letters of a name, such as `redis6-server` or `redis-stack-ser`.
fn is_server(name: &str) -> bool {
    let has_maker = ["redis", "valkey", "keydb", "redict"].iter().any(|maker| name.starts_with(maker));
    has_maker && ["-ser", "-sen"].iter().any(|role| name.contains(role)) || name == "dragonfly"
}

fn ports_of(process: &Process) -> BTreeSet<u16> {
    let sockets = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
    let sockets: Vec<_> = sockets.filter(|it| it.state == TcpState::Listen).collect();
    let ports = |is_its: &dyn Fn(&TcpNetEntry) -> bool| -> BTreeSet<u16> {
        sockets.iter().filter(|it| is_its(it)).map(|it| it.local_address.port()).collect()
    };
    let targets = process.fd().into_iter().flatten().flatten().map(|descriptor| descriptor.target);
    let inodes: HashSet<_> =
        targets.filter_map(|it| if let FDTarget::Socket(inode) = it { Some(inode) } else { None }).collect();
    // Another user's descriptors are closed to us. Its title and the owners of all sockets are not.
    match port_in_title(process) {
        _ if !inodes.is_empty() => ports(&|it| inodes.contains(&it.inode)),
        Some(port) => [port].into(),
        None => ports(&|it| process.status().is_ok_and(|status| status.euid == it.uid)),
    }
}

/// As in `redis-server 127.0.0.1:6379`.
fn port_in_title(process: &Process) -> Option<u16> {
    let title = process.cmdline().ok()?.join(" ");
    title.split(' ').nth(1)?.rsplit_once(':')?.1.parse().ok().filter(|&port| port != 0)
}

/// Each namespace has files of its own under `net`, which anyone may look at.
fn shares_our_network(process: &Process) -> bool {
    use std::os::unix::fs::MetadataExt;
    let inode = |folder: &str| std::fs::metadata(format!("/proc/{folder}/net/tcp")).map(|it| it.ino()).ok();
    inode(&process.pid.to_string()) == inode("self")
}

#[cfg(test)]
mod tests {
    #[test]
    fn servers_are_told_from_their_tools() {
        let servers = ["redis-server", "redis6-server", "redis-stack-ser", "valkey-sentinel", "keydb-server"];
        assert!(servers.into_iter().all(super::is_server));
        assert!(!["redis-cli", "redis-benchmark", "redis_exporter", "my-server"].into_iter().any(super::is_server));
    }
}
