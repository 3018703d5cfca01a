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
        _ => return None,
    };
    Some((length, client.map(Endpoint::from)))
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
}
