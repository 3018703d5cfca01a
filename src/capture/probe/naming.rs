//! One name for a server, whichever of its ports and sockets a client takes, because one thread serves them all.

use crate::capture::call::Address;
use crate::capture::listeners::Server;
use procfs::process::Process;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// Its lowest port, or else its socket.
pub fn name_of(server: &Server) -> Option<Address> {
    let Some(&port) = server.ports.first() else {
        return server.sockets.first().map(|path| Address::Unix(path.as_os_str().as_encoded_bytes().into()));
    };
    let bound = || server.addresses.iter().copied();
    let named = bound().find(|ip| !ip.is_loopback() && !ip.is_unspecified());
    let any = || bound().find(IpAddr::is_unspecified).and_then(|_| outward_address(server.pid));
    Some(Address::Tcp(SocketAddr::new(named.or_else(any).unwrap_or(Ipv4Addr::LOCALHOST.into()), port)))
}

/// Of the addresses in a process's network, the one beside the default gateway.
fn outward_address(pid: i32) -> Option<IpAddr> {
    let routes = Process::new(pid).ok()?.route().ok()?;
    let gateway = routes.iter().find(|route| route.mask.is_unspecified()).map_or(0, |route| route.gateway.to_bits());
    let tree = std::fs::read_to_string(format!("/proc/{pid}/net/fib_trie")).ok()?;
    let own = tree.lines().zip(tree.lines().skip(1)).filter(|(_, kind)| kind.ends_with("/32 host LOCAL"));
    let own = own.filter_map(|(leaf, _)| leaf.rsplit(' ').next()?.parse::<Ipv4Addr>().ok());
    own.filter(|ip| !ip.is_loopback()).min_by_key(|ip| ip.to_bits() ^ gateway).map(Into::into)
}
