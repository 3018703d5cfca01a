//! The live view: what it shows, and what keys do to it. It does no I/O.

mod rows;
mod screen;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use state::{Pulse, Request, View};
