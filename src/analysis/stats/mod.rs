//! Counts events in bounded memory, and gives a [`Summary`] of them at any time.

mod access;
mod chunk;
mod cluster_refusals;
mod eviction;
mod flows;
mod index;
mod key_rows;
mod keys;
mod leaders;
mod patterns;
mod peers;
mod rarities;
mod relay;
mod route_names;
mod samples;
mod slots;
mod tables;
mod tally;
#[cfg(test)]
mod tests;
mod timeline;
mod verbs;
mod workload;

pub(crate) use access::Access;
pub(crate) use chunk::{Chunk, Item, Observer};
pub(crate) use patterns::PatternName;
pub(crate) use peers::ServerId;
pub(crate) use relay::{Packer, Unpacker};
pub(crate) use tables::Stats;
