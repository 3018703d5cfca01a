//! A packet, and the two ends that it passes between.

use super::ports::Ports;
use super::quality::Quality;
use crate::time::Nanos;

#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    pub time: Nanos,
    pub link: LinkType,
    pub data: &'a [u8],
    /// Length on the wire, which a snap length makes longer than `data`.
    pub length: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkType {
    Ethernet,
    Cooked,
    CookedV2,
    Loopback,
    RawIp,
    Netfilter,
    PacketTap,
    Unsupported(i32),
}

impl From<i32> for LinkType {
    /// Numbers from tcpdump's list of link-layer header types; 12 and 14 are raw IP as libpcap names it live.
    fn from(number: i32) -> Self {
        match number {
            1 => LinkType::Ethernet,
            113 => LinkType::Cooked,
            276 => LinkType::CookedV2,
            0 | 108 => LinkType::Loopback,
            12 | 14 | 101 | 228 | 229 => LinkType::RawIp,
            239 => LinkType::Netfilter,
            // Apple's tcpdump writes a number that is meant for private use.
            149 | 258 => LinkType::PacketTap,
            _ => LinkType::Unsupported(number),
        }
    }
}

/// A capturing host, as the place of its first file among all files.
pub type Site = u32;

/// Takes what a source reads.
pub trait Receiver {
    fn packet(&mut self, packet: Packet);
    /// The source has nothing more for now, and its clock says `now`.
    fn idle(&mut self, now: Nanos);
    /// Nobody watched the time from the last packet to the next.
    fn pause(&mut self) {}
    /// The next packets were captured on this host.
    fn site(&mut self, _site: Site) {}
    /// The servers' ports have changed.
    fn watch(&mut self, _ports: &Ports) {}
    /// The capture holds these lines of a key log.
    fn secrets(&mut self, _lines: &[u8]) {}
    /// The source now holds so much memory.
    fn note_buffers(&mut self, _bytes: usize) {}
    /// Where the source notes its drops, and why it ended early.
    fn quality(&mut self) -> &mut Quality;
    fn wants_more(&self) -> bool;
}

pub trait Source {
    fn feed(self, receiver: &mut impl Receiver) -> anyhow::Result<()>;
}
