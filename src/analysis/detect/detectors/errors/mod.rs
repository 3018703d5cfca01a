//! `errors`: commands fail with one code.

mod codes;
mod detector;

pub use detector::{Errors, last_intervention};
