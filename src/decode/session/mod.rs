//! From the two streams of a connection to [`Event`]s: what the connection carries, and which reply answers which request.

mod conversation;
mod event;
mod modes;
mod names;
mod outcome;
mod pairing;
mod probe;
mod proxy;
mod redis;
mod request;
mod servers;
mod sides;
#[cfg(test)]
mod testing;
mod together;

#[cfg(test)]
pub(crate) use event::Output;
pub use event::{Event, Exchange, Grade};
pub(crate) use event::{KeyUse, Link};
pub(crate) use names::Label;
pub(crate) use outcome::Outcome;
pub(crate) use redis::Redis;
pub(crate) use together::Together;
