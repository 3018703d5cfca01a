//! IP in IP, GRE, VXLAN and Geneve.

use super::link::{by_ether_type, ethernet, word};
use etherparse::IpNumber;

const VXLAN: u16 = 4789;
const LINUX_VXLAN: u16 = 8472;
const GENEVE: u16 = 6081;
const ERSPAN: u16 = 0x88be;

/// The IP packet inside a tunnel's payload.
pub fn inner(protocol: IpNumber, payload: &[u8]) -> Option<&[u8]> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Some(payload),
        IpNumber::GRE => gre(payload),
        IpNumber::UDP => match (word(payload, 2)?, payload.get(8..)?) {
            (VXLAN | LINUX_VXLAN, vxlan) => ethernet(vxlan.get(8..)?),
            (GENEVE, geneve) => by_ether_type(word(geneve, 2)?, geneve.get(8 + usize::from(geneve[0] & 0x3f) * 4..)?),
            _ => None,
        },
        _ => None,
    }
}

fn gre(packet: &[u8]) -> Option<&[u8]> {
    let flags = word(packet, 0)?;
    // The checksum, key and sequence number each add four bytes.
    let payload = packet.get(4 + 4 * (flags & 0xb000).count_ones() as usize..)?;
    match word(packet, 2)? {
        // Type II has a sequence number and a header of its own; type I has neither.
        ERSPAN => ethernet(payload.get(if flags & 0x1000 == 0 { 0 } else { 8 }..)?),
        ether_type => by_ether_type(ether_type, payload),
    }
}
