//! The ends of connections, in a form that is cheap to copy and hash.

use crate::capture::Site;
use indexmap::IndexSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{LazyLock, Mutex};

pub const UNIX: &str = "unix:";

/// Every name that a local [`Host`] stands for.
static LOCAL_NAMES: LazyLock<Mutex<IndexSet<String>>> = LazyLock::new(Mutex::default);

/// An IPv6 address, into which an IPv4 address is mapped. Or a Unix socket's path, or the process at its other end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(Rust, packed(2))]
pub struct Host(u128);

/// Local names are numbered from here. These are multicast addresses, which TCP cannot use.
const LOCAL: u128 = u128::MAX << 16;
/// So are the loopback addresses of all sites but the first: the site, and then the IPv4 address or zero for `::1`.
const AT_SITE: u128 = 0xfffe << 112;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Endpoint {
    pub host: Host,
    /// Zero on a Unix socket.
    pub port: u16,
}

impl Host {
    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.0
    }

    pub fn ip(self) -> Option<IpAddr> {
        match self.bits() {
            ..AT_SITE => Some(Ipv6Addr::from(self.0).to_canonical()),
            LOCAL.. => None,
            bits if bits as u32 == 0 => Some(Ipv6Addr::LOCALHOST.into()),
            bits => Some(Ipv4Addr::from(bits as u32).into()),
        }
    }

    /// A loopback address is another one on each capturing host. Any other is the same everywhere.
    pub fn at_site(self, site: Site) -> Host {
        let Some(ip) = self.ip().filter(IpAddr::is_loopback) else { return self };
        let address = if let IpAddr::V4(ip) = ip { ip.to_bits() } else { 0 };
        if site == 0 { ip.into() } else { Host(AT_SITE | u128::from(site) << 32 | u128::from(address)) }
    }

    pub fn site(self) -> Site {
        if (AT_SITE..LOCAL).contains(&self.bits()) { (self.0 >> 32) as Site } else { 0 }
    }

    /// For hashes that are the same in every run.
    pub fn octets(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub fn is_loopback(self) -> bool {
        self.ip().is_none_or(|ip| ip.is_loopback())
    }
}

impl From<IpAddr> for Host {
    #[inline(always)]
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Host(0xffff << 32 | u128::from(ip.to_bits())),
            IpAddr::V6(ip) => Host(ip.to_bits().min(AT_SITE - 1)),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Endpoint { host: address.ip().into(), port: address.port() }
    }
}

impl Endpoint {
    pub const LEAST: Endpoint = Endpoint { host: Host(0), port: 0 };

    /// An end of a Unix socket, by its path or its process. Names past the first 65,535 are all `(other)`.
    pub fn unix(name: &[u8]) -> Self {
        let mut names = LOCAL_NAMES.lock().expect("no holder panics");
        // In a server's name, that sign comes before its host.
        let name = crate::printable::text(name).replace('@', "_");
        let has_room = names.len() < u16::MAX.into() || names.contains(&*name);
        let (number, _) = names.insert_full(if has_room { name } else { "(other)".into() });
        Endpoint { host: Host(LOCAL + number as u128), port: 0 }
    }

    pub fn at_site(self, site: Site) -> Endpoint {
        Endpoint { host: self.host.at_site(site), ..self }
    }

    /// What tables call a server, until its site gets a name.
    pub fn with_site(self) -> String {
        match self.host.site() {
            0 => self.to_string(),
            site => format!("{self}@{site}"),
        }
    }

    /// Reads `ip:port` as Redis writes it, which is without brackets around an IPv6 address.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(SocketAddr::new(host.trim_matches(['[', ']']).parse().ok()?, port.parse().ok()?).into())
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.ip() {
            Some(ip) => ip.fmt(f),
            None => write!(f, "{UNIX}{}", LOCAL_NAMES.lock().expect("no holder panics")[(self.0 - LOCAL) as usize]),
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
