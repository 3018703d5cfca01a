//! Sources of packets: files, pipes and interfaces. And probes, which see calls in their place.

mod buffer;
#[cfg(feature = "live")]
mod call;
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
#[cfg(feature = "live")]
mod probe;
mod quality;
mod reader;
mod replay;
mod sites;
mod spool;

#[cfg(feature = "live")]
pub(crate) use call::{Address, Call, Deed, Listener, Socket};
pub use files::Files;
pub use input::Input;
pub use key_log::KeyLog;
pub(crate) use key_log::{Purpose, Random, Secret};
#[cfg(feature = "live")]
pub(crate) use listeners::Listeners;
#[cfg(feature = "live")]
pub(crate) use live::{Live, LiveSettings};
pub(crate) use packet::Source;
pub use packet::{LinkType, Packet, Receiver, Site};
pub(crate) use ports::Ports;
#[cfg(feature = "live")]
pub(crate) use probe::{Duty, ProbeSettings, Probes};
pub use quality::{Circumstance, Limit, Quality, Tls};
pub(crate) use quality::{Counters, Sample, counters};
pub(crate) use replay::Replay;
pub(crate) use sites::{LONGEST_LULL, Sighting};
