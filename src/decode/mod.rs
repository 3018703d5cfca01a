//! From packets, or the pieces of any other stream, to events.

mod cache;
pub(crate) mod command;
pub(crate) mod decoder;
mod endpoint;
pub(crate) mod fast_paths;
mod hops;
pub(crate) mod key;
pub mod pipeline;
pub(crate) mod resp;
pub mod session;
pub(crate) mod stream;
mod tcp;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tls;
mod wire;

pub(crate) use cache::{prefetch, prefetch_all, reserve};
pub use decoder::{Batch, Decoder, Settings};
pub(crate) use endpoint::{Endpoint, Host};
