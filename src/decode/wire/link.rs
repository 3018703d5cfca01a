//! Link-layer headers.

use super::skipped::Skipped;
use crate::capture::LinkType;

const ARPHRD_LOOPBACK: u16 = 772;
const PACKET_OUTGOING: u8 = 4;
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
pub const MPLS: u16 = 0x8847;
const BRIDGED_ETHERNET: u16 = 0x6558;

#[inline]
pub fn word(bytes: &[u8], at: usize) -> Result<u16, Skipped> {
    after(bytes, at)?.first_chunk().map(|&word| u16::from_be_bytes(word)).ok_or(Skipped::Short)
}

#[inline]
pub fn after(bytes: &[u8], header: usize) -> Result<&[u8], Skipped> {
    bytes.get(header..).ok_or(Skipped::Short)
}

/// The IP packet in a frame, and whether the frame is known to be leaving the capturing host.
#[inline(always)]
pub fn strip(link: LinkType, frame: &[u8]) -> Result<(&[u8], bool), Skipped> {
    let leaving = |direction: u8, hardware| direction == PACKET_OUTGOING && hardware != Ok(ARPHRD_LOOPBACK);
    Ok(match link {
        LinkType::Ethernet => (ethernet(frame).map_err(|why| if is_wifi(frame) { Skipped::WiFi } else { why })?, false),
        LinkType::Cooked => (cooked(word(frame, 14)?, after(frame, 16)?)?, leaving(frame[1], word(frame, 2))),
        LinkType::CookedV2 => (cooked(word(frame, 0)?, after(frame, 20)?)?, leaving(frame[10], word(frame, 8))),
        // The address family differs by system and byte order; the IP version says the same.
        LinkType::Loopback => (after(frame, 4)?, false),
        LinkType::RawIp => (frame, false),
        LinkType::Netfilter => (netfilter(frame)?, false),
        LinkType::PacketTap => packet_tap(frame)?,
        LinkType::Unsupported(number) => return Err(Skipped::Link(number)),
    })
}

#[inline(always)]
pub fn ethernet(frame: &[u8]) -> Result<&[u8], Skipped> {
    by_ether_type(word(frame, 12)?, after(frame, 14)?)
}

/// Linux uses the small numbers for protocols of its own.
#[inline(always)]
fn cooked(protocol: u16, payload: &[u8]) -> Result<&[u8], Skipped> {
    if protocol <= 1500 { Err(Skipped::Foreign) } else { by_ether_type(protocol, payload) }
}

#[inline(always)]
pub fn by_ether_type(ether_type: u16, payload: &[u8]) -> Result<&[u8], Skipped> {
    if ether_type == IPV4 { Ok(payload) } else { behind_labels(ether_type, payload) }
}

fn behind_labels(mut ether_type: u16, mut payload: &[u8]) -> Result<&[u8], Skipped> {
    loop {
        (ether_type, payload) = match ether_type {
            IPV4 | IPV6 => return Ok(payload),
            // VLAN tags.
            0x8100 | 0x88a8 | 0x9100 => (word(payload, 2)?, after(payload, 4)?),
            BRIDGED_ETHERNET => (word(payload, 12)?, after(payload, 14)?),
            // A label does not say what it carries. The first four bits tell IP from a pseudowire's control word.
            MPLS | 0x8848 => match (word(payload, 2)? & 0x100 != 0, word(payload, 4)? >> 12) {
                (false, _) => (MPLS, after(payload, 4)?),
                (true, 4 | 6) => return after(payload, 4),
                (true, 0) => (BRIDGED_ETHERNET, after(payload, 8)?),
                (true, _) => (BRIDGED_ETHERNET, after(payload, 4)?),
            },
            // ARP, RARP, flow control, LACP, EAPOL, LLDP, PTP and keep-alives.
            0x0806 | 0x8035 | 0x8808 | 0x8809 | 0x888e | 0x88cc | 0x88f7 | 0x9000 => return Err(Skipped::Foreign),
            // A length, as before the spanning tree's frames.
            3..=1500 if matches!(payload, [0x42 | 0xaa | 0xfe, ..] | [0, 1, 0xaf, ..]) => return Err(Skipped::Foreign),
            _ => return Err(Skipped::EtherType(ether_type)),
        };
    }
}

/// A data frame, with or without its field for quality of service, and the start of a SNAP header.
#[cold]
fn is_wifi(frame: &[u8]) -> bool {
    frame.first().is_some_and(|control| control & 0x0f == 0x08)
        && [24, 26].iter().any(|&at| frame.get(at..at + 3) == Some(&[0xaa, 0xaa, 3]))
}

/// NFLOG's attributes are in the capturing host's byte order. Their types are small, which shows it.
#[inline(never)]
fn netfilter(frame: &[u8]) -> Result<&[u8], Skipped> {
    const PAYLOAD: u16 = 9;
    let mut attributes = after(frame, 4)?;
    let is_big_endian = word(attributes, 2)? < 256;
    let number = |bytes, at| word(bytes, at).map(|it| if is_big_endian { it } else { it.swap_bytes() });
    while number(attributes, 2)? != PAYLOAD {
        attributes = after(attributes, usize::from(number(attributes, 0)?).max(4).next_multiple_of(4))?;
    }
    after(attributes, 4)
}

/// macOS puts a header before each frame, with its own length and the frame's link type.
#[inline(never)]
fn packet_tap(frame: &[u8]) -> Result<(&[u8], bool), Skipped> {
    const PACKET: u32 = 1;
    const OUTGOING: u32 = 2;
    let words = frame.first_chunk::<40>().ok_or(Skipped::Short)?.as_chunks().0;
    let [length, record, link, flags] = [0, 1, 2, 9].map(|at| u32::from_le_bytes(words[at]));
    let link = LinkType::from(link as i32);
    match link {
        _ if record != PACKET => Err(Skipped::Foreign),
        LinkType::PacketTap => Err(Skipped::Deep),
        _ => Ok((strip(link, after(frame, length as usize)?)?.0, flags & OUTGOING != 0 && link != LinkType::Loopback)),
    }
}
