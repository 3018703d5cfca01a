//! Why a frame gave no TCP segment.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skipped {
    /// It is understood, and holds none: ARP, UDP, a fragment that waits for the rest.
    Foreign,
    Short,
    Link(i32),
    EtherType(u16),
    WiFi,
    NotIp,
    Protocol(u8),
    Deep,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Skipped::Foreign => f.write_str("other protocols"),
            Skipped::Short => f.write_str("headers that are cut off"),
            Skipped::Link(number) => write!(f, "link type {number}"),
            Skipped::EtherType(0x88e5) => f.write_str("MACsec"),
            Skipped::EtherType(..=1500) => f.write_str("frames that are not of the file's link type"),
            Skipped::EtherType(number) => write!(f, "EtherType {number:#06x}"),
            Skipped::WiFi => f.write_str("802.11 frames that are labelled Ethernet"),
            Skipped::NotIp => f.write_str("IP headers that are damaged or cut off"),
            Skipped::Protocol(50 | 51) => f.write_str("IPsec"),
            Skipped::Protocol(number) => write!(f, "IP protocol {number}"),
            Skipped::Deep => f.write_str("more than four tunnels"),
        }
    }
}
