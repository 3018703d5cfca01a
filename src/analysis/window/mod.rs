//! What each second of traffic held. It is gathered once, and all detectors read it.

mod busy_keys;
mod busy_slots;
mod hosts;
mod large_keys;
mod pattern_writes;
mod second;
mod senders;
mod spending;
mod traffic;

pub(crate) use busy_keys::BusyKey;
pub(crate) use busy_slots::BusySlot;
pub(crate) use hosts::{Connects, Detours};
pub(crate) use large_keys::LargeKey;
pub(crate) use pattern_writes::{STEP, Writes};
pub(crate) use second::{OpenWindow, Window};
pub(crate) use senders::Senders;
pub(crate) use spending::{Request, ServerSpending, Spender};
pub(crate) use traffic::Traffic;
