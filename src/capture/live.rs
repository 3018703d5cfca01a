//! Packets from a network interface.

use super::clock::Clock;
use super::listeners::Listeners;
use super::packet::{LinkType, Packet, Receiver, Source};
use super::ports::Ports;
use super::quality::{Circumstance, Sample};
use crate::time::{MILLISECOND, Nanos, SECOND};
use anyhow::{Context, Result, anyhow, bail};
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// The kernel hands over a partly filled block of packets after this long.
const BLOCK_TIMEOUT: Nanos = 50 * MILLISECOND;
/// By this age a packet has reached us: the timer may have to fire twice.
const DELIVERED: Nanos = 3 * BLOCK_TIMEOUT;
const LOOK_FOR_SERVERS: Duration = Duration::from_secs(3);
/// What a filter on ports cannot see into: IPv6 extension headers, and the later fragments of TCP over IPv4.
const HIDDEN_PORTS: &str =
    "(ip6 and (ip6[6] = 0 or ip6[6] = 43 or ip6[6] = 44 or ip6[6] = 60)) or (ip proto 6 and ip[6:2] & 0x1fff != 0)";

pub struct LiveSettings {
    pub interface: String,
    pub ports: Ports,
    /// As they were found while there were still the rights to see their sockets.
    pub listeners: Arc<Listeners>,
    /// Add the ports of local servers that start later.
    pub follows_servers: bool,
    pub filter: Option<String>,
    pub buffer_bytes: usize,
    /// The share of connections to watch.
    pub sample: Option<f64>,
    pub promiscuous: bool,
    pub duration: Option<Duration>,
    pub stop: Arc<AtomicBool>,
}

pub struct Live {
    capture: pcap::Capture<pcap::Active>,
    link: LinkType,
    settings: LiveSettings,
    dropped: u32,
    clock: Clock,
    circumstances: BTreeSet<Circumstance>,
}

impl LiveSettings {
    fn program(&self) -> String {
        let ranges = self.ports.0.iter().map(|range| format!("tcp portrange {}-{}", range.start(), range.end()));
        let ports = ranges.chain([HIDDEN_PORTS.into()]).collect::<Vec<_>>().join(" or ");
        let ports = Some(ports).filter(|_| !self.ports.is_any());
        // The user's part comes first, because `vlan` shifts the offsets of all that follows it.
        // The sum of the ports is the same both ways. Fibonacci hashing evens it out, as Linux prefers even ports.
        let sample = self.sample.map(|share| {
            let test = |ports| format!("((({ports}) * 40503) & 65535) < {}", (share * 65_536.0).round());
            // BIG TCP puts one extension header before the largest packets.
            let behind_header = "ip6[48 + 8 * ip6[41] : 2] + ip6[50 + 8 * ip6[41] : 2]";
            let [v4, v6, extended] = ["tcp[0:2] + tcp[2:2]", "ip6[40:2] + ip6[42:2]", behind_header].map(test);
            format!(
                "(ip and {v4}) or (ip6 and ip6[6] = 6 and {v6}) or (ip6 and ip6[6] != 6 and ip6[40] = 6 and {extended})"
            )
        });
        let parts = self.filter.iter().cloned().chain(ports).chain(sample);
        parts.map(|part| format!("({part})")).collect::<Vec<_>>().join(" and ")
    }
}

impl Live {
    pub fn open(settings: LiveSettings) -> Result<Self> {
        let inactive = pcap::Capture::from_device(settings.interface.as_str())?
            .promisc(settings.promiscuous)
            .snaplen(262_144)
            .buffer_size(settings.buffer_bytes.try_into().context("the capture buffer must be under 2 GiB")?)
            .timeout((BLOCK_TIMEOUT / MILLISECOND) as i32)
            .precision(pcap::Precision::Nano);
        let capture = activate(inactive).map_err(|message| explain(&settings.interface, &message))?.setnonblock()?;
        let link = LinkType::from(capture.get_datalink().0);
        if let LinkType::Unsupported(number) = link {
            bail!("{}: link type {number} is not supported", settings.interface);
        }
        let mut live =
            Live { capture, link, settings, dropped: 0, clock: Clock::default(), circumstances: BTreeSet::new() };
        live.set_filter()?;
        Ok(live)
    }

    fn set_filter(&mut self) -> Result<()> {
        let program = self.settings.program();
        self.capture.filter(&program, true).with_context(|| format!("bad capture filter '{program}'"))?;
        super::loopback::discard_leaving_copies(self.capture.as_raw_fd()).context("cannot set the capture filter")
    }

    /// Hands on the packets that are ready and no later than `end`, and returns the time of the last one read.
    fn drain(&mut self, receiver: &mut impl Receiver, end: Nanos) -> Result<Option<Nanos>, pcap::Error> {
        let mut latest = None;
        self.capture.dispatch(Some(4096), |packet| {
            let time =
                self.clock.steadied(packet.header.ts.tv_sec as Nanos * SECOND + packet.header.ts.tv_usec as Nanos);
            latest = Some(time);
            if time <= end {
                receiver.packet(Packet {
                    time,
                    link: self.link,
                    data: packet.data,
                    length: packet.header.len as usize,
                });
            }
        })?;
        Ok(latest)
    }

