//! Tells from the times of packets when each server was working, and for whom. `docs/server-time.md` has the method.

mod blame;
mod clock;
mod costs;
mod event_loop;
mod families;
mod job;
mod members;
mod meter;
mod module_threads;
mod pauses;
mod precedents;
mod round;
#[cfg(test)]
pub(crate) mod simulation;
mod sizes;
#[cfg(test)]
mod tests;
mod witness;

pub(crate) use meter::Meter;
