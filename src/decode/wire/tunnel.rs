//! IP in IP, GRE, ERSPAN, VXLAN, Geneve and MPLS.

use super::link::{MPLS, after, by_ether_type, ethernet, word};
use super::skipped::Skipped;
use etherparse::IpNumber;

const VXLAN: u16 = 4789;
const LINUX_VXLAN: u16 = 8472;
const GENEVE: u16 = 6081;
const MPLS_IN_UDP: u16 = 6635;
const ERSPAN: u16 = 0x88be;
const ERSPAN_III: u16 = 0x22eb;

/// The IP packet inside a tunnel's payload.
pub fn inner(protocol: IpNumber, payload: &[u8]) -> Result<&[u8], Skipped> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Ok(payload),
        IpNumber::GRE => gre(payload),
        IpNumber::MPLS_IN_IP => by_ether_type(MPLS, payload),
        IpNumber::UDP => match (word(payload, 2)?, after(payload, 8)?) {
            (VXLAN | LINUX_VXLAN, vxlan) => ethernet(after(vxlan, 8)?),
            (GENEVE, geneve) => by_ether_type(word(geneve, 2)?, after(geneve, 8 + usize::from(geneve[0] & 0x3f) * 4)?),
            (MPLS_IN_UDP, labels) => by_ether_type(MPLS, labels),
            _ => Err(Skipped::Foreign),
        },
        // ICMP, IGMP, ICMPv6, nothing, OSPF, PIM, VRRP and SCTP.
        IpNumber(1 | 2 | 58 | 59 | 89 | 103 | 112 | 132) => Err(Skipped::Foreign),
        IpNumber(other) => Err(Skipped::Protocol(other)),
    }
}

fn gre(packet: &[u8]) -> Result<&[u8], Skipped> {
    let flags = word(packet, 0)?;
    // The checksum, key and sequence number each add four bytes.
    let payload = after(packet, 4 + 4 * (flags & 0xb000).count_ones() as usize)?;
    match word(packet, 2)? {
        // Type II has a sequence number and a header of its own; type I has neither.
        ERSPAN => ethernet(after(payload, if flags & 0x1000 == 0 { 0 } else { 8 })?),
        // Its last word holds the type of the frame, and whether a second header follows.
        ERSPAN_III => {
            let last = word(payload, 10)?;
            let frame = after(payload, if last & 1 == 0 { 12 } else { 20 })?;
            if last >> 10 & 31 == 2 { Ok(frame) } else { ethernet(frame) }
        }
        ether_type => by_ether_type(ether_type, payload),
    }
}
