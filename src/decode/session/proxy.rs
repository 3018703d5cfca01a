//! The PROXY protocol header, with which a load balancer names the real client.

use crate::decode::endpoint::Endpoint;
use ppp::{HeaderResult, v1, v2};
use std::net::SocketAddr;

/// The length of a whole header at the start of `bytes`, and the client that it names.
pub fn parse(bytes: &[u8]) -> Option<(usize, Option<Endpoint>)> {
    let (length, client): (_, Option<SocketAddr>) = match HeaderResult::parse(bytes) {
        HeaderResult::V1(Ok(header)) => (
            header.header.len(),
            match header.addresses {
                v1::Addresses::Tcp4(it) => Some((it.source_address, it.source_port).into()),
                v1::Addresses::Tcp6(it) => Some((it.source_address, it.source_port).into()),
                v1::Addresses::Unknown => None,
            },
        ),
        HeaderResult::V2(Ok(header)) => (
            header.len(),
            match header.addresses {
                v2::Addresses::IPv4(it) => Some((it.source_address, it.source_port).into()),
                v2::Addresses::IPv6(it) => Some((it.source_address, it.source_port).into()),
                v2::Addresses::Unix(_) | v2::Addresses::Unspecified => None,
            },
        ),
        _ => (length_of_odd_header(bytes)?, None),
    };
    Some((length, client.map(Endpoint::from)))
}

/// A header whose addresses break the rules is still no command.
fn length_of_odd_header(bytes: &[u8]) -> Option<usize> {
    const LONGEST_LINE: usize = 107;
    let length = match bytes.strip_prefix(v2::PROTOCOL_PREFIX) {
        Some(&[_, _, high, low, ..]) => 16 + usize::from(u16::from_be_bytes([high, low])),
        _ if bytes.starts_with(b"PROXY ") => bytes.iter().take(LONGEST_LINE).position(|&byte| byte == b'\n')? + 1,
        _ => return None,
    };
    (length <= bytes.len()).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_header_is_one() {
        let binary = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x0a\0\0\x07\x0a\0\0\x01\0\x05\x18\xeb";
        for header in [&b"PROXY TCP4 10.0.0.7 10.0.0.1 5 6379\r\n"[..], binary] {
            assert!((0..header.len()).all(|cut| parse(&header[..cut]).is_none()));
            assert_eq!(parse(&[header, b"*1\r\n\xff"].concat()), Some((header.len(), Endpoint::parse("10.0.0.7:5"))));
        }
        assert_eq!(parse(b"PING\r\n"), None);
    }

    #[test]
    fn an_odd_header_is_skipped_and_half_a_header_is_not() {
        let local = [v2::PROTOCOL_PREFIX, b"\x20\x11\0\0"].concat();
        for header in [&b"PROXY TCP6 10.9.9.9 ::1 5 6379\r\n"[..], b"PROXY UNKNOWN a b c d e f\r\n", &local] {
            assert_eq!(parse(&[header, b"PING\r\n"].concat()), Some((header.len(), None)));
            assert_eq!(parse(&header[..header.len() - 2]), None);
        }
    }
}
