//! The `.resptap` file, in every version that was released.

mod containers;
mod file;
mod keys;
mod stored;
mod tables;
#[cfg(test)]
mod tests;
mod usage;
mod v1;
mod v2;

pub(crate) use file::{MAGIC, Room, read_parts, write_parts};
pub use file::{VERSION, read, write};
