//! Sources of packets: files, pipes and interfaces.

mod buffer;
#[cfg(feature = "live")]
mod clock;
mod files;
mod input;
mod key_log;
#[cfg(feature = "live")]
mod listeners;
#[cfg(feature = "live")]
mod live;
#[cfg(feature = "live")]
mod loopback;
mod packet;
mod ports;
mod quality;
mod reader;
mod replay;
mod spool;

pub use files::Files;
pub(crate) use files::LONGEST_LULL;
pub use input::Input;
pub use key_log::KeyLog;
pub(crate) use key_log::{Purpose, Random, Secret};
#[cfg(feature = "live")]
pub(crate) use listeners::Listeners;
#[cfg(feature = "live")]
pub(crate) use live::{Live, LiveSettings};
pub(crate) use packet::Source;
pub use packet::{LinkType, Packet, Receiver};
pub(crate) use ports::Ports;
pub(crate) use quality::{Counters, Sample, counters};
pub use quality::{Limit, Quality, Tls};
pub(crate) use replay::Replay;
