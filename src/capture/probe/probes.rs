//! Attaches the probes, and hands on what they see. They are descriptors of this process, and so end with it.

use super::control::Control;
use super::duty::Duty;
use super::keeper::Keeper;
use super::kernel::{self, Programs, Tracepoints};
use super::openssl::Uprobes;
use super::record;
use super::target::Target;
use crate::capture::call::{Address, Call, Deed, Listener};
use crate::capture::ports::Ports;
use crate::capture::quality::Circumstance;
use crate::time::{MILLISECOND, Nanos, SECOND};
use anyhow::{Context, Result, bail, ensure};
use aya::maps::{HashMap, Map, MapData, RingBuf};
use nix::time::ClockId;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const REST: Nanos = 10 * MILLISECOND;
const REPORT: Nanos = 50 * MILLISECOND;
/// By this age a record is in the ring.
const DELIVERED: Nanos = 10 * MILLISECOND;
/// The keeper begins to attach this long before a turn.
const LEAD: Nanos = SECOND / 2;

pub struct ProbeSettings {
    /// The local servers, if there are none.
    pub pids: Vec<u32>,
    pub ports: Ports,
    pub buffer_bytes: usize,
    pub duty: Option<Duty>,
    pub duration: Option<Duration>,
    pub stop: Arc<AtomicBool>,
}

pub struct Probes {
    settings: ProbeSettings,
    targets: Vec<Target>,
    ring: RingBuf<MapData>,
    control: &'static Control,
    /// The keeper has the uprobes, if there is one.
    keeper: Option<Keeper>,
    _attached: (Tracepoints, Option<Uprobes>),
    knows_arrivals: bool,
    /// The time at which the steady clock began.
    boot: Nanos,
    origin: Nanos,
    epochs: u64,
}

impl Probes {
    /// The process must have one thread.
    pub fn open(settings: ProbeSettings) -> Result<Probes> {
        kernel::check()?;
        let targets = Target::all(&settings.pids, &settings.ports)?;
        // The ring is mapped twice in a row, and so counts twice as resident memory.
        let ring_bytes = 1 << (settings.buffer_bytes / 2).clamp(128 << 10, 1 << 30).ilog2();
        let (mut programs, types) = Programs::load(ring_bytes)?;
        let tracepoints = programs.attach_tracepoints(&types)?;
        let Programs { mut ebpf, knows_arrivals } = programs;
        let [ring, control, roles, listening] =
            ["ring", "control", "roles", "listening"].map(|name| ebpf.take_map(name).expect("it is in the object"));
        let mut uprobes = Uprobes::load(ebpf)?;
        let mut roles = HashMap::<_, u32, u32>::try_from(roles)?;
        let mut listening = HashMap::<_, u64, u32>::try_from(listening)?;
        for target in &targets {
            for &port in &target.ports {
                listening.insert(u64::from(target.pid.get()) << 16 | u64::from(port), 1, 0)?;
            }
            let has_openssl = uprobes.attach(target)?;
            ensure!(
                has_openssl || target.is_server,
                "{target} is no known server, and has no OpenSSL loaded. Go and Java have TLS of their own. For Go, use \
                 --keylog. Java writes no key log: probe the server, or capture behind the point where TLS ends"
            );
            roles.insert(target.pid.get(), 1 | u32::from(target.is_server) << 1 | u32::from(has_openssl) << 2, 0)?;
        }
        drop((roles, listening));
        let ours = (ring, control, tracepoints);
        let (keeper, uprobes, (ring, control, tracepoints)) = match settings.duty {
            Some(_) if !uprobes.is_empty() => Keeper::start(uprobes, ours).map(|(it, ours)| (Some(it), None, ours))?,
            _ => (None, Some(uprobes), ours),
        };
        let Map::Array(control) = control else { bail!("the probes' control is no array") };
        let boot = jiff::Timestamp::now().as_nanosecond() as Nanos - uptime();
        let mut probes = Probes {
            targets,
            ring: RingBuf::try_from(ring)?,
            control: Control::of(&control).context("cannot map the probes' memory")?,
            keeper,
            _attached: (tracepoints, uprobes),
            knows_arrivals,
            boot,
            origin: boot + uptime(),
            epochs: 0,
            settings,
        };
        match probes.settings.duty {
            // Turns are whole seconds.
            Some(_) => probes.origin = (probes.origin + LEAD) / SECOND * SECOND + SECOND,
            None => probes.begin_epoch(),
        }
        Ok(probes)
    }

    pub fn description(&self) -> String {
        format!("probes in {}", crate::units::some_of(&self.targets, 3))
    }

