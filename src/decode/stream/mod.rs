//! What any source of bytes needs: pieces, the table of connections, timers, the budget and eviction.

mod piece;
mod protocol;
mod table;
mod transport;

pub(crate) use piece::{Opening, Path, Piece, Side, Stamp};
pub(crate) use protocol::Protocol;
pub(crate) use table::{StreamId, Streams};
pub(crate) use transport::{Deliver, Transport};
