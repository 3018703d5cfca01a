//! The `.resptap` file, in every version that was released.

mod file;

pub(crate) use file::{KEYS, MAGIC};
pub use file::{VERSION, read, write};
