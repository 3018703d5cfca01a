//! The `.resptap` file, in every version that was released.

mod containers;
mod file;
mod stored;
mod tables;
#[cfg(test)]
mod tests;
mod v1;
mod v2;

pub(crate) use file::{KEYS, MAGIC};
pub use file::{VERSION, read, write};
