//! From the two streams of a connection to [`Event`]s: what the connection carries, and which reply answers which request.

mod application;
mod conversation;
mod event;
mod modes;
mod names;
mod outcome;
mod pairing;
mod probe;
mod proxy;
mod reader;
mod redis;
mod request;
mod servers;
mod sides;
mod standalone;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod together;
mod work;

pub(crate) use application::Application;
#[cfg(test)]
pub(crate) use event::Output;
pub(crate) use event::{Answer, Link};
pub use event::{Event, Exchange, Grade};
pub(crate) use names::Label;
pub(crate) use outcome::Outcome;
pub(crate) use redis::Redis;
pub(crate) use request::{Request, is_script_hash};
pub(crate) use together::Together;
pub use work::{Blame, Doubt, Work};
