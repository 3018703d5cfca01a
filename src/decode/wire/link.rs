//! Link-layer headers.

use crate::capture::LinkType;

const ARPHRD_LOOPBACK: u16 = 772;
const PACKET_OUTGOING: u8 = 4;

#[inline]
pub fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The IP packet in a frame, and whether the frame is known to be leaving the capturing host.
#[inline(always)]
pub fn strip(link: LinkType, frame: &[u8]) -> Option<(&[u8], bool)> {
    let leaving = |direction: u8, hardware| direction == PACKET_OUTGOING && hardware != Some(ARPHRD_LOOPBACK);
    Some(match link {
        LinkType::Ethernet => (ethernet(frame)?, false),
        LinkType::Cooked => (by_ether_type(word(frame, 14)?, frame.get(16..)?)?, leaving(frame[1], word(frame, 2))),
        LinkType::CookedV2 => (by_ether_type(word(frame, 0)?, frame.get(20..)?)?, leaving(frame[10], word(frame, 8))),
        // The address family differs by system and byte order; the IP version says the same.
        LinkType::Loopback => (frame.get(4..)?, false),
        LinkType::RawIp => (frame, false),
        LinkType::Unsupported(_) => return None,
    })
}

#[inline]
pub fn ethernet(frame: &[u8]) -> Option<&[u8]> {
    by_ether_type(word(frame, 12)?, frame.get(14..)?)
}

#[inline]
pub fn by_ether_type(mut ether_type: u16, mut payload: &[u8]) -> Option<&[u8]> {
    const IPV4: u16 = 0x0800;
    const IPV6: u16 = 0x86dd;
    const BRIDGED_ETHERNET: u16 = 0x6558;
    loop {
        (ether_type, payload) = match ether_type {
            IPV4 | IPV6 => return Some(payload),
            // VLAN tags.
            0x8100 | 0x88a8 | 0x9100 => (word(payload, 2)?, payload.get(4..)?),
            BRIDGED_ETHERNET => (word(payload, 12)?, payload.get(14..)?),
            _ => return None,
        };
    }
}
