//! The options of live capture, and opening it.

use super::values;
use crate::capture::Ports;
use anyhow::Result;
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

    /// The kernel's capture buffer; a bare number is KiB, as in tcpdump
    #[arg(short = 'B', long, value_name = "SIZE", default_value = "64M", value_parser = values::buffer_size)]
    pub buffer: usize,

    /// Watch only this share of the connections, such as 10% or 1/8; figures become estimates
    #[arg(long, value_name = "SHARE", value_parser = values::fraction)]
    sample: Option<f64>,

    /// Also take packets addressed to other hosts, as from a mirror port
    #[arg(long)]
    promiscuous: bool,
}

/// The options that make no sense without an interface.
pub const OPTIONS: [&str; 6] = ["interface", "filter", "duration", "buffer", "sample", "promiscuous"];

/// A running capture.
pub struct Listening<Source> {
    pub source: Source,
    pub ports: Ports,
    pub description: String,
    pub stop: Arc<AtomicBool>,
}

impl Interface {
    /// Opens the capture and gives up all privileges. In between, `prepare` opens files and sockets, with a clerk if told so.
    #[cfg(feature = "live")]
    pub fn open<T>(
        &self,
        ports: Option<&Ports>,
        prepare: impl FnOnce(bool) -> Result<T>,
    ) -> Result<(Listening<crate::capture::Live>, T)> {
        let listeners = ports.is_none().then(crate::capture::Listeners::find);
        let (ports, origin) = match (ports, listeners.as_ref().and_then(|it| it.ports())) {
            (Some(ports), _) => (ports.clone(), ""),
            (None, Some(ports)) => (ports, " (of local servers)"),
            (None, None) => (Ports(vec![6379..=6379]), " (no local server found)"),
        };
        let interface = self.interface.clone().unwrap_or("any".into());
        let stop = super::signals::stop_flag();
        let description = format!("{interface}, port {ports}{origin}");
        let Interface { ref filter, duration, buffer: buffer_bytes, sample, promiscuous, .. } = *self;
        let settings = crate::capture::LiveSettings {
            interface,
            ports: ports.clone(),
            follows_servers: listeners.is_some(),
            filter: filter.clone(),
            buffer_bytes,
            sample,
            promiscuous,
            duration,
            stop: stop.clone(),
        };
        let source = crate::capture::Live::open(settings)?;
        let prepared = super::privileges::shed(prepare)?;
        super::signals::stop_on_signals()?;
        super::messages::say(&format!("listening on {description}"));
        if let Some(pid) = listeners.as_ref().and_then(|it| it.elsewhere.first()) {
            super::messages::say(&format!(
                "the server with process id {pid} has a network of its own, as in a container. For the traffic that \
                 stays inside it, run resptap under: sudo nsenter -t {pid} -n"
            ));
        }
        Ok((Listening { source, ports, description, stop }, prepared))
    }

    #[cfg(not(feature = "live"))]
    pub fn open<T>(
        &self,
        _: Option<&Ports>,
        _: impl FnOnce(bool) -> Result<T>,
    ) -> Result<(Listening<crate::capture::Files>, T)> {
        anyhow::bail!("this build reads files only; pipe a capture in: tcpdump -U -w - port 6379 | resptap analyze -")
    }
}
