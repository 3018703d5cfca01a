//! Reads the records of `bpf/ring.h`.

use crate::capture::call::{Address, Call, Deed, Socket};
use crate::time::Nanos;
use std::net::{IpAddr, SocketAddr};

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn number(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_ne_bytes)
    }

    fn short(&mut self) -> Option<u16> {
        self.bytes().map(u16::from_ne_bytes)
    }
}

/// `boot` is the time at which the kernel's steady clock began.
pub fn parse(record: &[u8], boot: Nanos) -> Option<Call<'_>> {
    let mut fields = Fields(record);
    let [stream, time, read, written, first, last] = [(); 6].map(|()| fields.number().unwrap_or(0));
    let length = u32::from_ne_bytes(fields.bytes()?);
    let (kind, is_main_thread) = (fields.short()?, fields.short()? != 0);
    let bytes = fields.0.get(..length as usize)?;
    let arrived = [first, last].map(|time| (time > 0).then_some(boot + time as Nanos));
    let deed = match kind {
        0 => Deed::Read { bytes, arrived, is_main_thread },
        1 => Deed::Written { bytes, is_main_thread },
        2 => Deed::Opened(socket(Fields(bytes))?.into()),
        3 | 4 => Deed::Room { is_full: kind == 3 },
        5 => Deed::PeerLeft,
        6 => Deed::Closed,
        _ => Deed::Arrived,
    };
    Some(Call { stream, time: boot + time as Nanos, passed: [read, written], deed })
}

fn socket(mut fields: Fields) -> Option<Socket> {
    let pid = u32::from_ne_bytes(fields.bytes()?);
    let family = i32::from(fields.short()?);
    let [is_accepted, is_from_start, is_tls, _] = fields.bytes()?.map(|flag| flag != 0);
    let ports = [fields.short()?, fields.short()?];
    let addresses: [[u8; 16]; 2] = [fields.bytes()?, fields.bytes()?];
    let tcp = |end: usize| {
        let bytes @ [a, b, c, d, ..] = addresses[end];
        let ip = if family == libc::AF_INET { IpAddr::from([a, b, c, d]) } else { IpAddr::from(bytes) };
        Address::Tcp(SocketAddr::new(ip, ports[end]))
    };
    let unix = |text: &[u8]| {
        let name = text.split(|&byte| byte == 0).next().filter(|name| !name.is_empty());
        Address::Unix(name.unwrap_or(b"(unknown)").into())
    };
    let (client, server) = match family {
        libc::AF_UNIX => (unix(&fields.bytes::<16>()?), unix(fields.0)),
        _ => (tcp(is_accepted.into()), tcp((!is_accepted).into())),
    };
    Some(Socket { pid, client, server, is_accepted, is_from_start, is_tls })
}
