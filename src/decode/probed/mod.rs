//! The calls that probes see, to the pieces of streams.

mod connection;
mod decoder;
#[cfg(test)]
mod tests;

pub(crate) use decoder::CallDecoder;
