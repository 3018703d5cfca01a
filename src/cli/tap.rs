//! Opens a live capture or attaches probes.

use super::interface::{Interface, Listening};
use super::messages::say;
use super::{privileges, signals};
use crate::capture::{Duty, Listeners, Live, LiveSettings, Ports, ProbeSettings, Probes};
use crate::decode::pipeline::Decodable;
use crate::decode::{Settings, Sink};
use anyhow::{Result, ensure};
use std::sync::Arc;

pub enum Tap {
    Packets(Box<Live>),
    Probes(Box<Probes>),
}

impl Decodable for Tap {
    fn decode(self, settings: Settings, sink: Sink) -> Result<()> {
        match self {
            Tap::Packets(live) => live.decode(settings, sink),
            Tap::Probes(probes) => probes.decode(settings, sink),
        }
    }
}

impl Interface {
    /// Opens the tap and gives up all privileges. In between, `prepare` opens files and sockets, with a clerk if told so.
    /// Probes watch for the share `duty` of the time.
    pub fn open<T>(
        &self,
        ports: Option<&Ports>,
        duty: Option<f64>,
        prepare: impl FnOnce(bool) -> Result<T>,
    ) -> Result<(Listening<Tap>, T)> {
        let (listening, hint) = if self.probe { self.attach(ports, duty)? } else { self.capture(ports)? };
        let prepared = privileges::shed(prepare)?;
        crate::memory::tighten_allocator();
        signals::stop_on_signals()?;
        say(&format!("listening on {}", listening.description));
        hint.iter().for_each(|hint| say(hint));
        Ok((listening, prepared))
    }

    fn capture(&self, given: Option<&Ports>) -> Result<(Listening<Tap>, Option<String>)> {
        let listeners = Arc::new(Listeners::find());
        let (ports, origin) = match (given, listeners.ports()) {
            (Some(ports), _) => (ports.clone(), ""),
            (None, Some(ports)) => (ports, " (of local servers)"),
            (None, None) if listeners.servers.is_empty() => (Ports(vec![6379..=6379]), " (no local server found)"),
            (None, None) => (Ports(vec![6379..=6379]), " (no local server has a port)"),
        };
        let elsewhere = listeners.servers.iter().find(|it| it.is_elsewhere && !it.ports.is_empty() && given.is_none());
        let hint = elsewhere.map(|server| {
            format!(
                "the server with process id {0} has a network of its own, as in a container. For the traffic that \
                 stays inside it, run resptap under: sudo nsenter -t {0} -n",
                server.pid
            )
        });
        let interface = self.interface.clone().unwrap_or("any".into());
        let description = format!("{interface}, port {ports}{origin}");
        let stop = signals::stop_flag();
        let live = Live::open(LiveSettings {
            interface,
            ports: ports.clone(),
            listeners,
            follows_servers: given.is_none(),
            filter: self.filter.clone(),
            buffer_bytes: self.buffer,
            sample: self.sample,
            promiscuous: self.promiscuous,
            duration: self.duration,
            stop: stop.clone(),
        })?;
        Ok((Listening { source: Tap::Packets(live.into()), ports, description, stop }, hint))
    }

    fn attach(&self, ports: Option<&Ports>, duty: Option<f64>) -> Result<(Listening<Tap>, Option<String>)> {
        let duty = duty.map(|share| Duty { turns: share.recip().round() as u32 });
        ensure!(
            duty.is_none_or(|it| (2..=Duty::MOST_TURNS).contains(&it.turns)),
            "--duty-cycle must be from 5% to 50%"
        );
        let (ports, stop) = (ports.cloned().unwrap_or_default(), signals::stop_flag());
        let probes = Probes::open(ProbeSettings {
            pids: self.pid.clone(),
            ports: ports.clone(),
            buffer_bytes: self.buffer,
            duty,
            duration: self.duration,
            stop: stop.clone(),
        })?;
        let seconds = Duty::TURN / crate::time::SECOND;
        let turns = duty.map(|duty| format!(", for {seconds} s in every {} s", seconds * i64::from(duty.turns)));
        let description = probes.description() + &turns.unwrap_or_default();
        let hint = self.interface.as_ref().filter(|name| *name != "any").map(|_| "probes see every interface".into());
        Ok((Listening { source: Tap::Probes(probes.into()), ports, description, stop }, hint))
    }
}