    pub fn feed(mut self, listener: &mut impl Listener) {
        let end = self.settings.duration.map_or(Nanos::MAX, |it| self.origin.saturating_add(it.as_nanos() as Nanos));
        let mut reported = 0;
        self.report(listener);
        if self.is_watching() {
            listener.idle(self.origin);
        }
        while listener.wants_more() && !self.settings.stop.load(Relaxed) && self.now() < end {
            let now = self.now();
            // Reading on the producer's heels would take the ring's cache lines from the server at each record.
            let clock = self.drain(listener, end).unwrap_or_else(|| {
                std::thread::sleep(Duration::from_nanos(REST as u64));
                now - DELIVERED
            });
            let mut going = self.keep_duty(now, listener);
            if going.is_ok() && now - reported >= REPORT {
                reported = now;
                self.report(listener);
                self.is_watching().then(|| listener.idle(clock));
                going = self.part_with_the_dead(listener, end);
            }
            if let Err(error) = going {
                listener.quality().interruptions.insert(format!("{error:#}"));
                break;
            }
        }
        self.settings.stop.store(true, Relaxed);
        self.end_epoch(end.min(self.now()), listener);
    }

    fn now(&self) -> Nanos {
        self.boot + uptime()
    }

    fn is_watching(&self) -> bool {
        self.control.epoch.load(Relaxed) > 0
    }

    fn begin_epoch(&mut self) {
        self.epochs += 1;
        self.control.epoch.store(self.epochs, Relaxed);
    }

    fn end_epoch(&mut self, end: Nanos, listener: &mut impl Listener) {
        if self.control.epoch.swap(0, Relaxed) > 0 {
            std::thread::sleep(Duration::from_nanos(DELIVERED as u64));
            while self.drain(listener, end).is_some() {}
            self.report(listener);
            listener.idle(end);
        }
    }

    fn keep_duty(&mut self, now: Nanos, listener: &mut impl Listener) -> Result<()> {
        let Some(duty) = self.settings.duty else { return Ok(()) };
        let [is_due, is_soon] = [0, LEAD].map(|lead| duty.watches(now + lead - self.origin));
        if self.is_watching() && !is_due {
            self.end_epoch(now, listener);
            listener.pause();
        }
        self.keeper.iter_mut().try_for_each(|keeper| keeper.switch(is_due || is_soon))?;
        if !self.is_watching() && is_due {
            listener.idle(self.now());
            self.begin_epoch();
        }
        Ok(())
    }

    /// Hands on the records that are ready and no later than `end`, and returns the time of the last one read unless
    /// that has emptied the ring.
    fn drain(&mut self, listener: &mut impl Listener, end: Nanos) -> Option<Nanos> {
        let mut latest = None;
        for _ in 0..4096 {
            let record = self.ring.next()?;
            let Some(mut call) = record::parse(&record, self.boot) else { continue };
            latest = Some(call.time);
            if call.time <= end && name_server(&mut call, &self.targets, &self.settings.ports) {
                listener.call(call);
            }
        }
        latest
    }

    fn report(&self, listener: &mut impl Listener) {
        let quality = listener.quality();
        quality.add_drops(Some(self.control.lost_records.swap(0, Relaxed)));
        let circumstance = match self.targets.iter().all(|target| target.is_server) {
            true if self.knows_arrivals => Circumstance::ProbedServer,
            true => Circumstance::ProbedWithoutArrivals,
            false if self.knows_arrivals => Circumstance::ProbedClientWithArrivals,
            false => Circumstance::ProbedClient,
        };
        quality.circumstances.extend((!self.targets.is_empty()).then_some(circumstance));
        if self.targets.iter().any(|target| target.uses_io_uring) {
            quality.circumstances.insert(Circumstance::ProbedIoUring);
        }
    }

    /// Without privileges, a server that starts again cannot be followed. So its end is ours, for a supervisor to see.
    fn part_with_the_dead(&mut self, listener: &mut impl Listener, end: Nanos) -> Result<()> {
        let Some(place) = self.targets.iter().position(Target::has_ended) else { return Ok(()) };
        let now = self.now();
        while self.drain(listener, end).is_some_and(|time| time < now) {}
        let target = self.targets.remove(place);
        listener.process_ended(target.pid.get());
        ensure!(!target.is_server, "{target} has ended, and probes cannot follow a restart: start resptap again");
        match self.targets.is_empty() {
            true => self.settings.stop.store(true, Relaxed),
            false => drop(listener.quality().circumstances.insert(Circumstance::ClientEnded)),
        }
        Ok(())
    }
}

/// Says whether the call is wanted. The later calls of a connection that is not are ignored, as those of none.
fn name_server(call: &mut Call, targets: &[Target], ports: &Ports) -> bool {
    let Deed::Opened(socket) = &mut call.deed else { return true };
    match targets.iter().find(|target| target.pid.get() == socket.pid).and_then(|target| target.address.clone()) {
        Some(address) => socket.server = address,
        None => return ports.is_any() || matches!(socket.server, Address::Tcp(it) if ports.contains(it.port())),
    }
    true
}

fn uptime() -> Nanos {
    Duration::from(ClockId::CLOCK_MONOTONIC.now().expect("Linux has this clock")).as_nanos() as Nanos
}
