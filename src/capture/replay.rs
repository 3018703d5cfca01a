//! A capture at its own pace, or a multiple of it.

use super::files::Files;
use super::packet::{Packet, Receiver, Source};
use crate::time::{MILLISECOND, Nanos};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const TICK: Nanos = 50 * MILLISECOND;

pub struct Replay {
    pub files: Files,
    pub speed: f64,
    pub stop: Arc<AtomicBool>,
}

struct Pacer<'a, R> {
    receiver: &'a mut R,
    speed: f64,
    stop: Arc<AtomicBool>,
    started: Instant,
    /// The capture's time at the start, and at the latest tick.
    origin: Nanos,
    ticked: Nanos,
    is_paused: bool,
}

impl Source for Replay {
    fn feed(self, receiver: &mut impl Receiver) -> anyhow::Result<()> {
        let Replay { speed, stop, .. } = &self;
        let origin = self.files.start().unwrap_or(0);
        let mut pacer = Pacer {
            receiver,
            speed: *speed,
            stop: stop.clone(),
            started: Instant::now(),
            origin,
            ticked: origin,
            is_paused: false,
        };
        self.files.feed(&mut pacer)
    }
}

impl<R: Receiver> Receiver for Pacer<'_, R> {
    fn packet(&mut self, packet: Packet) {
        if std::mem::take(&mut self.is_paused) {
            self.origin += packet.time - self.ticked;
            self.ticked = packet.time;
        }
        let step = ((TICK as f64 * self.speed) as Nanos).max(1);
        while packet.time - self.ticked >= step && self.wants_more() {
            self.ticked += step;
            let due = Duration::from_nanos(((self.ticked - self.origin) as f64 / self.speed) as u64);
            std::thread::sleep(due.saturating_sub(self.started.elapsed()));
            self.receiver.idle(self.ticked);
        }
        if self.wants_more() {
            self.receiver.packet(packet);
        }
    }

    fn idle(&mut self, now: Nanos) {
        self.receiver.idle(now);
    }

    fn pause(&mut self) {
        self.is_paused = true;
        self.receiver.pause();
    }

    fn site(&mut self, site: super::Site) {
        self.receiver.site(site);
    }

    fn secrets(&mut self, lines: &[u8]) {
        self.receiver.secrets(lines);
    }

    fn note_buffers(&mut self, bytes: usize) {
        self.receiver.note_buffers(bytes);
    }

    fn quality(&mut self) -> &mut super::quality::Quality {
        self.receiver.quality()
    }

    fn wants_more(&self) -> bool {
        self.receiver.wants_more() && !self.stop.load(Ordering::Relaxed)
    }
}
