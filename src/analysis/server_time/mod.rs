//! Tells from the times of packets when each server was working, and for whom. `docs/server-time.md` has the method.

mod clock;
mod costs;
mod event_loop;
mod families;
mod job;
mod members;
mod meter;
mod pauses;
mod round;
#[cfg(test)]
pub(crate) mod simulation;
#[cfg(test)]
mod tests;
mod witness;

pub(crate) use meter::Meter;
