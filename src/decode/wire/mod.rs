//! From a captured frame, through tunnels and fragments, to a TCP segment.

mod datagram;
mod fragments;
mod link;
mod loopback;
mod segment;
mod skipped;
#[cfg(test)]
mod tests;
mod tunnel;
mod unwrap;

pub(crate) use loopback::sight_loopback;
pub(crate) use segment::Segment;
pub(crate) use unwrap::Wire;
