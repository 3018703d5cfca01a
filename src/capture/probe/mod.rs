//! What local processes read and write, from eBPF: inside TLS, and on Unix sockets.

mod control;
mod duty;
mod keeper;
mod kernel;
mod naming;
mod openssl;
mod probes;
mod record;
mod spots;
mod target;

pub(crate) use duty::Duty;
pub(crate) use probes::{ProbeSettings, Probes};
