//! IPv4 and IPv6.

use super::link;
use super::segment::Segment;
use super::skipped::Skipped;
use crate::decode::endpoint::{Endpoint, Host};
use crate::time::Nanos;
use etherparse::{IpNumber, Ipv4HeaderSlice, Ipv6HeaderSlice, TcpSlice};
use std::net::IpAddr;

/// The payload of an IP packet.
#[derive(Clone, Copy)]
pub struct Datagram<'a> {
    pub(super) source: Host,
    pub(super) destination: Host,
    pub(super) protocol: IpNumber,
    pub(super) id: u32,
    pub(super) hop_limit: u8,
    pub(super) fragment: Option<Fragment>,
    pub(super) payload: &'a [u8],
    pub(super) cut: usize,
}

impl<'a> Datagram<'a> {
    #[inline(always)]
    pub(super) fn segment(self, time: Nanos, outgoing: bool) -> Result<Segment<'a>, Skipped> {
        let tcp = TcpSlice::from_slice(self.payload).map_err(|_| Skipped::Short)?;
        Ok(Segment {
            time,
            source: Endpoint { host: self.source, port: tcp.source_port() },
            destination: Endpoint { host: self.destination, port: tcp.destination_port() },
            sequence: tcp.sequence_number(),
            ack: tcp.ack().then(|| tcp.acknowledgment_number()),
            syn: tcp.syn(),
            fin: tcp.fin(),
            rst: tcp.rst(),
            psh: tcp.psh(),
            is_full: tcp.window_size() == 0,
            payload: tcp.payload(),
            cut: self.cut,
            has_options: tcp.data_offset() > 5,
            ip_id: self.id as u16,
            hop_limit: self.hop_limit,
            outgoing,
        })
    }

    pub(super) fn parse(ip: &'a [u8], cut: usize) -> Result<Self, Skipped> {
        Datagram::parse_v4(ip, cut).or_else(|| Datagram::parse_v6(ip, cut)).ok_or(Skipped::NotIp)
    }

    #[inline(always)]
    pub(super) fn parse_v4(ip: &'a [u8], cut: usize) -> Option<Self> {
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
                    let position = link::word(payload, 2).ok()?;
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

#[derive(Clone, Copy)]
pub struct Fragment {
    pub offset: usize,
    pub more: bool,
}
