//! TCP connections: segments in, each side's bytes and gaps out, in the order in which they caused each other.

mod connection;
mod connections;
mod direction;
mod flow;
mod halves;
#[cfg(test)]
mod tests;
mod twins;

pub(crate) use connections::Connections;
