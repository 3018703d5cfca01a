//! Takes a frame apart.

use super::datagram::Datagram;
use super::fragments::Fragments;
use super::segment::Segment;
use super::skipped::Skipped;
use super::{link, tunnel};
use crate::capture::{Limit, Packet, Quality};
use crate::time::Nanos;
use etherparse::IpNumber;

const DEEPEST_TUNNEL: usize = 4;

#[derive(Default)]
pub struct Wire {
    fragments: Fragments,
    /// Why the latest frame that could not be read was skipped.
    last_skipped: Option<Skipped>,
}

impl Wire {
    /// The segment of a packet that is whole and has TCP directly in IPv4, as nearly all do.
    #[inline(always)]
    pub fn plain(packet: Packet) -> Option<Segment> {
        let (ip, outgoing) =
            link::strip(packet.link, packet.data).ok().filter(|_| packet.length <= packet.data.len())?;
        match Datagram::parse_v4(ip, 0)? {
            plain @ Datagram { protocol: IpNumber::TCP, fragment: None, cut: 0, .. } => {
                plain.segment(packet.time, outgoing).ok()
            }
            _ => None,
        }
    }

    /// The TCP segment that this packet holds or completes. `whole` gives reassembled fragments a place to live.
    #[inline(always)]
    pub fn segment<'a>(
        &mut self,
        packet: Packet<'a>,
        whole: &'a mut Vec<u8>,
        quality: &mut Quality,
    ) -> Option<Segment<'a>> {
        quality.counters.packets += 1;
        let segment = self.read(packet, whole, quality);
        // Some tools forget a cut packet's length, which its IP header still tells.
        let is_cut = packet.length > packet.data.len() || segment.as_ref().is_ok_and(|segment| segment.cut > 0);
        quality.counters.truncated_packets += u64::from(is_cut);
        quality.has_giant_packets |= is_cut && packet.data.len() > 200_000;
        segment.inspect_err(|&why| self.skip(why, quality)).ok()
    }

    #[inline(always)]
    fn read<'a>(
        &mut self,
        packet: Packet<'a>,
        whole: &'a mut Vec<u8>,
        quality: &mut Quality,
    ) -> Result<Segment<'a>, Skipped> {
        let cut = packet.length.saturating_sub(packet.data.len());
        let (ip, outgoing) = link::strip(packet.link, packet.data)?;
        self.unwrap(ip, cut, packet.time, whole, quality)?.segment(packet.time, outgoing)
    }

    #[cold]
    fn skip(&mut self, why: Skipped, quality: &mut Quality) {
        if why == Skipped::Foreign {
            return;
        }
        quality.counters.unreadable_packets += 1;
        let is_named = self.last_skipped.replace(why) == Some(why) && !quality.unreadable.is_empty();
        if !is_named && quality.unreadable.len() < Quality::MOST_UNREADABLE {
            quality.unreadable.insert(why.to_string());
        }
    }

    #[inline]
    fn unwrap<'a>(
        &mut self,
        ip: &'a [u8],
        cut: usize,
        time: Nanos,
        whole: &'a mut Vec<u8>,
        quality: &mut Quality,
    ) -> Result<Datagram<'a>, Skipped> {
        let mut datagram = Datagram::parse(ip, cut)?;
        let mut whole = Some(whole);
        for _ in 0..=DEEPEST_TUNNEL {
            if let Some(fragment) = datagram.fragment {
                if self.fragments.make_room(time) {
                    quality.pass(Limit::Fragments);
                }
                let whole = whole.take().ok_or(Skipped::Deep)?;
                *whole = self.fragments.add(&datagram, fragment, time).ok_or(Skipped::Foreign)?;
                datagram = Datagram { payload: whole, cut: 0, fragment: None, ..datagram };
            }
            if datagram.protocol == IpNumber::TCP {
                return Ok(datagram);
            }
            datagram = Datagram::parse(tunnel::inner(datagram.protocol, datagram.payload)?, datagram.cut)?;
        }
        Err(Skipped::Deep)
    }
}
