//! Watches for signs that a server's replies do not come from one thread on the capturing host.

use super::costs::Costs;
use super::job::Job;
use super::round::Round;
use crate::decode::Host;
use crate::decode::session::{Doubt, Link};
use crate::time::{MICROSECOND, Nanos, SECOND};
use std::cell::LazyCell;
use std::ops::Range;

/// A reply this quick has crossed no network worth the name.
const PROMPT: Nanos = 100 * MICROSECOND;
const PROMPT_COUNTS_FOR: Nanos = 10 * SECOND;
/// An idle server answers a small command sooner, even from deep sleep.
const SLUGGISH: Nanos = 200 * MICROSECOND;
/// A gap between two writes of one round that is longer than any write.
const STRAY: Nanos = 40 * MICROSECOND;
/// Of the time, on the server's host and where that is not sure.
const STRAY_SHARES: [f64; 2] = [0.33, 0.12];
/// One thread cannot write to two sockets this close together.
const AT_ONCE: Nanos = MICROSECOND;
/// A network card may hold small replies back behind so many bytes, and then send them at once.
const QUEUED_BYTES: f32 = 8192.0;
/// So many such writes show threads, and each is forgotten after so many others.
const THREADED: u32 = 3;
const WRITES_TO_FORGET: u32 = 2000;
/// A request that comes within these times of the last reply finds the server awake. One thread then answers it in
/// about the time of two writes. Handing it to another and back takes over three, and over 30 µs.
const AWAKE: Range<Nanos> = -15 * MICROSECOND..5 * MICROSECOND;
const HANDED_OVER_WRITES: f64 = 3.0;
const HANDED_OVER: f64 = 30e3;
/// With threads, the estimate still holds where this much of it is the running time of commands.
const MOSTLY_RUNNING: f64 = 0.8;
/// Shares of time are taken over about this much work.
const MEMORY: f64 = 50e6;

#[derive(Default)]
pub struct Witness {
    first_client: Option<Host>,
    has_several_clients: bool,
    /// Something has shown that no network lies between the capture and the server.
    is_near: bool,
    last_prompt: Option<Nanos>,
    /// Rises with each lone small command that is sluggish, and falls with each other.
    sluggishness: u8,
    /// Rises with writes that came at once, and falls with all others.
    threading: u32,
    /// Rises with each request that an awake server seems to have handed over, and falls with each other.
    handing_over: u8,
    time: f64,
    stray_time: f64,
    running_time: f64,
}

impl Witness {
    #[inline(always)]
    pub fn meet(&mut self, link: &Link) {
        if !self.is_near {
            self.has_several_clients |= *self.first_client.get_or_insert(link.client.host) != link.client.host;
            let is_local = link.server.host.is_loopback() || link.server.host == link.client.host;
            self.is_near = is_local || link.is_near_server == Some(true);
        }
    }

    /// `time` is what the round is taken to have cost, and `pace` is the server's time from one write to the next.
    #[inline(always)]
    pub fn watch(&mut self, round: &Round, time: f64, costs: &Costs, pace: f64) {
        if round.jobs.iter().any(|job| job.answered - job.sent <= PROMPT) {
            self.last_prompt = Some(round.end());
            self.is_near = true;
        }
        if let Some(job) = round.lone_small_job() {
            self.watch_lone(job, job.sent - round.before, time > HANDED_OVER.max(HANDED_OVER_WRITES * pace));
        }
        let mut stray_time = 0.0;
        if round.jobs.len() > 1 {
            stray_time = self.watch_gaps(round, costs);
        }
        let kept = (1.0 - time / MEMORY).max(0.5);
        self.time = kept * self.time + time;
        self.stray_time = kept * self.stray_time + stray_time;
        self.running_time = kept * self.running_time + costs.special_share() * time;
    }

    /// For a small command with a round of its own, which came so long after the last reply.
    #[inline(always)]
    fn watch_lone(&mut self, job: &Job, rest: Nanos, took_long: bool) {
        if rest > 0 {
            let is_sluggish = job.answered - job.sent > SLUGGISH;
            self.sluggishness = if is_sluggish { (self.sluggishness + 1).min(16) } else { self.sluggishness / 2 };
        }
        if AWAKE.contains(&rest) {
            self.handing_over =
                if took_long { (self.handing_over + 1).min(96) } else { self.handing_over.saturating_sub(1) };
        }
    }

    #[inline(always)]
    fn watch_gaps(&mut self, round: &Round, costs: &Costs) -> f64 {
        let is_large =
            |trip: &Range<usize>| round.jobs[trip.clone()].iter().map(|job| job.bytes).sum::<f32>() >= QUEUED_BYTES;
        let may_have_queued = LazyCell::new(|| costs.trips.iter().any(is_large));
        let mut stray_time = 0;
        for &gap in &costs.gaps {
            stray_time += if gap > STRAY { gap } else { 0 };
            self.threading = match gap <= AT_ONCE && !*may_have_queued {
                true => (self.threading + WRITES_TO_FORGET).min(10 * THREADED * WRITES_TO_FORGET),
                false => self.threading.saturating_sub(1),
            };
        }
        stray_time as f64
    }

    #[inline(always)]
    pub fn doubt(&self, now: Nanos) -> Option<Doubt> {
        let was_prompt = self.last_prompt.is_some_and(|time| now - time < PROMPT_COUNTS_FOR);
        // Across a network, requests seem to wait through round after round.
        let is_distant = match was_prompt {
            true => self.sluggishness >= 12,
            false if self.is_near => self.sluggishness >= 3 || self.stray_time > STRAY_SHARES[0] * self.time,
            false => {
                self.sluggishness >= 3 || self.stray_time > STRAY_SHARES[1] * self.time || !self.has_several_clients
            }
        };
        let has_threads = self.threading > (THREADED - 1) * WRITES_TO_FORGET || self.handing_over >= 20;
        if is_distant {
            Some(Doubt::Distant)
        } else {
            (has_threads && self.running_time < MOSTLY_RUNNING * self.time).then_some(Doubt::Threads)
        }
    }
}
