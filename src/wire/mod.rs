//! From a captured frame, through tunnels and fragments, to a TCP segment.

mod fragments;
mod link;
mod tunnel;

use crate::capture::{LinkType, Packet};
use crate::endpoint::{Endpoint, Host};
use crate::quality::{Limit, Quality};
use crate::time::Nanos;
use etherparse::{IpNumber, Ipv4HeaderSlice, Ipv6HeaderSlice, TcpSlice};
use fragments::{Fragment, Fragments};
use std::net::IpAddr;

const DEEPEST_TUNNEL: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub time: Nanos,
    pub source: Endpoint,
    pub destination: Endpoint,
    pub sequence: u32,
    pub ack: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    pub psh: bool,
    pub payload: &'a [u8],
    /// Payload bytes that the snap length cut off.
    pub cut: usize,
    pub has_options: bool,
    pub ip_id: u16,
    pub hop_limit: u8,
    /// The capturing host sent it to another host, if the link header tells.
    pub outgoing: bool,
}

/// The payload of an IP packet.
#[derive(Clone, Copy)]
struct Datagram<'a> {
    source: Host,
    destination: Host,
    protocol: IpNumber,
    id: u32,
    hop_limit: u8,
    fragment: Option<Fragment>,
    payload: &'a [u8],
    cut: usize,
}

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
            Some(plain @ Datagram { protocol: IpNumber::TCP, fragment: None, .. }) => {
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

impl<'a> Datagram<'a> {
    #[inline(always)]
    fn segment(self, time: Nanos, outgoing: bool, quality: &mut Quality) -> Option<Segment<'a>> {
        let Ok(tcp) = TcpSlice::from_slice(self.payload) else {
            quality.counters.unreadable_packets += 1;
            return None;
        };
        Some(Segment {
            time,
            source: Endpoint { host: self.source, port: tcp.source_port() },
            destination: Endpoint { host: self.destination, port: tcp.destination_port() },
            sequence: tcp.sequence_number(),
            ack: tcp.ack().then(|| tcp.acknowledgment_number()),
            syn: tcp.syn(),
            fin: tcp.fin(),
            rst: tcp.rst(),
            psh: tcp.psh(),
            payload: tcp.payload(),
            cut: self.cut,
            has_options: tcp.data_offset() > 5,
            ip_id: self.id as u16,
            hop_limit: self.hop_limit,
            outgoing,
        })
    }

    fn parse(ip: &'a [u8], cut: usize) -> Option<Self> {
        Datagram::parse_v4(ip, cut).or_else(|| Datagram::parse_v6(ip, cut))
    }

    #[inline(always)]
    fn parse_v4(ip: &'a [u8], cut: usize) -> Option<Self> {
        let header = Ipv4HeaderSlice::from_slice(ip).ok()?;
        let (packet, cut) = trim(ip, cut, header.total_len().into());
        Some(Datagram {
            source: IpAddr::from(header.source()).into(),
            destination: IpAddr::from(header.destination()).into(),
            protocol: header.protocol(),
            id: header.identification().into(),
            hop_limit: header.ttl(),
            fragment: header.is_fragmenting_payload().then(|| Fragment {
                offset: usize::from(header.fragments_offset().value()) * 8,
                more: header.more_fragments(),
            }),
            payload: packet.get(header.slice().len()..)?,
            cut,
        })
    }

    fn parse_v6(ip: &'a [u8], cut: usize) -> Option<Self> {
        let header = Ipv6HeaderSlice::from_slice(ip).ok()?;
        let (mut payload, cut) = trim(&ip[header.slice().len()..], cut, header.payload_length().into());
        let mut protocol = header.next_header();
        let mut id = 0;
        let mut fragment = None;
        while fragment.is_none() {
            let length = match protocol {
                IpNumber::IPV6_HEADER_HOP_BY_HOP | IpNumber::IPV6_ROUTE_HEADER | IpNumber::IPV6_DESTINATION_OPTIONS => {
                    (usize::from(*payload.get(1)?) + 1) * 8
                }
                IpNumber::IPV6_FRAGMENTATION_HEADER => {
                    let position = link::word(payload, 2)?;
                    id = u32::from_be_bytes(*payload.get(4..)?.first_chunk()?);
                    fragment = Some(Fragment { offset: usize::from(position & !7), more: position & 1 == 1 });
                    8
                }
                _ => break,
            };
            protocol = IpNumber(payload[0]);
            payload = payload.get(length..)?;
        }
        let (source, destination) = (IpAddr::from(header.source()).into(), IpAddr::from(header.destination()).into());
        Some(Datagram { source, destination, protocol, id, hop_limit: header.hop_limit(), fragment, payload, cut })
    }
}

/// Drops padding beyond the declared length, which segmentation offload leaves at 0. Also returns the bytes cut off.
#[inline]
fn trim(bytes: &[u8], cut: usize, declared: usize) -> (&[u8], usize) {
    match declared {
        0 => (bytes, cut),
        _ => (&bytes[..declared.min(bytes.len())], declared.saturating_sub(bytes.len())),
    }
}
