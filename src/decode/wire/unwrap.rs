//! Takes a frame apart.

use super::datagram::Datagram;
use super::fragments::Fragments;
use super::segment::Segment;
use super::{link, tunnel};
use crate::capture::{Limit, LinkType, Packet, Quality};
use crate::decode::fast_paths;
use crate::time::Nanos;
use etherparse::IpNumber;

const DEEPEST_TUNNEL: usize = 4;

#[derive(Default)]
pub struct Wire {
    fragments: Fragments,
}

impl Wire {
    /// The TCP segment that this packet holds or completes. `whole` gives reassembled fragments a place to live.
    #[inline(always)]
    pub fn segment<'a>(
        &mut self,
        packet: Packet<'a>,
        whole: &'a mut Vec<u8>,
        quality: &mut Quality,
    ) -> Option<Segment<'a>> {
        let cut = packet.length.saturating_sub(packet.data.len());
        quality.counters.packets += 1;
        quality.counters.truncated_packets += u64::from(cut > 0);
        quality.counters.unreadable_packets += u64::from(matches!(packet.link, LinkType::Unsupported(_)));
        let (ip, outgoing) = link::strip(packet.link, packet.data)?;
        match Datagram::parse_v4(ip, cut) {
            Some(plain @ Datagram { protocol: IpNumber::TCP, fragment: None, .. }) if fast_paths::are_on() => {
                plain.segment(packet.time, outgoing, quality)
            }
            _ => self.unwrap(ip, cut, packet.time, whole, quality)?.segment(packet.time, outgoing, quality),
        }
    }

    #[inline(never)]
    fn unwrap<'a>(
        &mut self,
        ip: &'a [u8],
        cut: usize,
        time: Nanos,
        whole: &'a mut Vec<u8>,
        quality: &mut Quality,
    ) -> Option<Datagram<'a>> {
        let mut datagram = Datagram::parse(ip, cut)?;
        let mut whole = Some(whole);
        for _ in 0..=DEEPEST_TUNNEL {
            if let Some(fragment) = datagram.fragment {
                if self.fragments.make_room(time) {
                    quality.pass(Limit::Fragments);
                }
                let whole = whole.take()?;
                *whole = self.fragments.add(&datagram, fragment, time)?;
                datagram = Datagram { payload: whole, cut: 0, fragment: None, ..datagram };
            }
            if datagram.protocol == IpNumber::TCP {
                return Some(datagram);
            }
            datagram = Datagram::parse(tunnel::inner(datagram.protocol, datagram.payload)?, datagram.cut)?;
        }
        None
    }
}
