//! Makes an analysis fit to share: hashes for what may be private in its names, and aliases for its slots.

mod names;
mod redactor;
mod secret;

pub(crate) use names::Pseudonyms;
pub(crate) use redactor::Redactor;
pub(crate) use secret::Secret;