    fn report_drops(&mut self, receiver: &mut impl Receiver) {
        receiver.quality().sample = self.settings.sample.map(|share| Sample { share });
        receiver.quality().circumstances.extend(&self.circumstances);
        if let Ok(stats) = self.capture.stats() {
            receiver.quality().add_drops(Some(stats.dropped.wrapping_sub(self.dropped).into()));
            self.dropped = stats.dropped;
        }
    }
}

impl Source for Live {
    fn feed(mut self, receiver: &mut impl Receiver) -> Result<()> {
        let started = Instant::now();
        let origin = system_time();
        let mut end = Nanos::MAX;
        let mut reported = origin;
        self.report_drops(receiver);
        receiver.idle(origin);
        let found = look_around(&self.settings);
        while receiver.wants_more() {
            if let Ok((listeners, circumstances)) = found.try_recv() {
                self.circumstances.extend(circumstances);
                if listeners.is_some_and(|it| it.add_to(&mut self.settings.ports)) {
                    self.set_filter()?;
                    receiver.watch(&self.settings.ports);
                }
            }
            let now = origin + started.elapsed().as_nanos() as Nanos;
            receiver.quality().counters.clock_steps += u64::from(self.clock.compare(system_time(), now));
            let is_over = self.settings.duration.is_some_and(|duration| started.elapsed() >= duration);
            if self.settings.stop.fetch_or(is_over, Ordering::Relaxed) || is_over {
                end = end.min(now);
            }
            let clock = match self.drain(receiver, end) {
                Ok(Some(latest)) => latest,
                Ok(None) => {
                    std::thread::sleep(Duration::from_millis(5));
                    now - DELIVERED
                }
                Err(error) => {
                    receiver
                        .quality()
                        .interruptions
                        .insert(format!("capture on {} ended: {error}", self.settings.interface));
                    break;
                }
            };
            if clock > end {
                receiver.idle(end);
                break;
            }
            if now - reported >= BLOCK_TIMEOUT {
                reported = now;
                self.report_drops(receiver);
                receiver.idle(clock);
            }
        }
        self.circumstances.extend(self.settings.listeners.circumstances(&self.settings.ports));
        self.report_drops(receiver);
        Ok(())
    }
}

/// A host may have thousands of processes, and no packet should wait for their list.
fn look_around(settings: &LiveSettings) -> mpsc::Receiver<(Option<Listeners>, Vec<Circumstance>)> {
    let (sender, found) = mpsc::sync_channel(0);
    let (first, ports, follows) = (settings.listeners.clone(), settings.ports.clone(), settings.follows_servers);
    std::thread::spawn(move || {
        let mut later = None;
        while sender.send((later, first.circumstances(&ports).collect())).is_ok() {
            std::thread::sleep(LOOK_FOR_SERVERS);
            later = follows.then(Listeners::find);
        }
    });
    found
}

/// The `pcap` crate takes libpcap's warnings for errors, such as that `any` cannot be promiscuous.
fn activate(inactive: pcap::Capture<pcap::Inactive>) -> Result<pcap::Capture<pcap::Active>, String> {
    unsafe extern "C" {
        fn pcap_activate(handle: *mut c_void) -> c_int;
        fn pcap_geterr(handle: *mut c_void) -> *const c_char;
        fn pcap_statustostr(status: c_int) -> *const c_char;
    }
    let handle = NonNull::new(inactive.as_ptr()).ok_or("libpcap gave no handle")?;
    // SAFETY: `inactive` owns the handle, and libpcap's texts end in a zero and last as long as it.
    unsafe {
        let status = pcap_activate(handle.as_ptr().cast());
        if status < 0 {
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            let detail = text(pcap_geterr(handle.as_ptr().cast()));
            return Err(if detail.is_empty() { text(pcap_statustostr(status)) } else { detail });
        }
    }
    std::mem::forget(inactive);
    Ok(handle.into())
}

fn system_time() -> Nanos {
    jiff::Timestamp::now().as_nanosecond() as Nanos
}

fn explain(interface: &str, message: &str) -> anyhow::Error {
    if message.contains("ermission") || message.contains("not permitted") {
        let program = std::env::current_exe().map_or("resptap".into(), |path| path.display().to_string());
        return anyhow!(
            "no permission to capture on {interface}. Run resptap with sudo, or grant the right once:\n  \
             sudo setcap cap_net_raw=ep {program}"
        );
    }
    let names: Vec<_> = pcap::Device::list().unwrap_or_default().into_iter().map(|device| device.name).collect();
    anyhow!("cannot capture on {interface}: {message}\nInterfaces here: {}", names.join(", "))
}
