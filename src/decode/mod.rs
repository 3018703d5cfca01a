//! From packets, or the pieces of any other stream, to events.

mod batcher;
mod cache;
pub(crate) mod command;
pub(crate) mod decoder;
mod endpoint;
pub(crate) mod fast_paths;
mod hops;
pub(crate) mod key;
pub mod pipeline;
#[cfg(feature = "live")]
mod probed;
pub(crate) mod resp;
mod scatter;
pub mod session;
mod stages;
pub(crate) mod stream;
mod tcp;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tls;
mod wire;

pub use batcher::{Batch, Sink};
pub(crate) use cache::{prefetch, prefetch_all, prefetch_bytes, push_with, reserve};
pub use decoder::{Decoder, Settings};
pub(crate) use endpoint::{Endpoint, Host, UNIX};
pub(crate) use scatter::scatter;
pub(crate) use wire::sight_loopback;
