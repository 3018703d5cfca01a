//! The PROXY protocol header, with which a load balancer names the real client.

use crate::decode::endpoint::Endpoint;
use std::net::{IpAddr, SocketAddr};

const TEXT: &[u8] = b"PROXY ";
const BINARY: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const LONGEST_TEXT: usize = 107;

pub enum Header {
    Absent,
    Incomplete,
    Present { length: usize, client: Option<Endpoint> },
}

pub fn parse(bytes: &[u8]) -> Header {
    let begins_like = |signature: &[u8]| bytes.iter().zip(signature).all(|(a, b)| a == b);
    if begins_like(TEXT) {
        return match memchr::memchr(b'\n', bytes) {
            Some(end) => Header::Present { length: end + 1, client: text_client(&bytes[..end]) },
            None if bytes.len() < LONGEST_TEXT => Header::Incomplete,
            None => Header::Absent,
        };
    }
    if !begins_like(BINARY) {
        return Header::Absent;
    }
    let Some(&[_, family, high, low]) = bytes.get(12..16) else { return Header::Incomplete };
    let length = 16 + usize::from(u16::from_be_bytes([high, low]));
    bytes
        .get(16..length)
        .map_or(Header::Incomplete, |body| Header::Present { length, client: binary_client(family, body) })
}

fn text_client(line: &[u8]) -> Option<Endpoint> {
    let [_, _, host, _, port, _] = str::from_utf8(line).ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some(SocketAddr::new(host.parse().ok()?, port.parse().ok()?).into())
}

fn binary_client(family: u8, body: &[u8]) -> Option<Endpoint> {
    let (host, port_at): (IpAddr, _) = match family >> 4 {
        1 => ((*body.first_chunk::<4>()?).into(), 8),
        2 => ((*body.first_chunk::<16>()?).into(), 32),
        _ => return None,
    };
    Some(SocketAddr::new(host, u16::from_be_bytes(*body.get(port_at..)?.first_chunk()?)).into())
}
