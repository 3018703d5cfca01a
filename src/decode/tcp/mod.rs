//! TCP connections: segments in, each side's bytes and gaps out, in the order in which they caused each other.

mod connection;
mod direction;
mod table;
mod twins;

pub(crate) use table::Connections;
