//! A TCP segment.

use crate::decode::endpoint::Endpoint;
use crate::time::Nanos;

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
    /// Its window is zero: the sender can take no more.
    pub is_full: bool,
    pub payload: &'a [u8],
    /// Payload bytes that the snap length cut off.
    pub cut: usize,
    pub has_options: bool,
    pub ip_id: u16,
    pub hop_limit: u8,
    /// The capturing host sent it to another host, if the link header tells.
    pub outgoing: bool,
}
