//! The queue of unanswered requests, and which of them each reply answers.

#[cfg(test)]
mod corners;
mod overdue;
mod phase;
mod pushes;
mod queue;
mod recovery;
mod search;
mod silence;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod unpaired;

pub(crate) use queue::{Arrival, Position, Turn};
pub(crate) use state::{Pairing, QUIET};
