//! `stall`: the server answered nobody for a while, although requests were waiting.

mod advice;
mod detector;
mod ongoing;
mod pause;
mod record;
mod silence;
mod suspect;
#[cfg(test)]
mod tests;
mod watch;

pub use detector::Stalls;
