//! The ends of connections, in a form that is cheap to copy and hash.

use indexmap::IndexSet;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{LazyLock, Mutex};

pub const UNIX: &str = "unix:";

/// Every name that a [`Host::Local`] stands for.
static LOCAL_NAMES: LazyLock<Mutex<IndexSet<String>>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Host {
    /// An IPv4 address is mapped into IPv6.
    Ip(Ipv6Addr),
    /// A Unix socket's path, or the process at its other end.
    Local(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: Host,
    /// Zero on a Unix socket.
    pub port: u16,
}

impl Host {
    pub fn ip(self) -> Option<IpAddr> {
        match self {
            Host::Ip(ip) => Some(ip.to_canonical()),
            Host::Local(_) => None,
        }
    }

    /// For hashes that are the same in every run.
    pub fn octets(self) -> [u8; 16] {
        match self {
            Host::Ip(ip) => ip.octets(),
            Host::Local(number) => u128::from(number).to_le_bytes(),
        }
    }

    pub fn is_loopback(self) -> bool {
        self.ip().is_none_or(|ip| ip.is_loopback())
    }
}

impl From<IpAddr> for Host {
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Host::Ip(ip.to_ipv6_mapped()),
            IpAddr::V6(ip) => Host::Ip(ip),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Endpoint { host: address.ip().into(), port: address.port() }
    }
}

impl Endpoint {
    pub const LEAST: Endpoint = Endpoint { host: Host::Ip(Ipv6Addr::UNSPECIFIED), port: 0 };

    /// An end of a Unix socket, by its path or its process. Names past the first 65,535 are all `(other)`.
    pub fn unix(name: &[u8]) -> Self {
        let mut names = LOCAL_NAMES.lock().expect("no holder panics");
        // In a server's name, that sign comes before its host.
        let name = crate::printable::text(name).replace('@', "_");
        let has_room = names.len() < u16::MAX.into() || names.contains(&*name);
        let (number, _) = names.insert_full(if has_room { name } else { "(other)".into() });
        Endpoint { host: Host::Local(number as u16), port: 0 }
    }

    /// Reads `ip:port` as Redis writes it, which is without brackets around an IPv6 address.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(SocketAddr::new(host.trim_matches(['[', ']']).parse().ok()?, port.parse().ok()?).into())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Host::Ip(ip) => ip.to_canonical().fmt(f),
            Host::Local(number) => {
                write!(f, "{UNIX}{}", LOCAL_NAMES.lock().expect("no holder panics")[usize::from(number)])
            }
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.host.ip() {
            Some(ip) => SocketAddr::new(ip, self.port).fmt(f),
            None => self.host.fmt(f),
        }
    }
}
