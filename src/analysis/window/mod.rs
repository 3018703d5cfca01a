//! What each second of traffic held. It is gathered once, and all detectors read it.

mod attempts;
mod busy_keys;
mod busy_slot;
mod busy_slots;
mod channels;
mod failures;
mod hosts;
mod large_keys;
mod pattern_uses;
mod second;
mod senders;
mod spending;
mod traffic;

pub(crate) use attempts::Tried;
pub(crate) use busy_keys::BusyKey;
pub(crate) use busy_slot::BusySlot;
pub(crate) use channels::Broadcast;
pub(crate) use failures::{Failed, Intervention};
pub(crate) use hosts::{Backlog, Connects, Detours};
pub(crate) use large_keys::LargeKey;
pub(crate) use pattern_uses::{Flow, PatternUses, STEP};
pub(crate) use second::{OpenWindow, Window};
pub(crate) use senders::Senders;
pub(crate) use spending::{Request, ServerSpending, Spender};
pub(crate) use traffic::Traffic;
