//! The options of live capture.

use super::values;
use crate::capture::Ports;
use crate::units::option;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Capture")]
pub struct Interface {
    /// The interface to listen on [default: any]
    #[arg(short, long, value_name = "IFACE")]
    pub interface: Option<String>,

    /// A BPF expression that packets must match as well, as in tcpdump
    #[arg(long, value_name = "EXPRESSION")]
    pub filter: Option<String>,

    /// Stop after this long, such as 30s or 5m [default: at Ctrl-C or SIGTERM]
    #[arg(short, long, value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,

    /// The kernel's capture buffer; a bare number is KiB, as in tcpdump
    #[arg(short = 'B', long, value_name = "SIZE", default_value = "64M", value_parser = values::buffer_size)]
    pub buffer: usize,

    /// Watch only this share of the connections, such as 10% or 1/8; figures become estimates
    #[arg(long, value_name = "SHARE", value_parser = values::fraction)]
    pub sample: Option<f64>,

    /// Also take packets addressed to other hosts, as from a mirror port
    #[arg(long)]
    pub promiscuous: bool,

    /// Read the local servers' traffic with eBPF in place of packets: also inside TLS and on Unix sockets. This needs
    /// root, and costs a server more
    #[arg(long, conflicts_with_all = ["filter", "sample", "promiscuous", "keylog"])]
    pub probe: bool,

    /// Probe only these processes: servers, or else clients that use OpenSSL
    #[arg(long, value_name = "PID", num_args = 1.., value_delimiter = ',', requires = "probe")]
    pub pid: Vec<u32>,
}

/// The options that make no sense without an interface.
pub const OPTIONS: [&str; 7] = ["interface", "filter", "duration", "buffer", "sample", "promiscuous", "probe"];

/// A running capture.
pub struct Listening<Source> {
    pub source: Source,
    pub ports: Ports,
    pub description: String,
    pub stop: Arc<AtomicBool>,
}

impl Interface {
    /// The options that watch the same again.
    pub fn options(&self) -> String {
        let pids: Vec<_> = self.pid.iter().map(u32::to_string).collect();
        match &self.interface {
            _ if self.probe && pids.is_empty() => " --probe".into(),
            _ if self.probe => format!(" --probe --pid {}", pids.join(",")),
            Some(name) => format!(" {}", option("interface", name)),
            None => String::new(),
        }
    }

    #[cfg(not(feature = "live"))]
    pub fn open<T>(
        &self,
        _: Option<&Ports>,
        _: Option<f64>,
        _: impl FnOnce(bool) -> anyhow::Result<T>,
    ) -> anyhow::Result<(Listening<crate::capture::Files>, T)> {
        anyhow::bail!("this build reads files only; pipe a capture in: tcpdump -U -w - port 6379 | resptap analyze -")
    }
}
