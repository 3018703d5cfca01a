//! What reads the streams.

use super::piece::{Opening, Path, Piece, Side};
use crate::capture::Quality;
use crate::decode::endpoint::Endpoint;
use crate::time::Nanos;

/// Reads the streams of connections.
pub trait Protocol {
    type Session;

    fn open(&mut self, opening: Opening) -> Self::Session;
    fn piece(&mut self, session: &mut Self::Session, side: Side, piece: Piece<&[u8]>);
    /// One end has two addresses, of which the other side has meant this one.
    fn redirected(&mut self, _session: &mut Self::Session, _side: Side, _meant: Endpoint) {}
    /// Called now and then while the session [`is_waiting`](Protocol::is_waiting).
    fn tick(&mut self, session: &mut Self::Session, now: Nanos, path: Path);
    /// Gives back the memory that holds nothing.
    fn trim(session: &mut Self::Session);
    /// Gives up what the session holds in memory.
    fn shed(&mut self, session: &mut Self::Session);
    fn close(&mut self, session: Self::Session, now: Nanos, path: Path);
    fn is_waiting(session: &Self::Session) -> bool;
    /// The session's heap bytes.
    fn footprint(session: &Self::Session) -> usize;
    fn quality(&mut self) -> &mut Quality;
}
