//! The options of live capture, and opening it.

use super::{say, values};
use crate::capture::listeners;
use crate::capture::live::{Live, Settings};
use crate::ports::Ports;
use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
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
    filter: Option<String>,

    /// Stop after this long, such as 30s or 5m [default: at Ctrl-C or SIGTERM]
    #[arg(short, long, value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,

    /// The kernel's capture buffer
    #[arg(short = 'B', long, value_name = "SIZE", default_value = "64M", value_parser = values::size)]
    buffer: usize,

    /// Also take packets addressed to other hosts, as from a mirror port
    #[arg(long)]
    promiscuous: bool,
}

/// A running capture.
pub struct Listening {
    pub source: Live,
    pub ports: Ports,
}

impl Interface {
    pub fn open(&self, given_ports: Option<&Ports>) -> Result<Listening> {
        let (ports, origin) = match (given_ports, listeners::local_ports) {
            (Some(ports), _) => (ports.clone(), ""),
            (None, find) => find()
                .map_or((Ports(vec![6379..=6379]), " (no local server found)"), |ports| (ports, " (of local servers)")),
        };
        let interface = self.interface.clone().unwrap_or("any".into());
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, stop.clone())?;
        }
        let description = format!("listening on {interface}, port {ports}{origin}");
        let Interface { ref filter, duration, buffer, promiscuous, .. } = *self;
        let source = Live::open(Settings {
            interface,
            ports: ports.clone(),
            filter: filter.clone(),
            buffer_bytes: buffer,
            promiscuous,
            duration,
            stop,
        })?;
        say(&description);
        Ok(Listening { source, ports })
    }
}
