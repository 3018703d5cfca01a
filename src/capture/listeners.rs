//! The local servers, and where they listen.

use super::ports::Ports;
use super::quality::Circumstance;
use procfs::net::{TcpNetEntry, TcpState, UnixState};
use procfs::process::{FDTarget, Process};
use std::collections::{BTreeSet, HashSet};
use std::net::IpAddr;
use std::path::PathBuf;

/// A cluster node gossips on its port plus this.
const BUS_OFFSET: u16 = 10_000;

pub struct Listeners {
    pub servers: Vec<Server>,
}

#[derive(Clone)]
pub struct Server {
    pub pid: i32,
    pub ports: BTreeSet<u16>,
    pub addresses: BTreeSet<IpAddr>,
    pub sockets: Vec<PathBuf>,
    /// It has another network namespace, such as a container's.
    pub is_elsewhere: bool,
}

impl Listeners {
    pub fn find() -> Listeners {
        let processes = procfs::process::all_processes().into_iter().flatten().flatten();
        let servers = processes.filter(|process| process.stat().is_ok_and(|stat| is_server(&stat.comm)));
        let servers = servers.map(|process| Server::of(&process));
        Listeners { servers: servers.filter(|it| it.ports.len() + it.sockets.len() > 0).collect() }
    }

    fn all_ports(&self) -> BTreeSet<u16> {
        self.servers.iter().flat_map(|server| &server.ports).copied().collect()
    }

    pub fn ports(&self) -> Option<Ports> {
        Some(Ports(self.all_ports().into_iter().map(|port| port..=port).collect())).filter(|ports| !ports.is_any())
    }

    /// Adds its ports that are new, and says whether there were any.
    pub fn add_to(&self, known: &mut Ports) -> bool {
        let new: Vec<_> = self.all_ports().into_iter().filter(|&port| !known.contains(port)).collect();
        known.0.extend(new.iter().map(|&port| port..=port));
        !new.is_empty()
    }

    /// Of the servers that a capture of these ports is about.
    pub fn circumstances(&self, ports: &Ports) -> impl Iterator<Item = Circumstance> {
        let is_meant =
            |it: &&Server| ports.is_any() || it.ports.is_empty() || it.ports.iter().any(|&port| ports.contains(port));
        self.servers.iter().filter(is_meant).flat_map(|server| {
            let socket = (!server.sockets.is_empty()).then_some(Circumstance::LocalSocket);
            let in_use = socket.filter(|_| server.has_socket_clients()).map(|_| Circumstance::LocalSocketInUse);
            [Some(Circumstance::LocalServer), socket, in_use].into_iter().flatten()
        })
    }
}

impl Server {
    fn of(process: &Process) -> Server {
        let targets = process.fd().into_iter().flatten().flatten().map(|descriptor| descriptor.target);
        let inodes = targets.filter_map(|it| if let FDTarget::Socket(inode) = it { Some(inode) } else { None });
        // Another user's descriptors are closed to us. Its title, and the owners and paths of all sockets, are not.
        let inodes = process.exe().is_ok().then(|| inodes.collect::<HashSet<_>>());
        let user = process.status().ok().map(|status| status.euid);
        let title_port = port_in_title(process);
        let is_its = |it: &TcpNetEntry| match (&inodes, title_port) {
            (Some(inodes), _) => inodes.contains(&it.inode),
            (None, Some(port)) => port == it.local_address.port(),
            (None, None) => user == Some(it.uid),
        };
        let tcp = [process.tcp(), process.tcp6()].into_iter().flatten().flatten();
        let bound: Vec<_> =
            tcp.filter(|it| it.state == TcpState::Listen && is_its(it)).map(|it| it.local_address).collect();
        let is_bus = |port: &u16| bound.iter().any(|other| port.checked_sub(BUS_OFFSET) == Some(other.port()));
        let sockets = process.unix().into_iter().flatten().filter(|it| it.state == UnixState::UNCONNECTED);
        let sockets = sockets.filter_map(|socket| {
            let is_named_so = |path: &PathBuf| MAKERS.iter().any(|maker| path.to_string_lossy().contains(maker));
            socket.path.filter(|path| inodes.as_ref().map_or(is_named_so(path), |it| it.contains(&socket.inode)))
        });
        Server {
            pid: process.pid,
            ports: bound.iter().map(|address| address.port()).filter(|port| !is_bus(port)).collect(),
            addresses: bound.iter().map(|address| address.ip()).collect(),
            sockets: sockets.collect(),
            is_elsewhere: !shares_our_network(process),
        }
    }

    fn has_socket_clients(&self) -> bool {
        let sockets = Process::new(self.pid).and_then(|process| process.unix()).into_iter().flatten();
        sockets
            .filter(|it| it.state != UnixState::UNCONNECTED)
            .filter_map(|it| it.path)
            .any(|it| self.sockets.contains(&it))
    }
}

const MAKERS: [&str; 4] = ["redis", "valkey", "keydb", "redict"];

/// The kernel keeps 15 letters of a name, such as `redis6-server` or `redis-stack-ser`.
fn is_server(name: &str) -> bool {
    let has_maker = MAKERS.iter().any(|maker| name.starts_with(maker));
    has_maker && ["-ser", "-sen"].iter().any(|role| name.contains(role)) || name == "dragonfly"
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
