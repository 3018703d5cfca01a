//! A TCP segment.

use crate::decode::endpoint::{Endpoint, Host};
use crate::time::Nanos;
use std::net::IpAddr;

#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub time: Nanos,
    pub source: Socket,
    pub destination: Socket,
    pub sequence: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    pub psh: bool,
    /// Its window is zero: the sender can take no more.
    pub is_full: bool,
    pub payload: &'a [u8],
    /// Payload bytes that the snap length cut off.
    pub cut: usize,
    pub has_options: bool,
    pub ip_id: u16,
    pub hop_limit: u8,
    /// The capturing host sent it to another host, if the link header tells.
    pub outgoing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Socket {
    pub ip: Ip,
    pub port: u16,
}

/// An IPv6 address, or an IPv4 address mapped into one, as one number that is quick to hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
pub struct Ip(u128);

impl Ip {
    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.0
    }
}

impl From<IpAddr> for Ip {
    #[inline]
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Ip(0xffff << 32 | u128::from(ip.to_bits())),
            IpAddr::V6(ip) => Ip(ip.to_bits()),
        }
    }
}

impl From<Socket> for Endpoint {
    fn from(socket: Socket) -> Self {
        Endpoint { host: Host::Ip(socket.ip.0.into()), port: socket.port }
    }
}
