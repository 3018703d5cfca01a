//! What a probe sees a process do with a connection, and who takes that.

use super::quality::Quality;
use crate::time::Nanos;
use std::net::SocketAddr;

#[derive(Clone, Debug)]
pub struct Call<'a> {
    /// No two connections have the same.
    pub stream: u64,
    pub time: Nanos,
    /// How many bytes the process had read from it, and written to it.
    pub passed: [u64; 2],
    pub deed: Deed<'a>,
}

#[derive(Clone, Debug)]
pub enum Deed<'a> {
    /// It comes before all others.
    Opened(Box<Socket>),
    Read {
        bytes: &'a [u8],
        /// When bytes first and last came in since the read before.
        arrived: [Option<Nanos>; 2],
        is_main_thread: bool,
    },
    Written {
        bytes: &'a [u8],
        is_main_thread: bool,
    },
    /// The socket takes no more, or does again.
    Room {
        is_full: bool,
    },
    /// Bytes have reached a client's socket, and are not read yet.
    Arrived,
    PeerLeft,
    Closed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Socket {
    pub pid: u32,
    pub client: Address,
    pub server: Address,
    /// The process is the server.
    pub is_accepted: bool,
    pub is_from_start: bool,
    pub is_tls: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Tcp(SocketAddr),
    /// A socket's path, or the name of the process at its other end.
    Unix(Vec<u8>),
}

/// Takes what probes read.
pub trait Listener {
    fn call(&mut self, call: Call);
    /// There is nothing more for now, and the clock says `now`.
    fn idle(&mut self, now: Nanos);
    fn process_ended(&mut self, pid: u32);
    /// Nothing is watched from here on, and no connection will be heard of again.
    fn pause(&mut self);
    fn quality(&mut self) -> &mut Quality;
    fn wants_more(&self) -> bool;
}
