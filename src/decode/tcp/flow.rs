//! One direction of a connection, as a key.

use crate::decode::endpoint::Host;
use crate::decode::wire::Segment;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flow {
    source: Host,
    destination: Host,
    ports: u32,
}

impl std::hash::Hash for Flow {
    /// One multiplication. The ports are mixed into a part of the addresses that seldom differs.
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u128(self.source.bits() ^ self.destination.bits().rotate_left(64) ^ u128::from(self.ports) << 32);
    }
}

impl Flow {
    #[inline(always)]
    pub fn of(segment: &Segment) -> Flow {
        let Segment { source, destination, .. } = segment;
        Flow {
            source: source.host,
            destination: destination.host,
            ports: u32::from(source.port) << 16 | u32::from(destination.port),
        }
    }

    /// A quick hash that both directions share.
    #[inline(always)]
    pub fn place(self) -> usize {
        let hosts = (self.source.bits() ^ self.destination.bits()) as u32;
        ((self.ports ^ self.ports >> 16) & 0xffff ^ hosts.wrapping_mul(0x9e37_79b9) >> 16) as usize
    }

    #[inline(always)]
    pub fn reversed(self) -> Flow {
        Flow { source: self.destination, destination: self.source, ports: self.ports.rotate_left(16) }
    }
}
